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
func (r *Relay) Cancel(ctx context.Context, ids result.IDs) *result.Report {
	started := time.Now()
	report := r.cancel(ctx, r.recall(ids))
	report.CancelAsked = true
	r.record("mcp.cancel", started, report)
	return report
}

func (r *Relay) cancel(ctx context.Context, ids result.IDs) *result.Report {
	agent, err := r.Agents.Lookup(ids.Agent)
	if err != nil {
		return failure(ids, err)
	}
	ids.Agent = agent.Alias()
	c, err := r.begin(ctx, Forever)
	if err != nil {
		return failure(ids, err)
	}
	defer c.end()

	answer, cancelErr := request(c.contact, r, agent, func(ctx context.Context) (*a2a.Task, error) {
		return agent.Cancel(ctx, ids.TaskID)
	})
	if cancelErr != nil {
		doubt := "the task was not cancelled"
		if upstream.FaultOf(cancelErr) == upstream.Broken {
			doubt = "nobody knows whether the task was cancelled"
		}
		cancelErr = fmt.Errorf("%s: %w", doubt, cancelErr)
		if hopeless(cancelErr) || upstream.FaultOf(cancelErr) == upstream.Unreachable {
			return failure(ids, cancelErr)
		}
	}

	// The answer to a cancel need not hold the output, and a refusal holds nothing.
	f := &follower{relay: r, agent: agent, view: newView(ids, nil)}
	if answer != nil {
		f.view.apply(answer)
	}
	task, err := f.get(c.contact)
	switch {
	case err != nil && answer == nil:
		return failure(ids, cancelErr)
	case err == nil && answer != nil && answer.Status.State.Terminal():
		if task.Status.State != answer.Status.State || task.Status.Message == nil {
			task.Status = answer.Status // the record lags
		}
		fallthrough
	case err == nil:
		f.view.apply(task)
	}
	wait := cancelWait
	if cancelErr != nil {
		wait = 0
	}
	waiting, stop := limit(c.wait, wait)
	defer stop()
	return judgeCancel(f.followFor(waiting), cancelErr)
}

// judgeCancel goes by the task's state, so cancelling twice is no error.
func judgeCancel(report *result.Report, cancelErr error) *result.Report {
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
