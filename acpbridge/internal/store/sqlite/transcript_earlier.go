package sqlite

import (
	"context"
	"database/sql"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Untranscribed returns a conversation's tasks from before transcripts that have no entries yet, the oldest first.
func (s *Store) Untranscribed(ctx context.Context, key domain.Key) ([]a2a.TaskID, error) {
	return s.taskIDs(ctx, "tasks INDEXED BY untranscribed_tasks WHERE untranscribed AND", key)
}

func (s *Store) taskIDs(ctx context.Context, fromWhere string, key domain.Key) (ids []a2a.TaskID, err error) {
	err = s.reader.each(ctx, "SELECT id FROM "+fromWhere+" owner = ? AND context_id = ? ORDER BY seq",
		[]any{key.Owner, key.ContextID}, func(rows *sql.Rows) error {
			ids = append(ids, "")
			return rows.Scan(&ids[len(ids)-1])
		})
	return ids, err
}

// Transcribe puts the entries of such a task before all others, unless it has them by now.
func (s *Store) Transcribe(_ context.Context, key domain.Key, id a2a.TaskID, entries []domain.Entry) error {
	return s.writer.do(&op{run: func(tx *pool) error {
		result, err := tx.exec("UPDATE tasks SET untranscribed = 0 WHERE id = ? AND untranscribed", string(id))
		if err != nil {
			return err
		}
		if n, err := result.RowsAffected(); n == 0 {
			return err
		}
		return changeTranscript(tx, key, func(t *header) error {
			var first int64
			err := tx.one(context.Background(), "SELECT min(0, coalesce(min(seq), 0)) FROM entries WHERE transcript = ?", []any{t.id}, &first)
			for i := 0; i < len(entries) && err == nil; i++ {
				err = t.insert(tx, first-int64(len(entries)-i), entries[i])
			}
			return err
		})
	}})
}
