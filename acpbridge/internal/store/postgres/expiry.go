package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// pruneBatch tasks go in one transaction.
const pruneBatch = 100

// In both of these, $1 is the agent and $2 the cutoff.
const (
	// expired matches a conversation c with no open task, in which nothing has happened since the cutoff.
	expired = `c.agent = $1 AND c.last_used < $2
		AND NOT EXISTS (SELECT 1 FROM tasks t WHERE t.conversation = c.conversation AND (NOT t.finished OR t.updated >= $2))`

	// oldTask matches a task t that finished before the cutoff, and has no push notification waiting.
	oldTask = `t.agent = $1 AND t.finished AND t.updated < $2
		AND NOT EXISTS (SELECT 1 FROM push_configs p JOIN notifications n ON n.config = p.seq WHERE p.task = t.id)`
)

// ExpiredConversations returns those with no open task in which nothing has happened since cutoff.
func (s *Store) ExpiredConversations(ctx context.Context, cutoff time.Time) ([]domain.Conversation, error) {
	if err := s.db.flush(ctx); err != nil {
		return nil, err
	}
	return s.conversations(ctx, expired, s.agent, cutoff.UnixMilli())
}

// DeleteExpiredConversation forgets a conversation if it is still expired, and reports whether it did.
// It needs the lease, and so comes before or after a message. The transcript and the save go too.
func (s *Store) DeleteExpiredConversation(_ context.Context, key domain.Key, cutoff time.Time) (deleted bool, err error) {
	held, err := s.db.leaseOf(s.key(key.Owner, key.ContextID))
	if err != nil {
		return false, err
	}
	err = held.writer.do(&op{lease: held, queue: func(t *tx) error {
		t.Queue("WITH gone AS (DELETE FROM conversations c WHERE "+expired+" AND c.conversation = $3 RETURNING 1) SELECT count(*) > 0 FROM gone", s.agent, cutoff.UnixMilli(), held.key).
			QueryRow(func(row pgx.Row) error { return row.Scan(&deleted) })
		return nil
	}})
	return deleted && err == nil, err
}

// CountOldTasks counts the tasks that finished before cutoff.
func (s *Store) CountOldTasks(ctx context.Context, cutoff time.Time) (n int, err error) {
	err = s.db.one(ctx, "SELECT count(*) FROM tasks t WHERE "+oldTask, []any{s.agent, cutoff.UnixMilli()}, &n)
	return n, err
}

// DeleteOldTasks deletes the tasks that finished before cutoff, and returns how many it deleted, even with
// an error. A finished task never changes, so that needs no lease.
func (s *Store) DeleteOldTasks(ctx context.Context, cutoff time.Time) (int, error) {
	return s.db.changeAll(ctx, "DELETE FROM tasks WHERE id = ANY (ARRAY(SELECT id FROM tasks t WHERE "+oldTask+" LIMIT $3 FOR UPDATE SKIP LOCKED))",
		pruneBatch, s.agent, cutoff.UnixMilli())
}
