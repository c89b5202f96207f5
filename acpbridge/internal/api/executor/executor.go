// Package executor is the A2A side of the bridge. It turns each message into a
// task of package conversation, or into the reply to one, and passes its events on.
package executor

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/acpbridge/internal/core/conversation"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/parts"
)

// Executor implements [a2asrv.AgentExecutor].
type Executor struct {
	Conversations *conversation.Manager
	Events        *telemetry.Stream
}

// Execute handles one message, until its task ends or is parked.
func (e *Executor) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		task, instead := e.dispatch(ctx, call)
		if task == nil {
			yield(instead, nil)
			return
		}
		detach := context.AfterFunc(ctx, func() {
			cause := context.Cause(ctx)
			if errors.Is(cause, a2aserver.ErrCanceled) {
				cause = conversation.ErrCanceled
			}
			task.Stop(cause)
		})
		defer detach()
		for {
			event := task.Next()
			state := stateOf(event)
			// ctx ends when the task parks, which must not stop it. If it is
			// too late to detach, the task is stopping and its ending comes next.
			if state == a2a.TaskStateInputRequired && !detach() {
				continue
			}
			if !yield(event, nil) && state != a2a.TaskStateInputRequired {
				task.Stop(errors.New("its events could not be stored"))
				return
			}
			if state.Terminal() || state == a2a.TaskStateInputRequired {
				return
			}
		}
	}
}

// dispatch returns the task that takes a message or, if none does, the event that answers it.
func (e *Executor) dispatch(ctx context.Context, call *a2asrv.ExecutorContext) (*conversation.Task, a2a.Event) {
	request := conversation.Request{
		Key: domain.Key{Owner: call.User.Name, ContextID: call.ContextID}, Task: call.TaskID, Parts: call.Message.Parts,
	}
	e.Events.For(telemetry.IDs{Caller: call.User.Name, ContextID: call.ContextID, TaskID: string(call.TaskID)}).
		Emit(telemetry.MessageArrived{Reply: call.StoredTask != nil, Parts: len(request.Parts)})
	var asked *translate.Form
	if stored := call.StoredTask; stored != nil && stored.Status.Message != nil {
		asked = translate.FormOf(stored.Status.Message.Parts)
		request.Continued = slices.ContainsFunc(stored.Artifacts, func(a *a2a.Artifact) bool { return a.ID == translate.Answer })
	}
	var err error
	if asked == nil {
		if request.Options, err = startingOptions(call); err != nil {
			return nil, refusal(call, err)
		}
	} else if err := e.checkUnchanged(ctx, call); err != nil {
		return nil, translate.Status(call, a2a.TaskStateInputRequired, translate.KindQuestion, asked.Parts(err)...)
	}
	if task := e.Conversations.Parked(call.TaskID); task != nil {
		task.Reply(request.Parts)
		return task, nil
	}

	// A stored task that is not in memory was parked for lack of input, or on a question before a restart.
	if parts.Blank(request.Parts) {
		return nil, e.askForInput(call, request.Key, asked)
	}
	if asked != nil {
		request.Parts = append([]*a2a.Part{parts.Text(asked.Quote())}, request.Parts...)
	}
	task, err := e.Conversations.Submit(ctx, request)
	if err != nil {
		return nil, refusal(call, err)
	}
	return task, nil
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
		for event := task.Next(); !stateOf(event).Terminal(); event = task.Next() {
			if _, ok := event.(*a2a.TaskArtifactUpdateEvent); ok && !yield(event, nil) {
				return
			}
		}
	}
}

// Record emits a task's ending or parking, whoever caused it.
func (e *Executor) Record(ctx context.Context, outcome a2aserver.Outcome) {
	record, _, _ := e.Conversations.Record(ctx, domain.Key{Owner: outcome.Owner, ContextID: outcome.ContextID}) // zero will do for an event
	events := e.Events.For(telemetry.IDs{Caller: outcome.Owner, ContextID: outcome.ContextID, TaskID: string(outcome.TaskID), SessionID: record.SessionID})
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
