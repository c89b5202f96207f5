package postgres

import (
	"context"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Sizes are those of the content. The tables' files would be no measure, since they do not shrink when rows go.

const (
	// taskBytes adds up a task t. The constant is roughly its keys and indexes.
	taskBytes = `1300 + octet_length(t.status) + octet_length(t.context_id) + (SELECT coalesce(sum(octet_length(body)), 0) FROM pieces WHERE task = t.id)
		+ coalesce((SELECT octet_length(words) + 2 * cardinality(trigrams) FROM task_summaries WHERE task = t.id), 0)`

	// conversationBytes adds up a conversation c, with its transcript and its save.
	conversationBytes = `600 + coalesce((SELECT bytes FROM transcripts WHERE conversation = c.conversation), 0)
		+ coalesce((SELECT bytes FROM saves WHERE conversation = c.conversation), 0)`

	// strayTranscriptBytes is the transcript of a context with no conversation, if the task t is its last.
	strayTranscriptBytes = `coalesce((SELECT bytes FROM transcripts r WHERE r.conversation = t.conversation
		AND NOT EXISTS (SELECT 1 FROM conversations WHERE conversation = t.conversation)
		AND NOT EXISTS (SELECT 1 FROM tasks WHERE conversation = t.conversation AND (updated, id) > (t.updated, t.id))), 0)`
)

// Storage adds up the agent's rows and saves. It records the size of each finished task, so that its content is gone through once.
func (s *Store) Storage(ctx context.Context) (storage domain.Storage, err error) {
	if err = s.db.flush(ctx); err == nil {
		_, err = s.db.changeAll(ctx, "UPDATE tasks t SET bytes = "+taskBytes+` WHERE id = ANY (ARRAY(SELECT id FROM tasks
			WHERE agent = $1 AND finished AND bytes IS NULL AND NOT EXISTS (SELECT 1 FROM unlisted WHERE conversation = tasks.conversation) LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED))`, 1000, s.agent)
	}
	if err != nil {
		return storage, err
	}
	bounded, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	var latest *int64
	err = s.db.pool.QueryRow(bounded, `SELECT (SELECT coalesce(sum(coalesce(t.bytes, `+taskBytes+`) + `+strayTranscriptBytes+`), 0) FROM tasks t WHERE agent = $1)
			+ (SELECT coalesce(sum(`+conversationBytes+`), 0) FROM conversations c WHERE agent = $1),
		(SELECT max(updated) FROM tasks WHERE agent = $1 AND finished)`, s.agent).Scan(&storage.Bytes, &latest)
	if latest != nil {
		storage.LatestEnding = time.UnixMilli(*latest).UTC()
	}
	return storage, explain(ctx, err)
}

// OldestWork returns what could be removed, the least recently used first, until that adds up to bytes.
// A task with no time of creation was copied in from an earlier version, which may have had no limit.
func (s *Store) OldestWork(ctx context.Context, bytes int64) ([]domain.FinishedWork, error) {
	bounded, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	rows, _ := s.db.pool.Query(bounded, `SELECT used, inherited, bytes FROM (
			SELECT *, sum(bytes) OVER (ORDER BY used ROWS UNBOUNDED PRECEDING) - bytes AS earlier FROM (
				SELECT t.updated AS used, t.created = 0 AS inherited, coalesce(t.bytes, `+taskBytes+`) + `+strayTranscriptBytes+` AS bytes FROM tasks t WHERE `+oldTask+`
				UNION ALL
				SELECT greatest(c.last_used, (SELECT max(updated) FROM tasks WHERE conversation = c.conversation)),
					(SELECT coalesce(max(created) = 0, false) FROM tasks WHERE conversation = c.conversation), `+conversationBytes+` FROM conversations c WHERE `+expired+`
			) work
		) summed WHERE earlier < $3::bigint ORDER BY earlier`, s.agent, int64(math.MaxInt64), bytes)
	oldest, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (work domain.FinishedWork, err error) {
		var used int64
		err = row.Scan(&used, &work.Inherited, &work.Bytes)
		work.LastUsed = time.UnixMilli(used).UTC()
		return work, err
	})
	return oldest, explain(ctx, err)
}

// Compact does nothing: PostgreSQL uses the room of deleted rows again by itself.
func (*Store) Compact(context.Context) error { return nil }
