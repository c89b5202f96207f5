package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

// cancelWait is how long Cancel follows a task whose agent acknowledges the
// request first and stops afterwards.
const cancelWait = 5 * time.Second

// Cancel asks the agent to cancel a task, and shows the task as a read would.
func (r *Relay) Cancel(ctx context.Context, ids result.IDs) (report *result.Report) {
	started := time.Now()
	defer func() {
		report.CancelAsked = true
		r.logReport("mcp.cancel", started, report)
	}()
	ids, err := r.locate(ctx, ids, Forever)
	if err != nil {
		return result.Failure(ids, err)
	}
	agent, err := r.Agents.Lookup(ids.Agent)
	if err != nil {
		return result.Failure(ids, err)
	}
	ids.Agent = agent.Alias
	ctx, end, err := r.begin(ctx, Forever)
	if err != nil {
		return result.Failure(ids, err)
	}
	defer end()

	answer, cancelErr := agent.Cancel(ctx, ids.TaskID)
	wait := cancelWait
	if cancelErr != nil {
		wait = 0
		doubt := "the task was not cancelled"
		if upstream.FaultOf(cancelErr) == upstream.Broken {
			doubt = "nobody knows whether the task was cancelled"
		}
		cancelErr = fmt.Errorf("%s: %w", doubt, cancelErr)
		if upstream.Permanent(cancelErr) || upstream.FaultOf(cancelErr) == upstream.Unreachable {
			return result.Failure(ids, cancelErr)
		}
	}

	// The answer to a cancel need not hold the output, and a refusal holds nothing.
	view := newView(ids, nil)
	if answer != nil {
		view.apply(answer)
	}
	task, err := agent.Get(ctx, ids.TaskID)
	switch {
	case err != nil && answer == nil:
		return result.Failure(ids, cancelErr)
	case err == nil && answer != nil && answer.Status.State.Terminal():
		if task.Status.State != answer.Status.State || task.Status.Message == nil {
			task.Status = answer.Status // the record lags
		}
		fallthrough
	case err == nil:
		view.apply(task)
	}
	report = r.followFor(ctx, wait, agent, view)

	// The task's state decides, so cancelling twice is no error.
	switch {
	case report.State == a2a.TaskStateCanceled:
	case report.State.Terminal() && (cancelErr == nil || errors.Is(cancelErr, a2a.ErrTaskNotCancelable)):
		report.Error = "the task ended before it could be cancelled"
	case cancelErr != nil:
		report.Error = cancelErr.Error()
	default:
		report.Note = "The agent took the request to cancel, but the task has not stopped yet."
	}
	return report
}
