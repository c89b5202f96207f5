package sqlite

import (
	"context"
	"database/sql"
	"math"
	"os"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	// lastActive is when anything last happened in conversation c.
	lastActive = `max(c.last_used, coalesce((SELECT max(t.updated) FROM tasks t WHERE t.owner = c.owner AND t.context_id = c.context_id), 0))`

	// goesWithWork matches a transcript r whose work w is its conversation or, if it has none, its last task.
	goesWithWork = `(w.task IS NULL OR NOT EXISTS (SELECT 1 FROM conversations WHERE owner = r.owner AND context_id = r.context_id)
		AND w.task = (SELECT seq FROM tasks WHERE owner = r.owner AND context_id = r.context_id ORDER BY updated DESC, id DESC LIMIT 1))`

	// recordBytes is roughly what a task or a conversation takes beside its content, in keys and indexes.
	recordBytes = 600
)

// Unmeasured returns the conversations that are at work, or have been active since their workspaces were measured.
func (s *Store) Unmeasured(ctx context.Context) ([]domain.Conversation, error) {
	if err := s.Checked(ctx); err != nil {
		return nil, err
	}
	s.writer.flush()
	return conversations(ctx, s.reader, lastActive+` >= c.measured
		OR EXISTS (SELECT 1 `+fromOpenTasks+` AND t.state IN ('TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING'))`)
}

// SaveWorkspaceSize records what a measurement found that began at that time. It does not count as a use.
func (s *Store) SaveWorkspaceSize(_ context.Context, key domain.Key, bytes int64, began time.Time) error {
	_, err := s.free(nil, "UPDATE conversations SET workspace_bytes = ?, measured = ? WHERE owner = ? AND context_id = ?",
		bytes, began.UnixMilli(), key.Owner, key.ContextID)
	return err
}

// Storage adds up the database and the workspaces' recorded sizes.
func (s *Store) Storage(ctx context.Context) (domain.Storage, error) {
	s.writer.flush()
	var storage domain.Storage
	var latest sql.NullInt64
	err := s.reader.one(ctx, `SELECT (page_count - freelist_count) * page_size + (SELECT coalesce(sum(workspace_bytes), 0) FROM conversations),
			freelist_count * page_size,
			(SELECT max((SELECT max(t.updated) FROM tasks t WHERE t.owner = c.owner AND t.state = c.state))
				FROM task_counts c WHERE c.context_id = '' AND c.state IN `+finalStates+`)
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`, nil, &storage.Bytes, &storage.Slack, &latest)
	if latest.Valid {
		storage.LatestEnding = time.UnixMilli(latest.Int64).UTC()
	}
	if wal, err := os.Stat(s.path + "-wal"); err == nil {
		storage.Slack += wal.Size()
	}
	return storage, err
}

// OldestWork returns what could be removed, the least recently used first, until that adds up to bytes.
func (s *Store) OldestWork(ctx context.Context, bytes int64) ([]domain.FinishedWork, error) {
	s.writer.flush()
	var oldest []domain.FinishedWork
	// The LIMIT keeps the sort in the inner query, so that only the tasks which are read are added up.
	err := s.reader.each(ctx, `SELECT w.used, w.used <= (SELECT last_used FROM inherited),
			w.bytes + (SELECT coalesce(sum(octet_length(body)), 0) FROM pieces WHERE task = w.task)
				+ coalesce((SELECT bytes FROM task_summaries WHERE task = w.task), 0)
				+ coalesce((SELECT bytes FROM transcripts r WHERE r.owner = w.owner AND r.context_id = w.context_id AND `+goesWithWork+`), 0)
		FROM (
			SELECT t.owner, t.context_id, t.updated AS used, t.seq AS task, octet_length(t.status) + 3 * octet_length(t.context_id) AS bytes `+fromOldTasks+`
			UNION ALL
			SELECT c.owner, c.context_id, `+lastActive+`, NULL, c.workspace_bytes FROM conversations c WHERE `+expired+`
			ORDER BY 3 LIMIT -1
		) w`, []any{int64(math.MaxInt64)}, func(rows *sql.Rows) error {
		var work domain.FinishedWork
		var used int64
		if err := rows.Scan(&used, &work.Inherited, &work.Bytes); err != nil {
			return err
		}
		work.LastUsed, work.Bytes = time.UnixMilli(used).UTC(), work.Bytes+recordBytes
		oldest = append(oldest, work)
		if bytes -= work.Bytes; bytes <= 0 {
			return errEnough
		}
		return nil
	})
	return oldest, err
}

// Compact gives the database's slack back to the disk.
func (s *Store) Compact(ctx context.Context) error {
	if err := s.shrink(ctx); err != nil {
		return err
	}
	return s.writer.emptyWAL()
}
