package taskstoretest

import (
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/taskstore"
)

func receipts(s subject) {
	ctx, store := s.t.Context(), s.reliable()
	first := taskstore.Receipt{MessageID: "first \x00 語", TaskID: "a", Digest: "one"}
	bobs := taskstore.Receipt{MessageID: first.MessageID, TaskID: "b", Digest: "two"}
	reply := taskstore.Receipt{MessageID: "reply", TaskID: "a", Digest: "three"}
	s.ok(store.CreateWith(ctx, owner, newTask("a", "context", 0), taskstore.Opening{Receipt: &first}))
	s.ok(store.CreateWith(ctx, "bob", newTask("b", "context", 0), taskstore.Opening{Receipt: &bobs}))
	s.apply("a", taskstore.Update{History: []*a2a.Message{message("reply")}, Receipt: &reply})
	s.apply("a", become(a2a.TaskStateCompleted, 1))
	s.hasReceipts(owner, first.MessageID, first)
	s.hasReceipts("bob", first.MessageID, bobs)
	s.hasReceipts(owner, "reply", reply)
	s.hasReceipts("bob", "reply")

	late := &taskstore.Receipt{MessageID: "late", TaskID: "a", Digest: "four"}
	s.fails(store.CreateWith(ctx, owner, newTask("a", "context", 0), taskstore.Opening{Receipt: late}), taskstore.ErrExists)
	s.fails(store.Apply(ctx, owner, "a", taskstore.Update{History: []*a2a.Message{message("late")}, Receipt: late}), taskstore.ErrFinished)
	s.hasReceipts(owner, "late")

	rejection := become(a2a.TaskStateRejected, 1)
	rejection.DropReceipts = true
	s.ok(store.Apply(ctx, "bob", "b", rejection))
	s.hasReceipts("bob", first.MessageID)
	s.hasReceipts(owner, first.MessageID, first)
}

func notifications(s subject) {
	ctx, store := s.t.Context(), s.reliable()
	one, two := pushConfig("a", "one", "token"), pushConfig("a", "two", "token")
	opening := notification("one", "1", taskstore.KindState)
	s.ok(store.CreateWith(ctx, owner, newTask("a", "context", 0), taskstore.Opening{PushConfig: &one, Notifications: []taskstore.Notification{opening}}))
	s.equal("the push configs", s.pushConfigs("a"), []taskstore.PushConfig{one})
	s.ok(store.SetPushConfig(ctx, owner, two))
	s.equal("the undelivered", s.undelivered(), []taskstore.Webhook{{Owner: owner, Config: one}})

	s.apply("a", notifying(chunk("a", "x"), notification("one", "2", taskstore.KindArtifact), notification("two", "3", taskstore.KindArtifact)))
	s.equal("the second queue", s.drain("a", "two"), "3")
	first, more, err := store.NextNotification(ctx, "a", "one")
	s.ok(err)
	s.equal("the first, and whether more follow", []any{first, more}, []any{opening, true})
	s.ok(store.Dequeue(ctx, "a", first, false))
	s.ok(store.Dequeue(ctx, "a", first, true)) // it is the first no longer

	s.apply("a", notifying(become(a2a.TaskStateCompleted, 1), notification("one", "4", taskstore.KindEnding), notification("two", "5", taskstore.KindEnding)))
	s.fails(store.Apply(ctx, owner, "a", notifying(chunk("a", "y"), notification("one", "6", taskstore.KindArtifact))), taskstore.ErrFinished)
	s.ok(store.SetPushConfig(ctx, owner, pushConfig("a", "one", "another token")))
	s.equal("the queue of a replaced config", s.drain("a", "one"), "24")
	s.ok(store.DeletePushConfig(ctx, owner, "a", "two"))
	s.ok(store.SetPushConfig(ctx, owner, two))
	s.equal("the queue of a deleted config", s.drain("a", "two"), "")
	s.equal("the undelivered at the end", s.undelivered(), []taskstore.Webhook{})
}

func lostNotification(s subject) {
	store := s.reliable()
	s.create("a", 0)
	s.ok(store.SetPushConfig(s.t.Context(), owner, pushConfig("a", "hook", "token")))
	lost := notification("hook", "1", taskstore.KindArtifact)
	s.apply("a", notifying(become(a2a.TaskStateInputRequired, 1), lost, notification("hook", "2", taskstore.KindArtifact),
		notification("hook", "3", taskstore.KindProgress), notification("hook", "4", taskstore.KindState)))
	s.ok(store.Dequeue(s.t.Context(), "a", lost, true))
	s.equal("what was waiting", s.drain("a", "hook"), "4")
	s.apply("a", notifying(become(a2a.TaskStateCompleted, 2), notification("hook", "5", taskstore.KindArtifact), notification("hook", "6", taskstore.KindEnding)))
	s.equal("what came later", s.drain("a", "hook"), "6")
}

// leaveRecords adds to the parked task of [RunDurable], and returns the check for the store that is opened next.
func (s subject) leaveRecords() (check func(subject)) {
	store, ok := taskstore.AsReliable(s.Store)
	if !ok {
		return func(subject) {}
	}
	receipt := taskstore.Receipt{MessageID: "reply", TaskID: "parked", Digest: "digest"}
	lost := notification("hook", "1", taskstore.KindArtifact)
	s.apply("parked", notifying(taskstore.Update{History: []*a2a.Message{message("reply")}, Receipt: &receipt}, lost, notification("hook", "2", taskstore.KindState)))
	s.ok(store.Dequeue(s.t.Context(), "parked", lost, true))
	return func(s subject) {
		s.hasReceipts(owner, "reply", receipt)
		s.equal("the undelivered", s.undelivered(), []taskstore.Webhook{{Owner: owner, Config: s.pushConfigs("parked")[0]}})
		s.apply("parked", notifying(taskstore.Update{}, notification("hook", "3", taskstore.KindArtifact), notification("hook", "4", taskstore.KindState)))
		s.equal("the notifications", s.drain("parked", "hook"), "24")
	}
}

func (s subject) reliable() taskstore.Reliable {
	store, ok := taskstore.AsReliable(s.Store)
	if !ok {
		s.t.Skip("the store is not taskstore.Reliable")
	}
	return store
}

func (s subject) hasReceipts(owner, messageID string, want ...taskstore.Receipt) {
	s.t.Helper()
	got, err := s.reliable().Receipts(s.t.Context(), owner, messageID)
	s.ok(err)
	s.equal("the receipts of "+owner, append([]taskstore.Receipt(nil), got...), want)
}

func (s subject) undelivered() []taskstore.Webhook {
	s.t.Helper()
	webhooks, err := s.reliable().Undelivered(s.t.Context())
	s.ok(err)
	return append([]taskstore.Webhook{}, webhooks...)
}

// drain empties a short queue, and joins the ids that it held.
func (s subject) drain(task a2a.TaskID, configID string) (ids string) {
	s.t.Helper()
	for range 10 {
		first, _, err := s.reliable().NextNotification(s.t.Context(), task, configID)
		if errors.Is(err, taskstore.ErrNotFound) {
			break
		}
		s.ok(err)
		s.ok(s.reliable().Dequeue(s.t.Context(), task, first, false))
		ids += first.ID
	}
	return ids
}

func notification(configID, id string, kind taskstore.Kind) taskstore.Notification {
	return taskstore.Notification{ConfigID: configID, ID: id, Kind: kind, Created: at(1), Body: []byte(`{"n":` + id + `}`)}
}

func notifying(update taskstore.Update, notifications ...taskstore.Notification) taskstore.Update {
	update.Notifications = notifications
	return update
}
