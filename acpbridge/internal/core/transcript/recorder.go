// Package transcript keeps what was said and done in each conversation. Its
// [Recorder] folds the bridge's events into entries, masked and bounded, and has
// the store write them along with whatever it commits next.
package transcript

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	// idleMemory is how long a refusal between tasks stands for its repeats.
	idleMemory = 10 * time.Minute
	// cancelMemory is how long a cancelled task's ending can still get its actor, who is told of after it.
	cancelMemory = time.Minute
)

// Store keeps transcripts within [domain.MaxTranscriptBytes], and deletes each with its conversation.
type Store interface {
	Source
	// SaveTranscriptSoon does not wait. The write is durable no later than any that is asked for after it.
	SaveTranscriptSoon(domain.TranscriptWrite)
	// SaveTranscriptWithTask makes the write when the task is created, both or neither.
	SaveTranscriptWithTask(a2a.TaskID, domain.TranscriptWrite)
	// Transcribe puts the entries of an untranscribed task before all others, once.
	Transcribe(context.Context, domain.Key, a2a.TaskID, []domain.Entry) error
}

// OwnStore is a store that one bridge has to itself.
type OwnStore interface {
	Store
	OpenEntries(context.Context) (map[domain.Key][]domain.Entry, error)
	Unfinished(context.Context) ([]taskstore.Summary, error)
}

// Recorder keeps the transcripts of one agent. It is safe for concurrent use.
type Recorder struct {
	secrets telemetry.Secrets
	store   Store
	shared  SharedStore // the same, or nil for a lone bridge

	mu    sync.Mutex
	tasks map[string]*draft     // those that are open, by id
	idle  map[domain.Key]*draft // for what happens between tasks
	// canceled has the tasks that were cancelled within cancelMemory, by id.
	canceled map[string]*draft
}

// NewRecorder returns a recorder that keeps these secrets out.
func NewRecorder(secrets telemetry.Secrets) *Recorder {
	return &Recorder{secrets: secrets, tasks: map[string]*draft{}, idle: map[domain.Key]*draft{}, canceled: map[string]*draft{}}
}

// Open gives the recorder its store, before any task runs. The error is about what an earlier run has left: it records all the same.
func (r *Recorder) Open(ctx context.Context, store OwnStore) error {
	r.store = store
	open, err := store.OpenEntries(ctx)
	for key, entries := range open {
		r.interrupt(key, entries)
	}
	// A task from before transcripts gets its entries before it goes on, or it would get the rest twice.
	unfinished, listErr := store.Unfinished(ctx)
	for _, task := range unfinished {
		err = errors.Join(err, r.transcribe(ctx, domain.Key{Owner: task.Owner, ContextID: task.ContextID}))
	}
	return errors.Join(err, listErr)
}

// interrupt closes the entries that an earlier run has left open.
func (r *Recorder) interrupt(key domain.Key, open []domain.Entry) {
	r.newDraft(key, "").change(func(d *draft) {
		for _, entry := range open {
			d.interrupt(&item{Entry: entry})
		}
	})
}

// Record is the [telemetry.Subscriber].
func (r *Recorder) Record(ids telemetry.IDs, event telemetry.Event) {
	d := r.draftFor(ids, event)
	if d == nil {
		return
	}
	d.change(func(d *draft) { d.fold(event) })
	if outcome, _ := event.(telemetry.OutcomeChosen); outcome.State == domain.Canceled {
		r.locked(func() { r.canceled[d.task] = d })
		time.AfterFunc(cancelMemory, func() { r.locked(func() { delete(r.canceled, d.task) }) })
	}
}

// draftFor returns nil for an event that belongs in no transcript.
func (r *Recorder) draftFor(ids telemetry.IDs, event telemetry.Event) *draft {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d := r.tasks[ids.TaskID]; d != nil && d.key.Owner == ids.Caller {
		if _, ended := event.(telemetry.TaskEnded); ended {
			delete(r.tasks, ids.TaskID)
		}
		return d
	} else if ids.ContextID == "" {
		return nil
	}

	key := domain.Key{Owner: ids.Caller, ContextID: ids.ContextID}
	switch event := event.(type) {
	case telemetry.MessageTaken, telemetry.Resumed, telemetry.OutcomeChosen:
		d := r.newDraft(key, ids.TaskID)
		taken, _ := event.(telemetry.MessageTaken)
		d.uncreated, r.tasks[ids.TaskID] = taken.Kind == domain.EntryPrompt, d
		return d
	case telemetry.Acted:
		return r.canceled[ids.TaskID]
	case telemetry.Permission, telemetry.ModelRequested:
		if r.idle[key] == nil {
			r.idle[key] = r.newDraft(key, "")
			time.AfterFunc(idleMemory, func() { r.locked(func() { delete(r.idle, key) }) })
		}
		return r.idle[key]
	}
	return nil
}

func (r *Recorder) locked(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}
