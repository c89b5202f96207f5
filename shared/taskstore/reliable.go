package taskstore

import (
	"context"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Reliable is a [Store] that also keeps what a server needs to take each message
// once, and to deliver each push notification at least once. It writes both in the
// transaction of the change that they belong to: see [Update].
type Reliable interface {
	Store
	Outbox

	// CreateWith is Create, with the task's first records.
	CreateWith(ctx context.Context, owner string, task *a2a.Task, with Opening) error

	// Receipts returns the owner's receipts for a message id, oldest first. They
	// last as long as their tasks. A server adds none for an id that has one.
	Receipts(ctx context.Context, owner, messageID string) ([]Receipt, error)
}

// Opening is what is stored with a new task. Any field may be nil.
type Opening struct {
	Receipt       *Receipt
	PushConfig    *PushConfig
	Notifications []Notification
}

// A Receipt says which task has taken a message.
type Receipt struct {
	MessageID string
	TaskID    a2a.TaskID
	// Digest stands for the message as it was sent. It is empty for a message that
	// was stored before there were receipts, which only its task's history has.
	Digest string
}

// An Outbox holds a queue of notifications for each push config. Deleting
// a config empties its queue, and replacing one does not.
type Outbox interface {
	// Undelivered returns the configs whose queues are not empty, for a server that is starting.
	Undelivered(ctx context.Context) ([]Webhook, error)

	// NextNotification returns the first of a queue, once that is durable, and
	// whether more follow. For an empty queue it returns [ErrNotFound].
	NextNotification(ctx context.Context, task a2a.TaskID, configID string) (first Notification, more bool, err error)

	// Dequeue durably removes a notification, if it is still the first of its queue.
	// If it was lost, the receiver's artifacts would have holes. So the queue
	// then drops, and never takes again, all that is not [Kind.Essential].
	Dequeue(ctx context.Context, task a2a.TaskID, first Notification, lost bool) error
}

// A Webhook is a push config with the owner of its task.
type Webhook struct {
	Owner  string
	Config PushConfig
}

// A Notification is an event on its way to one of its task's push configs.
type Notification struct {
	ConfigID string
	// ID is the same in each attempt, so that a receiver can tell a repeat.
	ID   string
	Kind Kind
	// Created is in whole milliseconds.
	Created time.Time
	// Body is an [a2a.StreamResponse] in JSON.
	Body []byte
}

// Kind is what a notification reports. Stores keep the numbers.
type Kind int

// The kinds of notification.
const (
	KindArtifact Kind = 1
	KindProgress Kind = 2 // a status in the same state as the one before
	KindState    Kind = 3 // the new task, or its arrival in a state that is not terminal
	KindEnding   Kind = 4
	// KindOverflow has no body. It stands for what a store with no room has dropped.
	KindOverflow Kind = 5
)

// Essential reports whether a receiver that has missed a notification still gets this kind.
func (k Kind) Essential() bool { return k >= KindState }

// AsReliable returns a store that is [Reliable] as it is, and makes a [Memory] so. To any other, also
// one that embeds a Memory, it adds an outbox in memory and no receipts, and reports false.
func AsReliable(store Store) (_ Reliable, whole bool) {
	switch store := store.(type) {
	case Reliable:
		return store, true
	case *Memory:
		return reliableMemory{store}, true
	}
	return &withOutbox{Store: store}, false
}

type withOutbox struct {
	Store
	outbox
}

func (s *withOutbox) CreateWith(ctx context.Context, owner string, task *a2a.Task, with Opening) error {
	if err := s.Create(ctx, owner, task); err != nil || with.PushConfig == nil {
		return err
	}
	if err := s.SetPushConfig(ctx, owner, *with.PushConfig); err != nil {
		return err
	}
	s.add(task.ID, with.Notifications)
	return nil
}

func (s *withOutbox) Apply(ctx context.Context, owner string, id a2a.TaskID, update Update) error {
	notifications := update.Notifications
	update.Notifications = nil
	if err := s.Store.Apply(ctx, owner, id, update); err != nil {
		return err
	}
	s.add(id, notifications)
	return nil
}

func (s *withOutbox) DeletePushConfig(ctx context.Context, owner string, id a2a.TaskID, configID string) error {
	if err := s.Store.DeletePushConfig(ctx, owner, id, configID); err != nil {
		return err
	}
	s.drop(id, configID)
	return nil
}

func (*withOutbox) Receipts(context.Context, string, string) ([]Receipt, error) { return nil, nil }

// Undelivered finds nothing, since the outbox is as new as its server.
func (*withOutbox) Undelivered(context.Context) ([]Webhook, error) { return nil, nil }
