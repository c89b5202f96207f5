// Package result says what a call found: as a whole Report, as a Result of
// bounded size, and as text. It does no I/O.
package result

import (
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/options"
)

// Outcome is how a call ended. A call that failed before it learnt anything
// of a task has none.
type Outcome string

// The outcomes.
const (
	Task        Outcome = "task"        // a terminal state
	Message     Outcome = "message"     // a direct Message, no task
	Interrupted Outcome = "interrupted" // INPUT_REQUIRED or AUTH_REQUIRED
	Running     Outcome = "running"     // the wait ran out, or a read found it at work
	Truncated   Outcome = "truncated"   // contact was lost before any ending
)

// IDs are what a caller needs to find its work again.
type IDs struct {
	Agent     string     `json:"agent,omitempty" jsonschema:"The alias."`
	TaskID    a2a.TaskID `json:"taskId,omitempty"`
	ContextID string     `json:"contextId,omitempty"`
	RequestID string     `json:"requestId,omitempty"`
}

// Fields returns each id with its key.
func (ids IDs) Fields() [][2]string {
	return [][2]string{{"agent", ids.Agent}, {"taskId", string(ids.TaskID)}, {"contextId", ids.ContextID}, {"requestId", ids.RequestID}}
}

// Report is all that a call found, however large. It is read-only once it has
// been returned.
type Report struct {
	IDs
	Outcome   Outcome
	State     a2a.TaskState
	Status    *a2a.Message // the last status message
	Artifacts []*a2a.Artifact
	// StatusIsAnswer is set when Status is part of the answer, whatever the artifacts hold.
	StatusIsAnswer bool

	Error string // what went wrong with the call itself
	Note  string // anything else that the caller should know
	// CancelAsked is set when this call asked for the task to be cancelled.
	CancelAsked bool
	// Untraceable is set when no task id came and none will.
	Untraceable bool
	// Repeatable is set when the agent takes the same ask again as the same message.
	Repeatable bool
	// Direct is set when the agent answers with Messages, and has made no task.
	Direct bool
	// NotSteered is set when a running task refused a message, or may not have got it.
	NotSteered bool
}

// AddNote adds to the Note those sentences that are not empty.
func (r *Report) AddNote(more ...string) { r.Note = sentences(append([]string{r.Note}, more...)...) }

// Failure is the report of a call that learnt nothing of a task.
func Failure(ids IDs, err error) *Report { return &Report{IDs: ids, Error: err.Error()} }

// Failed is MCP's isError.
func (r *Report) Failed() bool {
	switch {
	case r.Error != "" || r.Outcome == Truncated:
		return true
	case r.Outcome != Task:
		return false
	case r.State == a2a.TaskStateCanceled:
		return !r.CancelAsked
	default:
		return r.State != a2a.TaskStateCompleted
	}
}

// Result is one page of a Report, and the structuredContent of three tools. The
// tags make their output schema. No key is required: an error may have nothing
// but "error", and clients check error results against the schema too.
type Result struct {
	IDs
	Outcome    Outcome           `json:"outcome,omitempty"`
	State      a2a.TaskState     `json:"state,omitempty" jsonschema:"The A2A task state, such as TASK_STATE_COMPLETED."`
	StatusText string            `json:"statusText,omitempty" jsonschema:"The agent's last status message: a question, a refusal, a reason."`
	StatusData []json.RawMessage `json:"statusData,omitempty" jsonschema:"The data parts of that message."`
	Error      string            `json:"error,omitempty" jsonschema:"What went wrong with the call itself."`
	Note       string            `json:"note,omitempty" jsonschema:"What the outcome means."`
	Next       string            `json:"next,omitempty" jsonschema:"The call to make now."`
	Artifacts  []*Artifact       `json:"artifacts,omitempty" jsonschema:"The output. On a later page, an artifact or a file goes on where it stopped."`
	Overview
	NextCursor string `json:"nextCursor,omitempty" jsonschema:"Present while there are more pages."`

	failed bool
}

// Failed is MCP's isError.
func (r *Result) Failed() bool { return r.failed }

// Artifact is as much of an A2A artifact as one page holds.
type Artifact struct {
	ID   a2a.ArtifactID    `json:"artifactId"`
	Name string            `json:"name,omitempty"`
	Text string            `json:"text,omitempty"`
	Data []json.RawMessage `json:"data,omitempty" jsonschema:"Data parts."`
	// The pieces join to JSON text, with a line feed after each value.
	DataText string `json:"dataText,omitempty" jsonschema:"A piece of the JSON text of a data part that is larger than a page."`
	Files    []File `json:"files,omitempty"`

	Omitted string `json:"omitted,omitempty" jsonschema:"What the artifact holds that is not shown, such as a patch."`
	Fetch   string `json:"fetch,omitempty" jsonschema:"The call that shows it."`
}

// File is a file part, or a piece of one. It has one of URL, Text, Bytes and
// Image, unless it is empty.
type File struct {
	Name      string `json:"name,omitempty"`
	MediaType string `json:"mediaType,omitempty"`
	Size      int    `json:"size,omitempty" jsonschema:"Bytes in the whole file."`
	Offset    int    `json:"offset,omitempty" jsonschema:"Where in the file this piece starts."`
	URL       string `json:"url,omitempty"`
	Text      string `json:"text,omitempty"`
	Bytes     []byte `json:"base64,omitempty"`

	// An image travels once, as MCP image content: a model can make nothing of
	// its base64, and less of half of it.
	Image    []byte `json:"-"`
	Attached bool   `json:"attached,omitempty" jsonschema:"An image, to be found in the result's content."`
}

// Listing is the answer to a2a_task without an id.
type Listing struct {
	Tasks []Summary `json:"tasks"`
	Error string    `json:"error,omitempty"`
	Note  string    `json:"note,omitempty"`

	More       bool   `json:"more,omitempty"`
	Next       string `json:"next,omitempty"`
	NextCursor string `json:"nextCursor,omitempty"`
}

// Continue says that older tasks follow at a cursor, unless that is empty.
func (l *Listing) Continue(cursor string) {
	if cursor != "" {
		l.More, l.NextCursor, l.Next = true, cursor, toolCall{Cursor: cursor}.to("a2a_task")
	}
}

// Failed is MCP's isError.
func (l *Listing) Failed() bool { return l.Error != "" }

// Summary is one task of a Listing.
type Summary struct {
	IDs
	State   a2a.TaskState `json:"state,omitempty" jsonschema:"The A2A task state, such as TASK_STATE_COMPLETED."`
	Updated string        `json:"updated,omitempty" jsonschema:"When it last changed."` // RFC 3339
	Asked   string        `json:"asked,omitempty" jsonschema:"The start of the request."`
	Note    string        `json:"note,omitempty" jsonschema:"What the outcome means."`
}

// AgentInfo is one agent as a2a_card shows it.
type AgentInfo struct {
	Agent           string `json:"agent,omitempty" jsonschema:"The alias."`
	Name            string `json:"name,omitempty"`
	Description     string `json:"description,omitempty"`
	Version         string `json:"version,omitempty"`
	ProtocolVersion string `json:"protocolVersion,omitempty" jsonschema:"The A2A version in use."`
	Binding         string `json:"binding,omitempty" jsonschema:"The A2A transport in use."`
	Error           string `json:"error,omitempty" jsonschema:"Why there is no card."`

	Options *options.Offer `json:"options,omitempty" jsonschema:"Present if the agent takes the options of a2a_ask. The lists are what model, effort and repo may be; repo may also be a path, or a URL under one of urls."`
}

// Cards is the answer of a2a_card: one agent in full, or a line for each.
type Cards struct {
	AgentInfo
	Card   json.RawMessage `json:"card,omitempty" jsonschema:"The whole Agent Card."`
	Agents []AgentInfo     `json:"agents,omitempty" jsonschema:"Every agent, when there are several and no alias was given."`
	Note   string          `json:"note,omitempty"`
	Next   string          `json:"next,omitempty" jsonschema:"The call to make now."`
}

// Failed is MCP's isError: no agent could be shown.
func (c *Cards) Failed() bool {
	for _, agent := range c.Agents {
		if agent.Error == "" {
			return false
		}
	}
	return c.Error != "" || len(c.Agents) > 0
}
