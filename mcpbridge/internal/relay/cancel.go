package relay

import (
	"cmp"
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
func (r *Relay) Cancel(caller context.Context, ids result.IDs) (report *result.Report) {
	started := time.Now()
	defer func() {
		report.CancelAsked = true
		r.logReport(caller, "mcp.cancel", started, report)
	}()
	ids, err := r.locate(caller, ids, 0)
	if err != nil {
		return result.Failure(ids, err)
	}
	agent, err := r.Agents.Lookup(ids.Agent)
	if err != nil {
		return result.Failure(ids, err)
	}
	ids.Agent = agent.Alias
	ctx, end, err := r.begin(caller, 0)
	if err != nil {
		return result.Failure(ids, err)
	}
	defer end()

	answer, cancelErr := patiently(ctx, r, func() (*a2a.Task, error) { return agent.Cancel(ctx, ids.TaskID) })
	wait := cancelWait
	if cancelErr != nil {
		wait = 0
		doubt := "the task was not cancelled"
		if upstream.FaultOf(cancelErr) == upstream.Broken && !upstream.TryAgain(cancelErr) {
			doubt = "nobody knows whether the task was cancelled"
		}
		cancelErr = fmt.Errorf("%s: %w", doubt, cancelErr)
		if upstream.Permanent(cancelErr) || upstream.FaultOf(cancelErr) == upstream.Unreachable || isBusy(cancelErr) {
			return result.Failure(ids, cancelErr)
		}
	}

	// The answer to a cancel need not hold the output, and a refusal holds nothing.
	task, err := patiently(ctx, r, func() (*a2a.Task, error) { return r.get(ctx, agent, ids.TaskID) })
	if err != nil && answer == nil {
		return result.Failure(ids, cancelErr)
	}
	view := r.viewOf(ids, nil, cmp.Or(answer, task))
	switch {
	case err == nil && answer != nil && answer.Status.State.Terminal():
		if task.Status.State != answer.Status.State || task.Status.Message == nil {
			task.Status = answer.Status // the record lags
		}
		fallthrough
	case err == nil && answer != nil:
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
		report.AddNote("The agent took the request to cancel, but the task has not stopped yet.")
	}
	return report
}
