// Package translate holds both directions between A2A and ACP.
//
// In: [Prompt] turns a message into a prompt, and [Form.Answer] a reply into the
// answer to a question.
//
// Out: [Task.Update] is the table for session updates, [Ending] the table for
// endings, [NewForm] reads a question, and [Work] turns changed files into
// artifacts. A [Task] has no timers, no locks and no I/O.
package translate

import (
	"cmp"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// Answer is the id and the name of the artifact that holds the agent's words.
const Answer = "acp-answer"

// Kind is the "kind" in the metadata of a status update: what the update is about.
type Kind string

// The kinds. The first three come from the agent, the rest mostly from the bridge.
const (
	KindThought    Kind = "thought"
	KindTool       Kind = "tool"
	KindPlan       Kind = "plan"
	KindQuestion   Kind = "question"
	KindPermission Kind = "permission"
	KindWaiting    Kind = "waiting"
	KindNotice     Kind = "notice"
)

const (
	// eventCost is what an event counts toward the output limit besides its
	// text, so that a flood of empty ones meets the limit too.
	eventCost = 64
	// maxProgressBytes bounds a status message, which cannot be sent in pieces.
	maxProgressBytes = 64 << 10
)

// Task translates the turns of one task. It is not safe for concurrent use.
type Task struct {
	// Tokens may be nil.
	Tokens Tokens
	// Secrets are masked in what tool calls show.
	Secrets telemetry.Secrets
	Now     func() time.Time
	// Emit is told of the content, within the output limit.
	Emit func(telemetry.Event)

	info a2a.TaskInfo
	// left is how many more bytes the turn may produce. Below zero, some were dropped.
	left int64

	held                    strings.Builder // until Flush
	heldIsThought           bool
	answerMask, thoughtMask chunkMask

	opened      bool            // the answer's artifact exists
	hasText     bool            // and has text
	newlines    int             // at the end of that text
	messageID   acp.MessageId   // of the last chunk
	interrupted bool            // something else came after that chunk
	opening     strings.Builder // the start of the last message

	// Each new tool call is an event, so the output limit bounds these.
	tools              map[acp.ToolCallId]*Tool
	openTools, steps   []*Tool
	calls, failedCalls int
	exits              map[acp.TerminalId]int

	remarks Remarks
	context Context
	model   string
}

// New starts a task's translation. continued says that an earlier run of the
// bridge already began its answer.
func New(info a2a.TaskInfo, continued bool) *Task {
	return &Task{
		Now: time.Now, Emit: func(telemetry.Event) {}, info: info, opened: continued, hasText: continued,
		tools: map[acp.ToolCallId]*Tool{}, exits: map[acp.TerminalId]int{},
	}
}

// BeginTurn allows maxBytes of output from now on.
func (t *Task) BeginTurn(maxBytes int64) {
	t.left, t.messageID, t.interrupted, t.openTools = maxBytes, "", true, nil
	t.remarks = Remarks{}
}

// Update translates one session update. Text may be held back: see [Task.Flush].
// What will be shortened is masked first, since half a token would pass [Task.Mask].
func (t *Task) Update(update acp.SessionUpdate) []a2a.Event {
	switch {
	case t.Overflowed():
		return nil
	case update.AgentMessageChunk != nil: // appended to the artifact acp-answer
		return t.message(update.AgentMessageChunk)
	case update.AgentThoughtChunk != nil: // WORKING, kind thought
		return t.thought(update.AgentThoughtChunk.Content)
	case update.ToolCall != nil: // WORKING, kind tool
		return t.toolCall(maskValue(update.ToolCall, t.Tokens.list()))
	case update.ToolCallUpdate != nil: // WORKING, kind tool, if it changes the status or names a command
		return t.toolCallUpdate(maskValue(update.ToolCallUpdate, t.Tokens.list()))
	case update.Plan != nil: // WORKING, kind plan
		return t.plan(maskValue(update.Plan.Entries, t.Tokens.list()))
	case update.Notice != nil: // WORKING, kind notice
		return t.notice(update.Notice)
	case update.CompactionUpdate != nil: // WORKING, kind waiting and then notice
		return t.compaction(update.CompactionUpdate)
	case update.UsageUpdate != nil: // kept for the summary
		t.usage(update.UsageUpdate)
		return nil
	default: // nothing
		return nil
	}
}

// Progress is a WORKING update with a line for people and, unless data is nil, a
// data part. Text that was held back goes first.
func (t *Task) Progress(kind Kind, line string, data any) []a2a.Event {
	content := []*a2a.Part{parts.Text(safetext.Shorten(line, maxProgressBytes))}
	if data != nil {
		if part, err := parts.Data(data); err == nil {
			content = append(content, part)
		}
	}
	if kind == KindNotice {
		t.Emit(telemetry.Noticed(line))
	}
	t.spend(eventCost + parts.Size(content...))
	return append(t.Flush(), Status(t.info, a2a.TaskStateWorking, kind, content...))
}

// Overflowed reports whether the turn has produced more than it may.
func (t *Task) Overflowed() bool { return t.left < 0 }

func (t *Task) spend(bytes int) bool {
	t.left -= int64(bytes)
	return t.left >= 0
}

// fit returns as much of text as the output limit leaves room for.
func (t *Task) fit(text string) string {
	if left := t.left; !t.spend(len(text)) {
		return safetext.Head(text, int(left))
	}
	return text
}

// Status is a status update. With content it has a message; with a kind, both it
// and its message carry that in their metadata, since a snapshot shows only the message.
func Status(task a2a.TaskInfoProvider, state a2a.TaskState, kind Kind, content ...*a2a.Part) *a2a.TaskStatusUpdateEvent {
	if len(content) == 0 {
		return a2a.NewStatusUpdateEvent(task, state, nil)
	}
	event := a2a.NewStatusUpdateEvent(task, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, task, content...))
	if kind != "" {
		event.SetMeta("kind", string(kind))
		event.Status.Message.SetMeta("kind", string(kind))
	}
	return event
}

func orZero[T any](p *T) T { return *cmp.Or(p, new(T)) }
