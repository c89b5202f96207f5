package telemetry

import (
	"encoding/json"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// The events of this file carry what was said and done, whole. They make the transcript, and stay out of the log.
// What an agent sends between turns, such as the replay of a restored session, causes none of them.

// MessageTaken is a prompt, a reply or a steering message, just before it is stored. A repeat or a restart causes no second one.
// The agent may still refuse a steering message, as the Steered that follows says.
type MessageTaken struct {
	Kind        domain.EntryKind
	Text        string
	Attachments []string
	Actor       string // empty for the caller's own
}

// OutcomeChosen is a question or an ending, just before it is stored. If that fails, another follows.
// Without Text, its ids may lack the context.
type OutcomeChosen struct {
	State domain.Progress
	Text  string
}

// Said is a chunk of the agent's answer, or of its thoughts.
type Said struct {
	Thought bool
	// Begins says that the chunk starts a new message.
	Begins bool
	// One of these is set.
	Text, Attachment string
}

// PlanChanged is the whole of a new plan.
type PlanChanged struct{ Steps []domain.PlanStep }

// ToolChanged is a tool call, or an update of one. An empty field is one that has not changed.
type ToolChanged struct {
	ID string
	// Begins says that the call is new, even if an earlier one had its id.
	Begins bool
	// Status is the one that the caller is told: failed for an exit code other than 0, whatever the agent says.
	Title, Kind, Status string
	ExitCode            *int
	Took                time.Duration // once it has ended

	Paths []string
	Diffs []domain.Diff
	Input json.RawMessage

	// The output comes in one of four ways. The first that a call uses is the best.
	Terminal string          // as TerminalPrinted, with this id
	Printed  string          // in pieces
	Shown    string          // whole each time
	Result   json.RawMessage // as the tool returned it
}

// TerminalPrinted is a piece of the output of a command that the bridge runs for the agent.
type TerminalPrinted struct{ ID, Text string }

// TerminalExited is the end of that command, by Signal or else with Code.
type TerminalExited struct {
	ID, Signal string
	Code       int
}

// Noticed is what the caller is told beside the answer, by the bridge or by the agent.
type Noticed string

// ApprovalAsked is a request beginning to wait for the operator. Reason says why. A Permission with its ApprovalID follows.
type ApprovalAsked struct{ Permission }

// Refused is a request that never came to a verdict, such as one for a file outside the workspace.
type Refused struct{ Kind, Title, Reason string }

func (MessageTaken) log(record)    {}
func (OutcomeChosen) log(record)   {}
func (Said) log(record)            {}
func (PlanChanged) log(record)     {}
func (ToolChanged) log(record)     {}
func (TerminalPrinted) log(record) {}
func (TerminalExited) log(record)  {}
func (Noticed) log(record)         {}
func (ApprovalAsked) log(record)   {}
func (Refused) log(record)         {}
