// Package result says what a call found: as a whole Report, as a Result of
// bounded size, and as text. It does no I/O.
package result

import (
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"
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
	Agent     string     `json:"agent,omitempty"`
	TaskID    a2a.TaskID `json:"taskId,omitempty"`
	ContextID string     `json:"contextId,omitempty"`
	RequestID string     `json:"requestId,omitempty"`
}

// Report is all that a call found, however large. It is read-only once it has
// been returned.
type Report struct {
	IDs
	Outcome   Outcome
	State     a2a.TaskState
	Status    *a2a.Message // the last status message
	Artifacts []*a2a.Artifact

	Error string // what went wrong with the call itself
	Note  string // anything else that the caller should know
	// CancelAsked is set when this call asked for the task to be cancelled.
	CancelAsked bool
	// Untraceable is set when no task id came and none will.
	Untraceable bool
}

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

// Result is one page of a Report, and the structuredContent of three tools.
type Result struct {
	IDs
	Outcome    Outcome           `json:"outcome,omitempty"`
	State      a2a.TaskState     `json:"state,omitempty"`
	StatusText string            `json:"statusText,omitempty"`
	StatusData []json.RawMessage `json:"statusData,omitempty"`
	Error      string            `json:"error,omitempty"`
	Note       string            `json:"note,omitempty"`
	Next       string            `json:"next,omitempty"`
	Artifacts  []*Artifact       `json:"artifacts,omitempty"`
	NextCursor string            `json:"nextCursor,omitempty"`

	Failed bool `json:"-"`
}

// Artifact is as much of an A2A artifact as one page holds.
type Artifact struct {
	ID   a2a.ArtifactID    `json:"artifactId"`
	Name string            `json:"name,omitempty"`
	Text string            `json:"text,omitempty"`
	Data []json.RawMessage `json:"data,omitempty"`
	// DataText is a piece of a data part that is larger than a page. The pieces
	// join to JSON text, with a line feed after each value.
	DataText string `json:"dataText,omitempty"`
	Files    []File `json:"files,omitempty"`
}

// File is a file part, or a piece of one. It has one of URL, Text, Bytes and
// Image, unless it is empty.
type File struct {
	Name      string `json:"name,omitempty"`
	MediaType string `json:"mediaType,omitempty"`
	Size      int    `json:"size,omitempty"`   // of the whole file
	Offset    int    `json:"offset,omitempty"` // of this piece
	URL       string `json:"url,omitempty"`
	Text      string `json:"text,omitempty"`
	Bytes     []byte `json:"base64,omitempty"`

	// An image travels once, as MCP image content: a model can make nothing of
	// its base64, and less of half of it.
	Image    []byte `json:"-"`
	Attached bool   `json:"attached,omitempty"`
}

// Listing is the answer to a2a_task without an id.
type Listing struct {
	Tasks []Summary `json:"tasks"`
	Error string    `json:"error,omitempty"`
	Note  string    `json:"note,omitempty"`
}

// Summary is one task of a Listing.
type Summary struct {
	IDs
	State   a2a.TaskState `json:"state,omitempty"`
	Updated string        `json:"updated,omitempty"` // RFC 3339
	Asked   string        `json:"asked,omitempty"`   // the start of the request's text
	Note    string        `json:"note,omitempty"`
}

// Profile is one agent as a2a_card shows it.
type Profile struct {
	Agent           string          `json:"agent,omitempty"`
	Name            string          `json:"name,omitempty"`
	Description     string          `json:"description,omitempty"`
	Version         string          `json:"version,omitempty"`
	ProtocolVersion string          `json:"protocolVersion,omitempty"`
	Binding         string          `json:"binding,omitempty"`
	Error           string          `json:"error,omitempty"`
	Card            json.RawMessage `json:"card,omitempty"`
}

// Cards is the answer of a2a_card: one agent in full, or a line for each.
type Cards struct {
	Profile
	Agents []Profile `json:"agents,omitempty"`
	Note   string    `json:"note,omitempty"`
	Next   string    `json:"next,omitempty"`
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
