package transcript

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Source is a store as far as it is read.
type Source interface {
	Transcript(context.Context, domain.Key, domain.TranscriptQuery) (_ domain.Transcript, found bool, _ error)
	// Untranscribed lists the tasks from before transcripts that have no entries, the oldest first.
	Untranscribed(context.Context, domain.Key) ([]a2a.TaskID, error)
	Get(ctx context.Context, owner string, id a2a.TaskID, view taskstore.View) (*a2a.Task, error)
}

// Transcript returns the entries that a query chooses, and whether the conversation has a transcript.
func (r *Recorder) Transcript(ctx context.Context, key domain.Key, query domain.TranscriptQuery) (domain.Transcript, bool, error) {
	if err := r.transcribe(ctx, key); err != nil {
		return domain.Transcript{}, false, err
	}
	return r.store.Transcript(ctx, key, query)
}

// transcribe gives entries to the conversation's tasks from before transcripts. A migration could not: it knows no secrets.
func (r *Recorder) transcribe(ctx context.Context, key domain.Key) error {
	ids, err := r.store.Untranscribed(ctx, key)
	if err != nil {
		return err
	}
	for _, id := range slices.Backward(ids) {
		entries, err := entriesOf(ctx, r.store, r.secrets, key, id)
		if err == nil {
			err = r.store.Transcribe(ctx, key, id, entries)
		}
		if err != nil {
			return fmt.Errorf("make a transcript of task %s: %w", id, err)
		}
	}
	return nil
}

// Walk calls visit for each entry of a conversation, in order. It changes nothing, and holds one page or task at a time.
// It asks for the secrets only if the conversation has tasks from before transcripts.
func Walk(ctx context.Context, source Source, secrets func() telemetry.Secrets, key domain.Key, visit func(domain.Entry) error) error {
	ids, err := source.Untranscribed(ctx, key)
	if err != nil {
		return err
	}
	secrets = sync.OnceValue(secrets)
	visited := map[string]bool{} // the bridge may transcribe them meanwhile
	for _, id := range ids {
		entries, err := entriesOf(ctx, source, secrets(), key, id)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = visit(entries[i])
		}
		if visited[string(id)] = true; err != nil {
			return err
		}
	}
	for query := (domain.TranscriptQuery{First: true, Limit: 5000}); ; {
		page, _, err := source.Transcript(ctx, key, query)
		for _, entry := range page.Entries {
			if query.First, query.After = false, entry.Seq; err == nil && (entry.Seq > 0 || !visited[entry.TaskID]) {
				err = visit(entry)
			}
		}
		if err != nil || page.Later == 0 {
			return err
		}
	}
}

func entriesOf(ctx context.Context, source Source, secrets telemetry.Secrets, key domain.Key, id a2a.TaskID) ([]domain.Entry, error) {
	task, err := source.Get(ctx, key.Owner, id, taskstore.View{})
	if errors.Is(err, taskstore.ErrNotFound) { // pruned meanwhile
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return retell(task, secrets), nil
}
