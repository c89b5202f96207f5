// Package transfer copies one agent's lone installation into the store that replicas share.
//
// The unit is a context: its record, its tasks and its transcript appear in one transaction, after its files.
// The target remembers the [Marks] of what it was given, by which a later run tells who has changed what.
package transfer

import (
	"context"
	"errors"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/staged"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Source is an installation that nothing changes while it is read.
type Source interface {
	Contexts(context.Context, func(*Context) error) error
	Spend(ctx context.Context, first, last string) ([]domain.Spend, error)
}

// Target is the agent's part of the shared store.
type Target interface {
	// Standings returns one for each context.
	Standings(context.Context, []*Context) ([]Standing, error)
	// Import writes the contexts, reads them back, and commits all or none. It holds their leases meanwhile.
	// The error is [ErrMoved] if one of them is no longer as [Standing.Judge] needs it for a copy.
	Import(ctx context.Context, installation string, contexts []*Context) error
	// ImportSpend replaces what an installation has spent.
	ImportSpend(ctx context.Context, installation string, spend []domain.Spend) error
}

// ErrMoved says that a replica has taken or changed a context while it was being copied.
var ErrMoved = errors.New("a replica began to use it during the copy; run this again")

// A Context is a conversation, or tasks that have none.
type Context struct {
	Key     domain.Key           // in the target
	Record  *domain.Conversation // may be nil
	Save    domain.Save          // zero if it has no files
	TaskIDs []string
	Bytes   int64 // of its rows, roughly
	Marks   Marks

	// Rows visits a pointer to each [Task], [Piece], [Receipt], [PushConfig], [Notification], [Transcript]
	// and [Entry], in that order, and those of a kind in the order in which they were stored.
	Rows func(ctx context.Context, visit func(row any) error) error
}

// The rows keep their JSON as it was stored, so that nothing is lost to a decoder.
type (
	// A Task is one without its content. Times are Unix milliseconds.
	Task struct {
		ID, State, Status, Checkpoint string
		Created, Updated              int64
		Untranscribed                 bool
	}
	// A Piece is a row of a task's content.
	Piece struct {
		Task string
		Kind staged.Kind
		JSON []byte
	}
	// A Receipt says which task has taken a message.
	Receipt struct{ Task, MessageID, Digest string }
	// A PushConfig is behind once it has lost a notification.
	PushConfig struct {
		Task, ID, JSON string
		Behind         bool
	}
	// A Notification has yet to be delivered.
	Notification struct {
		Task, Config, ID string
		Kind             taskstore.Kind
		Created          int64
		Body             []byte
	}
	// A Transcript is one without its entries.
	Transcript struct {
		LastSeq, Version, Bytes, Dropped int64
		Cost                             string
	}
	// An Entry is one of a transcript's.
	Entry struct {
		Seq, Version     int64
		Open             bool
		Kind, Task, JSON string
	}
)
