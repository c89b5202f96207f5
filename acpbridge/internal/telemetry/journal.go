// Package telemetry writes the bridge's log records, each with the ids of the
// conversation, task and session that it belongs to.
package telemetry

import (
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/shared/jsonlog"
	"github.com/ambassy/ambassy/shared/safetext"
)

// maxIDBytes keeps a caller's or an agent's choice of id from filling the log.
const maxIDBytes = 256

// IDs says whom a record is about. Those that are empty are left out.
type IDs struct {
	Caller, ContextID, TaskID, SessionID string
}

// Journal is the two channels of the log, and the ids that go on each record. It
// is safe for concurrent use.
type Journal struct {
	calls, work zerolog.Logger
	masker      *safetext.Masker
	ids         atomic.Pointer[IDs]
}

// NewJournal returns a journal with no ids. A nil log discards its records.
func NewJournal(log *jsonlog.Log, masker *safetext.Masker) *Journal {
	return (&Journal{calls: log.Channel("calls"), work: log.Channel("work"), masker: masker}).For(IDs{})
}

// For returns a journal on the same log with other ids.
func (j *Journal) For(ids IDs) *Journal {
	other := &Journal{calls: j.calls, work: j.work, masker: j.masker}
	other.Set(ids)
	return other
}

// IDs returns the current ids.
func (j *Journal) IDs() IDs { return *j.ids.Load() }

// Set changes the ids, for an adapter that passes from one task to the next.
func (j *Journal) Set(ids IDs) { j.ids.Store(&ids) }

// Call starts a record about a task's or an adapter's life.
func (j *Journal) Call() *zerolog.Event { return j.stamp(j.calls.Info) }

// Trouble is Call for something that went wrong.
func (j *Journal) Trouble() *zerolog.Event { return j.stamp(j.calls.Warn) }

// Work starts a record about what the agent did.
func (j *Journal) Work() *zerolog.Event { return j.stamp(j.work.Info) }

// Mask hides the secrets in text.
func (j *Journal) Mask(text string) string { return j.masker.Mask(text) }

// Quote makes an agent's text fit for a record or a message: masked, and of bounded length.
func (j *Journal) Quote(text string) string {
	const limit = 2000
	// The first cut only bounds the cost of masking. It lies far enough out that
	// a secret which it halves is removed by the second.
	return safetext.Shorten(j.Mask(safetext.Head(text, 16*limit)), limit)
}

func (j *Journal) stamp(begin func() *zerolog.Event) *zerolog.Event {
	event, ids := begin(), j.ids.Load()
	for _, field := range [...][2]string{{"caller", ids.Caller}, {"contextId", ids.ContextID}, {"taskId", ids.TaskID}, {"sessionId", ids.SessionID}} {
		if field[1] != "" {
			event = event.Str(field[0], safetext.Shorten(field[1], maxIDBytes))
		}
	}
	return event
}
