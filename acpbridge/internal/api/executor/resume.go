package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/acpbridge/internal/core/conversation"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/tracing"
)

var _ a2aserver.Resumer = (*Executor)(nil)

// unfinished is a task that the last run of the bridge left at work.
type unfinished struct {
	call       *a2asrv.ExecutorContext
	checkpoint domain.Checkpoint
	place      int // in the history, from 1, of the latest message that did not steer
}

func (u unfinished) running() bool { return u.checkpoint.Unknown || u.checkpoint.Delivered >= u.place }

// turn orders a conversation's queue: what was running comes first.
func (u unfinished) turn() int64 {
	if u.running() {
		return 0
	}
	return u.checkpoint.Arrival
}

// Resume puts the tasks back in their conversations' queues.
func (e *Executor) Resume(ctx context.Context, calls []*a2asrv.ExecutorContext) error {
	var all []unfinished
	for _, call := range calls {
		checkpoint, err := e.Conversations.Checkpoint(ctx, call.TaskID)
		if err != nil {
			return fmt.Errorf("read how far task %s had got: %w", call.TaskID, err)
		}
		history := call.StoredTask.History
		place := len(history)
		for place > 1 && history[place-2].Role != a2a.MessageRoleAgent { // a reply follows its question
			place--
		}
		all = append(all, unfinished{call, checkpoint, place})
	}
	slices.SortFunc(all, func(a, b unfinished) int { return cmp.Compare(a.turn(), b.turn()) })
	for _, u := range all {
		ctx := tracing.Continue(ctx, u.checkpoint.Trace, "")
		e.eventsOf(u.call).Emit(telemetry.Resumed{Running: u.running(), Request: trace.SpanContextFromContext(ctx)})
		e.resumed.Store(u.call.TaskID, e.resume(ctx, u))
	}
	return nil
}

func (e *Executor) resume(ctx context.Context, u unfinished) dispatched {
	stored := u.call.StoredTask
	switch {
	case u.checkpoint.Canceled:
		state, text := translate.Ending(translate.Outcome{Canceled: true, ByOperator: u.checkpoint.ByOperator})
		return dispatched{instead: translate.Status(u.call, state, "", parts.Text(text))}
	case u.running():
		task, err := e.Conversations.GoOn(ctx, keyOf(u.call), stored, u.checkpoint)
		return queued(u.call, task, err)
	}
	// The message never reached the agent, so its call is made again as it was.
	call := *u.call
	call.Message, call.StoredTask = stored.History[u.place-1], nil
	if u.place > 1 {
		parked := *stored
		parked.Status.Message, parked.History = stored.History[u.place-2], stored.History[:u.place]
		call.StoredTask = &parked
	}
	return e.dispatch(ctx, &call, conversation.Request{Place: u.place, Accepted: true})
}
