// Package taskstore says how an A2A server keeps its tasks, and has a bounded
// store in memory. Package taskstoretest checks any other store against the
// same contract.
//
// A store takes changes, never whole tasks, so the cost of an event does not
// grow with the task that it belongs to.
package taskstore

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Errors that a [Store] returns, possibly wrapped.
var (
	// ErrNotFound means that the owner has no such task. Somebody else's task
	// gives the same answer, so that ids cannot be probed.
	ErrNotFound = errors.New("no such task")
	// ErrExists means that the id is taken, by any owner.
	ErrExists = errors.New("a task with this id exists")
	// ErrFinished means that the task is in a terminal state, which never changes.
	ErrFinished = errors.New("the task has finished")
	// ErrFull means that the store has no room.
	ErrFull = errors.New("the task store is full")
)

// Store keeps tasks and their push notification configs.
//
// Every task belongs to an owner, the name of the caller that made it. The
// empty name is an owner like any other. Owners and context ids are arbitrary
// text.
//
// A store is safe for concurrent use, but the calls to Apply for one task come
// one at a time. A read sees every write that has returned, durable yet or not.
//
// Messages, parts and metadata values are shared rather than copied: neither
// side changes them once they have been handed over. What a read returns is not
// changed by later writes.
type Store interface {
	// Create adds a task, with whatever history, artifacts and metadata it has.
	// Its status has a timestamp. The task is durable when Create returns.
	Create(ctx context.Context, owner string, task *a2a.Task) error

	// Apply changes a task: all of the update, or none of it.
	//
	// When [Update.Durable] is true, this update and all earlier ones are
	// durable when Apply returns. Other updates may be written later, in order.
	// If that fails, the next Apply for the task returns the error instead of
	// taking effect, and the one after that is tried afresh, so that the caller
	// can record the failure.
	Apply(ctx context.Context, owner string, id a2a.TaskID, update Update) error

	// Get returns a task.
	Get(ctx context.Context, owner string, id a2a.TaskID, view View) (*a2a.Task, error)

	// List returns one page of the owner's tasks, in the order of [Cursor].
	List(ctx context.Context, owner string, query Query) (Page, error)

	// Unfinished returns the tasks of all owners that are not in a terminal
	// state, in no particular order, for a server that is starting.
	Unfinished(ctx context.Context) ([]Summary, error)

	// SetPushConfig durably adds a config to the task config.TaskID, finished
	// or not. A config with the same ID is replaced, and keeps its place.
	SetPushConfig(ctx context.Context, owner string, config PushConfig) error

	// PushConfigs returns a task's configs, oldest first.
	PushConfigs(ctx context.Context, owner string, id a2a.TaskID) ([]PushConfig, error)

	// DeletePushConfig durably removes a config. An unknown config is no error;
	// an unknown task is.
	DeletePushConfig(ctx context.Context, owner string, id a2a.TaskID, configID string) error
}

// Update is one change to a task. A field left at zero changes nothing.
type Update struct {
	// History is added to the end of the task's history. Nothing else is: the
	// message of a status that is replaced is forgotten.
	History []*a2a.Message

	// Artifact takes the place of the task's artifact with the same id. With
	// a new id it goes after the others, whatever Append says.
	Artifact *a2a.Artifact
	// Append adds Artifact to the one with the same id instead of replacing it,
	// as package parts gathers chunks: adjacent text reads back as one part.
	Append bool

	// Status replaces the task's status. It has a timestamp, in whole milliseconds.
	Status *a2a.TaskStatus

	// Metadata is merged into the task's, key by key.
	Metadata map[string]any

	// The rest is for a [Reliable] store.

	// Receipt is that of a message in History.
	Receipt *Receipt
	// DropReceipts frees the ids of the task's messages.
	DropReceipts bool
	// Notifications go to the ends of their configs' queues.
	Notifications []Notification
	// Events tell subscribers of the change, each an [a2a.StreamResponse] in JSON. Only a [Shared] store gets any.
	Events [][]byte
}

// Durable reports whether a caller will rely on the update once it has been
// told: its own message was accepted, or the task has finished or is parked.
func (u Update) Durable() bool {
	return len(u.History) > 0 || u.Status != nil && (u.Status.State.Terminal() || Parked(u.Status.State))
}

// Parked reports whether a task in this state waits for its caller.
func Parked(state a2a.TaskState) bool {
	return state == a2a.TaskStateInputRequired || state == a2a.TaskStateAuthRequired
}

// View says which of a task's large members a read leaves out. The zero View
// is the whole task.
type View struct {
	// HistoryLength, unless nil, keeps only that many of the latest messages.
	// It is not negative.
	HistoryLength *int
	// OmitArtifacts leaves out the artifacts.
	OmitArtifacts bool
}

// Query selects a page of tasks. A filter left at zero matches every task.
type Query struct {
	ContextID string
	State     a2a.TaskState
	// Since keeps the tasks whose status timestamp is this or later.
	Since time.Time

	// After is where the previous page ended, or zero for the first page.
	After Cursor
	// Limit is the most tasks that the page may hold. It is positive. A
	// store may end a page of large tasks sooner.
	Limit int
	// View applies to each task.
	View View
}

// Page is the answer to a [Query].
type Page struct {
	Tasks []*a2a.Task
	// Total counts the tasks that match the filters, on all pages.
	Total int
	// Next is the cursor of the last task if more follow, and zero otherwise.
	Next Cursor
}

// Summary is a task without its content.
type Summary struct {
	Owner     string
	ID        a2a.TaskID
	ContextID string
	Status    a2a.TaskStatus
}

// PushConfig is a push notification config as it is stored.
type PushConfig struct {
	a2a.PushConfig
	// Version is the version of A2A that the config was set in, and so the one
	// that its receiver reads.
	Version a2a.ProtocolVersion `json:"version"`
}

// Host returns the host and port of the config's URL, in lower case.
func (c PushConfig) Host() string {
	u, err := url.Parse(c.URL)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Host)
}
