package executor

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Announcing returns the store for the executor's server. The server stores a reply before the executor
// has it, and ends some tasks by itself. So replies, questions and endings are emitted on their way to the
// store: what a subscriber writes of them then shares their commit, and no crash parts the two.
func (e *Executor) Announcing(store taskstore.Reliable) taskstore.Reliable {
	return announcing{store, e.Events}
}

type announcing struct {
	taskstore.Reliable
	events *telemetry.Stream
}

// Apply implements [taskstore.Store].
func (a announcing) Apply(ctx context.Context, owner string, id a2a.TaskID, update taskstore.Update) error {
	if update.Status == nil {
		return a.Reliable.Apply(ctx, owner, id, update)
	}
	ids := telemetry.IDs{Caller: owner, TaskID: string(id)}
	if outcome, ok := translate.Chosen(*update.Status); ok {
		if message := update.Status.Message; message != nil {
			ids.ContextID = message.ContextID
		}
		a.events.For(ids).Emit(outcome)
	} else if n := len(update.History); n > 0 && update.History[n-1].Role == a2a.MessageRoleUser { // it follows its question
		ids.ContextID = update.History[n-1].ContextID
		emitTaken(ctx, a.events.For(ids), domain.EntryReply, update.History[n-1], update.History[0])
	}
	return a.Reliable.Apply(ctx, owner, id, update)
}

func emitTaken(ctx context.Context, events *telemetry.Stream, kind domain.EntryKind, message, question *a2a.Message) {
	taken := translate.Taken(kind, message, question)
	taken.Actor = domain.ActorOf(ctx)
	events.Emit(taken)
}
