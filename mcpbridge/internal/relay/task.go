package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

var errUnknownRequest = fmt.Errorf("no request with this requestId is known: it never reached an agent, or it is over %d hours old; a2a_task without an id lists recent tasks",
	state.Lifetime/time.Hour)

// Task reads the task of a TaskID, or else the one that a RequestID started, and
// follows it as Ask does.
func (r *Relay) Task(caller context.Context, call Call) (report *result.Report) {
	started := time.Now()
	defer func() { r.logReport(caller, "mcp.task", started, report) }()
	ctx, end, err := r.begin(caller, call.Wait)
	if err != nil {
		return result.Failure(r.recall(call.IDs), err)
	}
	defer end()
	if call.TaskID != "" {
		if call.IDs, err = r.locate(ctx, call.IDs, call.Wait); err != nil {
			return result.Failure(call.IDs, err)
		}
		return r.readAndFollow(ctx, call)
	}

	if _, err := r.Agents.Lookup(call.Agent); err != nil && call.Agent != "" {
		return result.Failure(call.IDs, err)
	}
	if request := r.Requests.Find(call.RequestID); request != nil {
		if report := r.join(ctx, request, call); report != nil {
			return report
		}
	}
	return result.Failure(call.IDs, errUnknownRequest)
}

// join reports on an earlier request's work. It returns nil if that request
// turns out to have started none.
func (r *Relay) join(ctx context.Context, request *state.Request, call Call) *result.Report {
	why := r.awaitContact(ctx, request.Settled, nil, func() bool { return call.Wait > 0 })
	record := request.Record()
	switch {
	case record == nil:
		return nil
	case record.Answer != "":
		if pages := r.cache.Get(record.Answer); pages != nil {
			report := *pages.Report
			report.IDs = record.IDs
			return &report
		}
		return result.Failure(record.IDs, errors.New("the agent answered this request with a direct message, which the bridge no longer holds; ask again with a new requestId"))
	case record.TaskID == "" && why == nil:
		return &result.Report{IDs: record.IDs, Outcome: result.Truncated, Untraceable: true, Repeatable: record.MessageID != "" && record.Digest != "", Error: "contact was lost before the agent named a task"}
	case record.TaskID == "":
		return newView(record.IDs, nil).report(why)
	case record.Steers && !record.Accepted:
		return notSteered(record.IDs, errors.New("the agent never answered this request"))
	}
	call.IDs = record.IDs
	report := r.readAndFollow(ctx, call)
	if !record.Accepted && report.Outcome == result.Interrupted {
		report.Note = noteReplyDoubt
	}
	return report
}

// readAndFollow reads first, so that the result is whole from the start and a
// task that has halted costs no stream.
func (r *Relay) readAndFollow(ctx context.Context, call Call) *result.Report {
	agent, err := r.Agents.Lookup(call.Agent)
	if err != nil {
		return result.Failure(call.IDs, err)
	}
	call.Agent = agent.Alias
	passes := isBusy
	if call.Wait > 0 {
		passes = isBusyOrAway
	}
	task, err := repeat(ctx, r.newAttempts(agent), passes, func() (*a2a.Task, error) { return r.get(ctx, agent, call.TaskID) })
	if err != nil {
		return result.Failure(call.IDs, fmt.Errorf("cannot read the task: %w", err))
	}
	return r.followFor(ctx, call.Wait, agent, r.viewOf(call.IDs, call.Watch, task))
}

// followFor follows a task that has been read, and reports.
func (r *Relay) followFor(ctx context.Context, wait time.Duration, agent *upstream.Agent, view *view) *result.Report {
	if now := view.summary(); wait == 0 || now.halted || now.unknown {
		return view.report(nil)
	}
	ctx, stop := withWait(ctx, min(wait, r.MaxWait))
	defer stop()
	ctx, f := r.newFollower(ctx, agent, view)
	defer f.stop(nil)
	defer r.remember(view)
	return view.report(f.follow(ctx, nil))
}
