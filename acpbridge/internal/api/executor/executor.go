// Package executor is the A2A side of the bridge. It turns each message into a
// task of package conversation, or into the reply to one, and passes its events on.
package executor

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/acpbridge/internal/core/conversation"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
)

// Executor implements [a2asrv.AgentExecutor].
type Executor struct {
	Conversations *conversation.Manager
	Events        *telemetry.Stream

	resumed sync.Map // what Resume has dispatched, by task id, until Execute takes it
}

// dispatched is the task that takes a message or, if none does, the event that answers it.
// With neither, the bridge is shutting down.
type dispatched struct {
	task    *conversation.Task
	instead a2a.Event
}

// Execute handles one message, or a task that was resumed, until the task ends or is parked.
func (e *Executor) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		defer e.eventsOf(call).Emit(telemetry.MessageDone{})
		var d dispatched
		if resumed, ok := e.resumed.LoadAndDelete(call.TaskID); ok {
			d = resumed.(dispatched)
		} else {
			e.eventsOf(call).Emit(telemetry.MessageArrived{Reply: call.StoredTask != nil, Parts: len(call.Message.Parts), Request: trace.SpanContextFromContext(ctx)})
			if call.StoredTask == nil { // a reply has been emitted on its way to the store
				emitTaken(ctx, e.eventsOf(call), domain.EntryPrompt, call.Message, nil)
			}
			d = e.dispatch(ctx, call, conversation.Request{Place: placeOf(call)})
		}
		if d.instead != nil {
			yield(d.instead, nil)
		} else if d.task == nil || relay(ctx, d.task, yield) {
			<-ctx.Done() // the server is shutting down too, and then leaves the task as it is
		}
	}
}

// relay passes a task's events on. It reports whether a shutdown has left the task unfinished.
func relay(ctx context.Context, task *conversation.Task, yield func(a2a.Event, error) bool) (left bool) {
	detach := context.AfterFunc(ctx, func() {
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, a2aserver.ErrCanceledByOperator):
			task.Stop(conversation.ErrCanceledByOperator)
		case errors.Is(cause, a2aserver.ErrCanceled):
			task.Stop(conversation.ErrCanceled)
		case errors.Is(cause, a2aserver.ErrShutdown):
			task.Stop(pool.ErrShutdown)
		default:
			task.Stop(cause)
		}
	})
	defer detach()
	for event := task.Next(); event != nil; event = task.Next() {
		state := stateOf(event)
		if state == a2a.TaskStateInputRequired {
			// ctx ends when the task parks, which must not stop it. If it is
			// too late to detach, the task is stopping and its ending comes next.
			if !detach() {
				continue
			}
			yield(event, nil)
			return false
		}
		if taken := yield(event, nil); !taken || state.Terminal() {
			task.Release()
			return false
		}
		task.Stored()
	}
	return true
}

// dispatch completes a request from the call, and hands it to its task.
func (e *Executor) dispatch(ctx context.Context, call *a2asrv.ExecutorContext, request conversation.Request) dispatched {
	request.Key, request.Task, request.Parts, request.Stored = keyOf(call), call.TaskID, options.WithoutCheckout(call.Message.Parts), call.StoredTask
	var asked *translate.Form
	if stored := call.StoredTask; stored != nil && stored.Status.Message != nil {
		asked = translate.FormOf(stored.Status.Message.Parts)
	}
	var err error
	if asked == nil {
		if request.Options, err = startingOptions(call); err != nil {
			return dispatched{instead: refusal(call, err)}
		}
	} else if err := e.checkUnchanged(ctx, call); err != nil {
		return dispatched{instead: translate.Status(call, a2a.TaskStateInputRequired, translate.KindQuestion, asked.Parts(err)...)}
	}
	if task := e.Conversations.Parked(call.TaskID); task != nil {
		task.Reply(request.Parts, request.Place)
		return dispatched{task: task}
	}

	// A stored task that is not in memory was parked for lack of input, or on a question before a restart.
	if parts.Blank(request.Parts) {
		return dispatched{instead: e.askForInput(call, request.Key, asked)}
	}
	if asked != nil {
		request.Parts = append([]*a2a.Part{parts.Text(asked.Quote())}, request.Parts...)
		if request.Checkpoint, err = e.Conversations.Checkpoint(context.WithoutCancel(ctx), call.TaskID); err != nil {
			return dispatched{instead: refusal(call, err)}
		}
	}
	task, err := e.Conversations.Submit(ctx, request)
	return queued(call, task, err)
}

func queued(call *a2asrv.ExecutorContext, task *conversation.Task, err error) dispatched {
	if err != nil && !errors.Is(err, pool.ErrShutdown) {
		return dispatched{instead: refusal(call, err)}
	}
	return dispatched{task: task}
}

func keyOf(call *a2asrv.ExecutorContext) domain.Key {
	return domain.Key{Owner: call.User.Name, ContextID: call.ContextID}
}

// placeOf returns the place of a call's message in its task's history, from 1. The call lacks the question before a reply.
func placeOf(call *a2asrv.ExecutorContext) int {
	if call.StoredTask == nil {
		return 1
	}
	return len(call.StoredTask.History) + 1
}

func (e *Executor) eventsOf(call *a2asrv.ExecutorContext) *telemetry.Stream {
	return e.Events.For(telemetry.IDs{Caller: call.User.Name, ContextID: call.ContextID, TaskID: string(call.TaskID)})
}

// askForInput parks a task whose message was empty. It needs no adapter.
func (e *Executor) askForInput(call *a2asrv.ExecutorContext, key domain.Key, asked *translate.Form) a2a.Event {
	if asked != nil {
		return translate.Status(call, a2a.TaskStateInputRequired, translate.KindQuestion, asked.Parts(errors.New("it is empty"))...)
	}
	if err := e.Conversations.Admit(key); err != nil && call.StoredTask == nil {
		return refusal(call, err)
	}
	return translate.Status(call, a2a.TaskStateInputRequired, "", parts.Text("The message was empty. Reply to this task with the work to be done."))
}

func refusal(call *a2asrv.ExecutorContext, err error) a2a.Event {
	state, text := translate.Ending(translate.Outcome{Err: err})
	return translate.Status(call, state, "", parts.Text(text))
}

// Cancel ends a parked task, and hands over what it had produced. The
// server writes the final state.
func (e *Executor) Cancel(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		task := e.Conversations.Parked(call.TaskID)
		if task == nil {
			return
		}
		task.Stop(conversation.ErrCanceled)
		defer task.Release()
		for event := task.Next(); event != nil && !stateOf(event).Terminal(); event = task.Next() {
			if _, ok := event.(*a2a.TaskArtifactUpdateEvent); ok && !yield(event, nil) {
				return
			}
		}
	}
}

// Record emits a task's ending or parking, whoever caused it.
func (e *Executor) Record(ctx context.Context, outcome a2aserver.Outcome) {
	record, _, _ := e.Conversations.Record(ctx, domain.Key{Owner: outcome.Owner, ContextID: outcome.ContextID}) // zero will do for an event
	events := e.Events.For(telemetry.IDs{Caller: outcome.Owner, ContextID: outcome.ContextID, TaskID: string(outcome.TaskID), SessionID: record.SessionID, TraceID: outcome.TraceID})
	if outcome.State.Terminal() {
		events.Emit(telemetry.TaskEnded{State: string(outcome.State), Text: outcome.Text, Budget: record.Budget})
	} else {
		events.Emit(telemetry.TaskParked{})
	}
}

func stateOf(event a2a.Event) a2a.TaskState {
	if update, ok := event.(*a2a.TaskStatusUpdateEvent); ok {
		return update.Status.State
	}
	return a2a.TaskStateUnspecified
}
