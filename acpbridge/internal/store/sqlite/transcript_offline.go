package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// firstWithTranscripts is the schema version that brought them.
const firstWithTranscripts = 5

// TranscriptReader is for another process than the bridge. It takes no lock and changes nothing, so it reads each schema as it is.
type TranscriptReader struct {
	store   *Store // with no writer
	version int
}

// OpenTranscripts returns nil for a folder that has no database yet.
func OpenTranscripts(ctx context.Context, dir string) (*TranscriptReader, error) {
	if !Exists(dir) {
		return nil, nil
	}
	path := filepath.Join(dir, databaseName)
	reader, err := openReader(path)
	if err != nil {
		return nil, err
	}
	version, err := readVersion(ctx, reader, path)
	if err != nil || version == 0 {
		return nil, errors.Join(err, reader.close())
	}
	return &TranscriptReader{&Store{reader: reader}, version}, nil
}

// Close ends the reading.
func (r *TranscriptReader) Close() error { return r.store.reader.close() }

// Find returns the conversations that have id as their own or as a task's. With start, it need only be the start of their own.
func (r *TranscriptReader) Find(ctx context.Context, id string, start bool) (keys []domain.Key, err error) {
	last := id
	if start {
		last += "\xff" // which sorts after all text
	}
	err = r.store.reader.each(ctx, `SELECT owner, context_id FROM task_counts WHERE context_id BETWEEN ?1 AND ?2 AND context_id <> '' AND n > 0
		UNION SELECT owner, context_id FROM conversations WHERE context_id BETWEEN ?1 AND ?2
		UNION SELECT owner, context_id FROM tasks WHERE id = ?1`, []any{id, last}, func(rows *sql.Rows) error {
		var key domain.Key
		err := rows.Scan(&key.Owner, &key.ContextID)
		keys = append(keys, key)
		return err
	})
	return keys, err
}

// Transcript is [Store.Transcript], and gives the cost of a conversation that has no transcript yet too.
func (r *TranscriptReader) Transcript(ctx context.Context, key domain.Key, query domain.TranscriptQuery) (t domain.Transcript, found bool, err error) {
	if r.version >= firstWithTranscripts {
		if t, found, err = r.store.Transcript(ctx, key, query); found || err != nil {
			return t, found, err
		}
	}
	err = r.store.reader.each(ctx, "SELECT budget FROM conversations WHERE owner = ? AND context_id = ?", []any{key.Owner, key.ContextID},
		func(rows *sql.Rows) error { return rows.Scan(asJSON{&t.Cost}) })
	return t, false, err
}

// Untranscribed is [Store.Untranscribed].
func (r *TranscriptReader) Untranscribed(ctx context.Context, key domain.Key) ([]a2a.TaskID, error) {
	if r.version < firstWithTranscripts {
		return r.store.taskIDs(ctx, "tasks WHERE", key)
	}
	return r.store.Untranscribed(ctx, key)
}

// Get is [Store.Get].
func (r *TranscriptReader) Get(ctx context.Context, owner string, id a2a.TaskID, view taskstore.View) (*a2a.Task, error) {
	return r.store.Get(ctx, owner, id, view)
}
