package executor

import (
	"cmp"
	"context"
	"sync"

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
	a := &announcing{Reliable: store, events: e.Events}
	if shared, ok := store.(taskstore.Shared); ok {
		return announcingShared{shared, a}
	}
	return a
}

// announcingShared keeps a store's further methods.
type announcingShared struct {
	taskstore.Shared
	announcing *announcing
}

// Apply implements [taskstore.Store].
func (a announcingShared) Apply(ctx context.Context, owner string, id a2a.TaskID, update taskstore.Update) error {
	return a.announcing.Apply(ctx, owner, id, update)
}

type announcing struct {
	taskstore.Reliable
	events  *telemetry.Stream
	refused sync.Map // by task id, the outcome that the store did not take and is offered again
}

// Apply implements [taskstore.Store].
func (a *announcing) Apply(ctx context.Context, owner string, id a2a.TaskID, update taskstore.Update) error {
	if update.Status == nil {
		return a.Reliable.Apply(ctx, owner, id, update)
	}
	events := func(about *a2a.Message) *telemetry.Stream {
		return a.events.For(telemetry.IDs{Caller: owner, ContextID: cmp.Or(about, &a2a.Message{}).ContextID, TaskID: string(id)})
	}
	outcome, chosen := translate.Chosen(*update.Status)
	if refused, _ := a.refused.LoadAndDelete(id); chosen && refused != outcome {
		events(update.Status.Message).Emit(outcome)
	} else if n := len(update.History); n > 0 && update.History[n-1].Role == a2a.MessageRoleUser { // it follows its question
		emitTaken(ctx, events(update.History[n-1]), domain.EntryReply, update.History[n-1], update.History[0])
	}
	err := a.Reliable.Apply(ctx, owner, id, update)
	if err != nil && chosen {
		a.refused.Store(id, outcome)
	}
	return err
}

func emitTaken(ctx context.Context, events *telemetry.Stream, kind domain.EntryKind, message, question *a2a.Message) {
	taken := translate.Taken(kind, message, question)
	taken.Actor = domain.ActorOf(ctx)
	events.Emit(taken)
}
