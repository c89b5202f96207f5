// Package executor is the A2A side of the bridge. It turns each message into a
// job, or into the reply to one, and passes the job's events on.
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
	Journal       *telemetry.Journal
	Metrics       *telemetry.Metrics
}

// Execute handles one message, until its task ends or is parked.
func (e *Executor) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		job, instead := e.dispatch(call)
		if job == nil {
			yield(instead, nil)
			return
		}
		detach := context.AfterFunc(ctx, func() {
			cause := context.Cause(ctx)
			if errors.Is(cause, a2aserver.ErrCanceled) {
				cause = conversation.ErrCanceled
			}
			job.Stop(cause)
		})
		defer detach()
		for {
			event := job.Next()
			state := stateOf(event)
			// ctx ends when the task parks, and the job must outlive that. If it is
			// too late to detach, the job is stopping and its ending comes next.
			if state == a2a.TaskStateInputRequired && !detach() {
				continue
			}
			if !yield(event, nil) && state != a2a.TaskStateInputRequired {
				job.Stop(errors.New("its events could not be stored"))
				return
			}
			if state.Terminal() || state == a2a.TaskStateInputRequired {
				return
			}
		}
	}
}

// dispatch returns the job that takes a message or, if none does, the event that answers it.
func (e *Executor) dispatch(call *a2asrv.ExecutorContext) (*conversation.Job, a2a.Event) {
	request := conversation.Request{
		Key: domain.Key{Owner: call.User.Name, ContextID: call.ContextID}, Task: call.TaskID, Parts: call.Message.Parts,
	}
	e.journal(request.Key, call.TaskID).Call().Bool("reply", call.StoredTask != nil).Int("parts", len(request.Parts)).Msg("task.start")
	if job := e.Conversations.Parked(call.TaskID); job != nil {
		job.Reply(request.Parts)
		return job, nil
	}

	// A task with no job was parked for lack of input, or on a question before a restart.
	var asked *translate.Form
	if task := call.StoredTask; task != nil && task.Status.Message != nil {
		asked = translate.FormOf(task.Status.Message.Parts)
		request.Continued = slices.ContainsFunc(task.Artifacts, func(a *a2a.Artifact) bool { return a.ID == translate.Answer })
	}
	if parts.Blank(request.Parts) {
		return nil, e.askForInput(call, request.Key, asked)
	}
	if asked != nil {
		request.Parts = append([]*a2a.Part{parts.Text(asked.Quote())}, request.Parts...)
	}
	job, err := e.Conversations.Submit(request)
	if err != nil {
		return nil, turnAway(call, err)
	}
	return job, nil
}

// askForInput parks a task whose message was empty. It needs no adapter.
func (e *Executor) askForInput(call *a2asrv.ExecutorContext, key domain.Key, asked *translate.Form) a2a.Event {
	if asked != nil {
		return translate.Status(call, a2a.TaskStateInputRequired, translate.KindQuestion, asked.Parts(errors.New("it is empty"))...)
	}
	if err := e.Conversations.Admit(key); err != nil && call.StoredTask == nil {
		return turnAway(call, err)
	}
	return translate.Status(call, a2a.TaskStateInputRequired, "", parts.Text("The message was empty. Reply to this task with the work to be done."))
}

func turnAway(call *a2asrv.ExecutorContext, err error) a2a.Event {
	state, text := translate.Ending(translate.Outcome{Err: err})
	return translate.Status(call, state, "", parts.Text(text))
}

// Cancel ends the job of a parked task, and hands over what it had produced. The
// server writes the final state.
func (e *Executor) Cancel(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		job := e.Conversations.Parked(call.TaskID)
		if job == nil {
			return
		}
		job.Stop(conversation.ErrCanceled)
		for event := job.Next(); !stateOf(event).Terminal(); event = job.Next() {
			if _, ok := event.(*a2a.TaskArtifactUpdateEvent); ok && !yield(event, nil) {
				return
			}
		}
	}
}

// Record logs and counts a task's ending or parking, whoever caused it.
func (e *Executor) Record(outcome a2aserver.Outcome) {
	key := domain.Key{Owner: outcome.Owner, ContextID: outcome.ContextID}
	session, budget := e.Conversations.Standing(context.Background(), key)
	log := e.Journal.For(telemetry.IDs{Caller: key.Owner, ContextID: key.ContextID, TaskID: string(outcome.TaskID), SessionID: session})
	if !outcome.State.Terminal() {
		log.Call().Msg("task.input_required")
		return
	}
	e.Metrics.TaskEnded(outcome.State)
	begin, event := log.Trouble, "task.failed"
	switch outcome.State {
	case a2a.TaskStateCompleted:
		begin, event = log.Call, "task.finish"
	case a2a.TaskStateCanceled:
		begin, event = log.Call, "task.cancel"
	}
	begin().Stringer("state", outcome.State).Str("statusText", log.Quote(outcome.Text)).Interface("budget", budget).Msg(event)
}

func (e *Executor) journal(key domain.Key, task a2a.TaskID) *telemetry.Journal {
	return e.Journal.For(telemetry.IDs{Caller: key.Owner, ContextID: key.ContextID, TaskID: string(task)})
}

func stateOf(event a2a.Event) a2a.TaskState {
	if update, ok := event.(*a2a.TaskStatusUpdateEvent); ok {
		return update.Status.State
	}
	return a2a.TaskStateUnspecified
}
