package transcript

import (
	"context"
	"errors"
	"maps"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// SharedStore is a store of several replicas. It takes a conversation's writes only from the one that holds it.
type SharedStore interface {
	Store
	OpenEntriesIn(context.Context, domain.Key) ([]domain.Entry, error)
}

// Share is [Recorder.Open] for a replica.
func (r *Recorder) Share(store SharedStore) { r.store, r.shared = store, store }

// TakeUp does for a conversation that this replica has come to hold what [Recorder.Open] does for all, before its tasks go on.
func (r *Recorder) TakeUp(ctx context.Context, key domain.Key) error {
	r.LetGo(key) // an event may have come late
	open, err := r.shared.OpenEntriesIn(ctx, key)
	r.interrupt(key, open)
	return errors.Join(err, r.transcribe(ctx, key))
}

// LetGo forgets a conversation of which nothing runs here any more. Writes that the store was asked for still take place.
func (r *Recorder) LetGo(key domain.Key) {
	var drafts []*draft
	r.locked(func() {
		maps.DeleteFunc(r.tasks, func(_ string, d *draft) bool {
			if d.key == key {
				drafts = append(drafts, d)
			}
			return d.key == key
		})
		if d := r.idle[key]; d != nil {
			drafts = append(drafts, d)
			delete(r.idle, key)
		}
	})
	for _, d := range drafts {
		d.drop()
	}
}

// drop keeps a draft from asking for further writes, which could come under a later lease.
func (d *draft) drop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dropped = true
}
