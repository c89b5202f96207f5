package domain

import "time"

// MaxTranscriptBytes bounds the transcript of one conversation.
const MaxTranscriptBytes = 32 << 20

// Entry is one item of a conversation's transcript: a whole answer, say, or a tool call as it now stands.
// Its text is masked and bounded, and is still the untrusted text of a caller or an agent.
type Entry struct {
	// Seq is the entry's place, which never changes. It is never 0, and is negative for a task from before transcripts.
	Seq int64 `json:"seq,omitempty"`
	// Version grows with each change. No two entries of a transcript have the same.
	Version int64 `json:"-"`

	TaskID string    `json:"taskId,omitempty"` // empty for what happened between tasks
	Time   time.Time `json:"time"`
	Kind   EntryKind `json:"kind"`

	Text        string   `json:"text,omitempty"`
	Attachments []string `json:"attachments,omitempty"` // names
	// Actor is the operator who sent a message, gave a verdict or cancelled a task.
	Actor string `json:"actor,omitempty"`

	Tool       *ToolCall   `json:"tool,omitempty"`
	Plan       []PlanStep  `json:"plan,omitempty"`
	Permission *Permission `json:"permission,omitempty"`
	Cost       *Budget     `json:"cost,omitempty"`
	Ending     Progress    `json:"ending,omitempty"`

	// Open marks a tool call that has not ended, or a request that waits for the operator.
	Open bool `json:"open,omitempty"`
	// Interrupted marks one that was still open when its turn ended, or the bridge died.
	Interrupted bool `json:"interrupted,omitempty"`
	// Continues marks an answer or a thought that was too long for the last entry of its kind, and goes on here.
	Continues bool `json:"continues,omitempty"`
	// Cut says that something was too long to keep. The text says so too, where it is missing.
	Cut bool `json:"cut,omitempty"`
}

// EntryKind says which fields of an entry are set.
type EntryKind string

// The kinds of entry.
const (
	EntryPrompt     EntryKind = "prompt"     // a task's first message: Text, Attachments, Actor
	EntryReply      EntryKind = "reply"      // likewise, to a question
	EntrySteer      EntryKind = "steer"      // likewise, for a task at work
	EntryAnswer     EntryKind = "answer"     // Text in Markdown, Attachments
	EntryThought    EntryKind = "thought"    // Text
	EntryPlan       EntryKind = "plan"       // Plan, whole
	EntryTool       EntryKind = "tool"       // Tool
	EntryQuestion   EntryKind = "question"   // Text, with the choices
	EntryNotice     EntryKind = "notice"     // Text, Actor
	EntryPermission EntryKind = "permission" // Permission, Actor
	EntryCost       EntryKind = "cost"       // Cost of one turn
	EntryEnding     EntryKind = "ending"     // Ending, its cause as Text
)

// ToolCall is a tool call with all of its updates. Kind and Status are as in ACP.
type ToolCall struct {
	ID     string   `json:"id"`
	Title  string   `json:"title"`
	Kind   string   `json:"kind"`
	Status string   `json:"status"`
	Paths  []string `json:"paths,omitempty"`
	// Input is JSON, unless it was cut.
	Input    string  `json:"input,omitempty"`
	Output   string  `json:"output,omitempty"`
	ExitCode *int    `json:"exitCode,omitempty"`
	Diffs    []Diff  `json:"diffs,omitempty"`
	Seconds  float64 `json:"seconds,omitempty"` // once it has ended
	// Allowed is why policy let the call go ahead. Any other verdict is an entry of its own.
	Allowed string `json:"allowed,omitempty"`
}

// Diff is a change to a file. Old and New may be just the part of the file around the change.
type Diff struct {
	Path    string `json:"path"`
	Old     string `json:"old,omitempty"`
	New     string `json:"new,omitempty"`
	Created bool   `json:"created,omitempty"`
}

// PlanStep is a line of a plan. Status is "pending", "in_progress" or "completed".
type PlanStep struct {
	Text   string `json:"text"`
	Status string `json:"status"`
}

// Permission is a request of the agent's, with its verdict unless the entry is open or interrupted.
type Permission struct {
	// Source is as in the log. It is "network" for a host, which is then the Title.
	Source     string   `json:"source"`
	ToolCallID string   `json:"toolCallId,omitempty"`
	Kind       string   `json:"kind"`
	Title      string   `json:"title"`
	Command    string   `json:"command,omitempty"`
	Paths      []string `json:"paths,omitempty"`

	Allowed bool   `json:"allowed"`
	By      string `json:"by,omitempty"`     // "policy", "operator" or "bridge"
	Reason  string `json:"reason,omitempty"` // for the verdict, or for asking
	// These are set if the operator was asked.
	ApprovalID string `json:"approvalId,omitempty"`
	Outcome    string `json:"outcome,omitempty"`
}

// TranscriptQuery chooses entries. The zero value asks for the latest. At most one of
// First, Before, After, Seq and Since is set.
type TranscriptQuery struct {
	First         bool  // from the beginning
	Before, After int64 // the nearest on that side of a Seq
	Seq           int64 // that entry alone
	Since         int64 // what was added or changed after a [Transcript.Version]

	TaskID string      // only this task's
	Kinds  []EntryKind // only these
	// Limit is 200 if it is 0. Large entries end a page sooner.
	Limit int
}

// Transcript is the part of a conversation's transcript that a query chose.
type Transcript struct {
	Entries []Entry // in order of Seq
	// Earlier and Later count the entries on each side that TaskID and Kinds would let through.
	// For Since, Later counts the changes that did not fit.
	Earlier, Later int
	// Version is the Since with which to go on.
	Version int64
	// Dropped counts the entries that have gone to keep the transcript within its bound: the oldest
	// thoughts, plans, tool calls, verdicts and notices first.
	Dropped int
	// Cost is the conversation's, with that of the turn in flight.
	Cost Budget
}

// TranscriptChange is what one commit adds to a transcript.
type TranscriptChange struct {
	// Entries with a Seq replace the stored ones. The rest are appended.
	Entries []Entry
	// Spent is added to the cost.
	Spent Budget
}

// TranscriptWrite is a change that may grow until the store comes to write it.
type TranscriptWrite struct {
	Key Key
	// Take is called once, unless the write fails before. It must not wait for the store.
	Take func() TranscriptChange
	// Done gets the Seq of each entry once a read would show it, and before the next write's Take.
	Done func(seqs []int64, err error)
}
