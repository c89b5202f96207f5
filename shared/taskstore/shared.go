package taskstore

import (
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Errors that a [Shared] store returns, possibly wrapped.
var (
	// ErrUnavailable means that the same call may work in a moment.
	ErrUnavailable = errors.New("the task store cannot be reached")
	// ErrTaken means that another server has just stored a message with the receipt's id.
	ErrTaken = errors.New("another task has taken this message")
	// ErrBehind means that the events after a position are no longer kept.
	ErrBehind = errors.New("the events are no longer kept")
)

// A Position is a point in a task's events. A new task is at zero.
type Position int64

// Shared is a [Reliable] store that several servers use at once. One of them at a time
// writes to the tasks of a context. Any can follow a task, because the store keeps
// [Update.Events] in the transaction of the change that they report.
type Shared interface {
	Reliable

	// UnfinishedIn is Unfinished for one context, for a server that takes it over.
	UnfinishedIn(ctx context.Context, owner, contextID string) ([]Summary, error)

	// Snapshot is Get, with the position of the last events that the task includes.
	Snapshot(ctx context.Context, owner string, id a2a.TaskID, view View) (*a2a.Task, Position, error)

	// EventsAfter waits until a task has durable events past a position. It
	// returns the first of them, in order, with the position that they lead to.
	EventsAfter(ctx context.Context, id a2a.TaskID, after Position) ([][]byte, Position, error)

	// ReserveParked has a task count as parked until its next status, and returns how many others count so, by
	// owner. Of two calls at any servers, the later one counts the task of the earlier.
	ReserveParked(ctx context.Context, id a2a.TaskID) (others map[string]int, err error)

	// WaitingWebhooks counts an owner's configs whose queues are not empty: those with this [PushConfig.Host], and all.
	WaitingWebhooks(ctx context.Context, owner, host string) (atHost, inAll int, err error)
}
