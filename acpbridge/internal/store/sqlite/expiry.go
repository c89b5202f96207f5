package sqlite

import (
	"context"
	"errors"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// pruneBatch tasks go in one transaction, so that a large prune never holds up a turn for long.
const pruneBatch = 100

const (
	// expired matches a conversation with no open task, in which nothing has happened since ?1.
	expired = `c.last_used < ?1 AND NOT EXISTS (SELECT 1 ` + fromOpenTasks + `)
		AND NOT EXISTS (SELECT 1 FROM tasks t WHERE t.owner = c.owner AND t.context_id = c.context_id AND t.updated >= ?1)`

	// fromOldTasks finds the tasks that finished before ?1, and have no push notification waiting.
	fromOldTasks = `FROM task_counts c CROSS JOIN tasks t INDEXED BY tasks_by_state ON t.owner = c.owner AND t.state = c.state
		WHERE c.context_id = '' AND c.state IN ` + finalStates + ` AND t.updated < ?1
		AND NOT EXISTS (SELECT 1 FROM push_configs p JOIN notifications n ON n.config = p.seq WHERE p.task = t.seq)`
)

func always() bool { return true }

// free runs a statement that makes room, and so may use the disk's reserve. It returns the number of rows changed.
func (s *Store) free(about *domain.Key, query string, args ...any) (int, error) {
	var n int64
	err := s.writer.do(&op{about: about, urgent: always, run: func(tx *pool) error {
		result, err := tx.exec(query, args...)
		if err == nil {
			n, err = result.RowsAffected()
		}
		return err
	}})
	return int(n), err
}

// ExpiredConversations returns those with no open task in which nothing has happened since cutoff.
func (s *Store) ExpiredConversations(ctx context.Context, cutoff time.Time) ([]domain.Conversation, error) {
	if err := s.Checked(ctx); err != nil {
		return nil, err
	}
	s.writer.flush()
	return conversations(ctx, s.reader, expired, cutoff.UnixMilli())
}

// DeleteExpiredConversation forgets a conversation if it is still expired, and reports whether it did.
func (s *Store) DeleteExpiredConversation(_ context.Context, key domain.Key, cutoff time.Time) (bool, error) {
	n, err := s.free(&key, "DELETE FROM conversations AS c WHERE c.owner = ?2 AND c.context_id = ?3 AND "+expired,
		cutoff.UnixMilli(), key.Owner, key.ContextID)
	return err == nil && n > 0, err
}

// CountOldTasks counts the tasks that finished before cutoff.
func (s *Store) CountOldTasks(ctx context.Context, cutoff time.Time) (n int, err error) {
	err = s.reader.one(ctx, "SELECT count(*) "+fromOldTasks, []any{cutoff.UnixMilli()}, &n)
	return n, err
}

// DeleteOldTasks deletes the tasks that finished before cutoff, gives their room back to the disk, and
// returns how many it deleted, even with an error.
func (s *Store) DeleteOldTasks(ctx context.Context, cutoff time.Time) (int, error) {
	if err := s.Checked(ctx); err != nil {
		return 0, err
	}
	for total := 0; ; {
		if ctx.Err() != nil {
			return total, context.Cause(ctx)
		}
		n, err := s.free(&domain.Key{}, "DELETE FROM tasks WHERE seq IN (SELECT t.seq "+fromOldTasks+" LIMIT ?2)", cutoff.UnixMilli(), pruneBatch)
		if err != nil {
			return total, err
		}
		if total += n; n < pruneBatch {
			return total, errors.Join(s.shrinkSearch(ctx), s.shrink(ctx))
		}
	}
}

// shrink cuts the free pages off the file, in steps small enough for the disk's reserve.
func (s *Store) shrink(ctx context.Context) error {
	for before := -1; ; {
		var free int
		if err := s.reader.one(ctx, "PRAGMA freelist_count", nil, &free); err != nil {
			return err
		}
		if free == 0 || free == before { // a file restored without auto_vacuum cannot shrink
			return nil
		}
		before = free
		if _, err := s.free(nil, "PRAGMA incremental_vacuum(256)"); err != nil {
			return err
		}
	}
}
