package translate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/shared/options"
)

// Outcome is all that decides how a task ends.
type Outcome struct {
	// StopReason is the agent's answer to the prompt, if it gave one.
	StopReason acp.StopReason
	// Err is why the turn failed: an ACP error, the adapter's exit, or a limit.
	Err error
	// Canceled says that the task was cancelled: by the caller, unless ByOperator.
	Canceled, ByOperator bool
	Refusals             []Refusal
}

// Rejection is the error of a task that is turned away before it reaches the agent.
type Rejection string

func (r Rejection) Error() string { return string(r) }

// Refusal is something that the agent asked to do and was not allowed to.
type Refusal struct {
	Title  string       `json:"title"`
	Kind   acp.ToolKind `json:"kind"`
	Reason string       `json:"reason"`
}

func (r Refusal) String() string { return fmt.Sprintf("%s (%s)", r.Title, r.Reason) }

// Ending gives a task's final state, and the words that go with it.
func Ending(o Outcome) (a2a.TaskState, string) {
	state, text := ending(o)
	if n := len(o.Refusals); n > 0 {
		const shown = 3
		var list []string
		for _, refusal := range o.Refusals[:min(n, shown)] {
			list = append(list, refusal.String())
		}
		if n > shown {
			list = append(list, fmt.Sprintf("and %d more", n-shown))
		}
		text += " Permission was refused for: " + strings.Join(list, "; ") + "."
	}
	return state, strings.TrimSpace(text)
}

// ending is the table of endings. The first row that fits decides.
func ending(o Outcome) (a2a.TaskState, string) {
	if option, refused := errors.AsType[*options.Error](o.Err); refused {
		o.Err = Rejection("The task was not started: " + strings.TrimSuffix(option.Error(), ".") + ".")
	}
	switch rejection, rejected := errors.AsType[Rejection](o.Err); {
	case o.Canceled && o.ByOperator:
		return a2a.TaskStateCanceled, "Cancelled by the operator."
	case o.Canceled:
		return a2a.TaskStateCanceled, "Cancelled by the caller."
	case rejected:
		return a2a.TaskStateRejected, string(rejection)
	case o.Err != nil:
		return a2a.TaskStateFailed, "The task failed: " + strings.TrimSuffix(o.Err.Error(), ".") + "."
	case o.StopReason == acp.StopReasonEndTurn:
		return a2a.TaskStateCompleted, ""
	case o.StopReason == acp.StopReasonMaxTokens:
		return a2a.TaskStateCompleted, "The answer was cut short: the model reached its token limit."
	case o.StopReason == acp.StopReasonMaxTurnRequests:
		return a2a.TaskStateCompleted, "The answer was cut short: the agent reached its limit of model requests for one turn."
	case o.StopReason == acp.StopReasonCancelled:
		return a2a.TaskStateCanceled, "The agent ended its turn as cancelled."
	case o.StopReason == acp.StopReasonRefusal:
		return a2a.TaskStateFailed, "The model refused to go on."
	default:
		return a2a.TaskStateFailed, fmt.Sprintf("The agent ended its turn with the unknown stop reason %.80q.", o.StopReason)
	}
}
