package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/listed"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	// A batch ends at this many tasks or bytes of tokens, so that its transaction never holds up a turn for long.
	listBatchTasks = 50
	listBatchBytes = 128 << 10
	// listBatches are done in one call of UpdateList, for which a person may be waiting.
	listBatches = 10
	// listedBytes is roughly what a task takes in the list beside its words.
	listedBytes = 700

	busyStates = `('TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING')`
)

// unlistedTask is a task on its way into the list and the search.
type unlistedTask struct {
	seq     int64
	id      string
	key     domain.Key
	state   string
	updated int64

	listed.Task
	tokens string
}

// UpdateList takes changed tasks into the list and the search, the newest first, and returns how many are left.
func (s *Store) UpdateList(ctx context.Context, mask func(string) string) (left int, err error) {
	s.writer.flush()
	for range listBatches {
		if more, err := s.listBatch(ctx, mask, "true"); err != nil || !more {
			return 0, err
		}
	}
	err = s.reader.one(ctx, "SELECT count(*) FROM unlisted", nil, &left)
	return left, err
}

// listBatch takes in a batch of the changed tasks that match, and reports whether there are more.
func (s *Store) listBatch(ctx context.Context, mask func(string) string, where string, args ...any) (more bool, err error) {
	s.listing.Lock()
	defer s.listing.Unlock()
	var tasks []*unlistedTask
	var reading *unlistedTask
	var pieces listed.Reader
	size := 0
	finish := func() {
		if reading != nil {
			reading.Task = pieces.Task(mask)
			pieces = listed.Reader{}
			reading.tokens = indexed(reading.Words)
			tasks, size, reading = append(tasks, reading), size+len(reading.tokens), nil
		}
	}
	err = s.reader.each(ctx, unlistedQuery(where), args, func(rows *sql.Rows) error {
		var t unlistedTask
		var status, piece sql.RawBytes
		if err := rows.Scan(&t.seq, &t.id, &t.key.Owner, &t.key.ContextID, &t.state, &t.updated, &status, &piece); err != nil {
			return err
		}
		if reading == nil || reading.seq != t.seq {
			finish()
			if more = len(tasks) == listBatchTasks || size >= listBatchBytes; more {
				return errEnough
			}
			reading = &t
			pieces.Read(status)
		}
		pieces.Read(piece)
		return nil
	})
	if finish(); err != nil || len(tasks) == 0 {
		return false, err
	}
	return more, s.writer.do(&op{run: func(tx *pool) error { return writeListed(tx, tasks, mask) }})
}

func unlistedQuery(where string) string {
	return `SELECT t.seq, t.id, t.owner, t.context_id, t.state, t.updated,
			iif(t.state IN ` + busyStates + `, NULL, t.status -> 'message'), CAST(p.body AS BLOB)
		FROM unlisted u CROSS JOIN tasks t ON t.seq = u.task LEFT JOIN pieces p ON p.task = t.seq
		WHERE ` + where + ` ORDER BY u.task DESC, p.seq`
}

// document is a row of the search table.
type document struct{ words, ids string }

func writeListed(tx *pool, tasks []*unlistedTask, mask func(string) string) error {
	byConversation, documents := map[domain.Key][]*unlistedTask{}, map[int64]document{}
	for _, t := range slices.Backward(tasks) {
		if exists, err := t.takeOff(tx); err != nil {
			return err
		} else if exists {
			byConversation[t.key] = append(byConversation[t.key], t)
		}
	}
	for key, tasks := range byConversation {
		if err := writeSummary(tx, key, tasks, mask, documents); err != nil {
			return err
		}
	}
	// FTS5 begins a new segment whenever a rowid is lower than the one before.
	for _, rowid := range slices.Sorted(maps.Keys(documents)) {
		if _, err := tx.exec("REPLACE INTO search (rowid, words, ids) VALUES (?, ?, ?)", rowid, documents[rowid].words, documents[rowid].ids); err != nil {
			return err
		}
	}
	return nil
}

// takeOff takes a task out of the unlisted, unless it has moved on since it was read. It reports false for one that was pruned meanwhile.
func (t *unlistedTask) takeOff(tx *pool) (exists bool, err error) {
	var unchanged bool
	err = tx.one(context.Background(), "SELECT state = ? AND (updated = ? OR state IN "+busyStates+") FROM tasks WHERE seq = ? AND id = ?",
		[]any{t.state, t.updated, t.seq, t.id}, &unchanged)
	if errors.Is(err, taskstore.ErrNotFound) {
		return false, nil
	}
	if err == nil && unchanged {
		_, err = tx.exec("DELETE FROM unlisted WHERE task = ?", t.seq)
	}
	return true, err
}

// writeSummary stores some tasks of one conversation, sums that up anew, and adds to documents what the search is to get.
func writeSummary(tx *pool, key domain.Key, tasks []*unlistedTask, mask func(string) string, documents map[int64]document) error {
	var id int64
	var isNew bool
	var repo, repoBefore string
	if err := tx.one(context.Background(), "INSERT INTO summaries (owner, context_id) VALUES (?, ?) ON CONFLICT DO UPDATE SET tasks = tasks RETURNING id, tasks = 0, repo",
		[]any{key.Owner, key.ContextID}, &id, &isNew, &repoBefore); err != nil {
		return err
	}
	for _, t := range tasks {
		documents[id<<32+t.seq] = document{t.tokens, indexed(listed.Words(t.id))}
		if _, err := tx.exec("REPLACE INTO task_summaries VALUES (?, ?, ?, ?, ?, ?)", t.seq, id, t.Title, t.Question, t.Changes, listedBytes+len(t.Title)+len(t.tokens)); err != nil {
			return err
		}
	}
	if err := tx.one(context.Background(), sumUp, []any{id}, &repo); err != nil || !isNew && repo == repoBefore {
		return err
	}
	words, ids := listed.Names(repo, key.ContextID, mask)
	documents[id<<32] = document{indexed(words), indexed(ids)}
	return nil
}

// progress is the [domain.Progress] of task t.
const progress = `CASE t.state WHEN 'TASK_STATE_INPUT_REQUIRED' THEN 'question' WHEN 'TASK_STATE_AUTH_REQUIRED' THEN 'question'
	WHEN 'TASK_STATE_WORKING' THEN 'running' WHEN 'TASK_STATE_COMPLETED' THEN 'completed' WHEN 'TASK_STATE_FAILED' THEN 'failed'
	WHEN 'TASK_STATE_REJECTED' THEN 'rejected' WHEN 'TASK_STATE_CANCELED' THEN 'canceled' ELSE 'queued' END`

// sumUp makes a summary anew, at a cost that does not grow with its conversation. The state is that of the open
// task that most needs a person. With none, the task that came last and the one that ended last may be two, and
// then a success gives way.
const sumUp = `UPDATE summaries AS s SET
	(task, state) = (SELECT t.seq, ` + progress + ` FROM tasks t WHERE t.seq IN (
			(SELECT o.seq FROM task_counts c CROSS JOIN tasks o INDEXED BY tasks_by_state ON o.owner = c.owner AND o.state = c.state
				WHERE c.context_id = s.context_id AND c.owner = s.owner AND c.n > 0 AND c.state NOT IN ` + finalStates + ` AND o.context_id = s.context_id
				ORDER BY o.state = 'TASK_STATE_SUBMITTED', o.state = 'TASK_STATE_WORKING', o.seq LIMIT 1),
			(SELECT max(task) FROM task_summaries WHERE summary = s.id),
			(SELECT seq FROM tasks WHERE owner = s.owner AND context_id = s.context_id ORDER BY updated DESC, id DESC LIMIT 1))
		ORDER BY t.state IN ` + finalStates + `, t.state = 'TASK_STATE_SUBMITTED', t.state = 'TASK_STATE_WORKING', t.state = 'TASK_STATE_COMPLETED',
			iif(t.state IN ` + finalStates + `, -t.updated, t.seq), t.seq DESC LIMIT 1),
	(tasks, unsuccessful) = (SELECT total(n), total(n * (state IN ('TASK_STATE_FAILED', 'TASK_STATE_REJECTED')))
		FROM task_counts WHERE context_id = s.context_id AND owner = s.owner),
	repo = coalesce((SELECT coalesce(spec ->> '$.source.url', spec ->> '$.source.path') FROM conversations WHERE owner = s.owner AND context_id = s.context_id), s.repo),
	question = coalesce((SELECT question FROM task_summaries WHERE summary = s.id AND title <> '' ORDER BY task LIMIT 1), ''),
	created = (SELECT min(coalesce(nullif(t.created, 0), t.updated), coalesce(c.created, t.updated))
		FROM tasks t LEFT JOIN conversations c USING (owner, context_id) WHERE t.seq = (SELECT min(task) FROM task_summaries WHERE summary = s.id)),
	last_used = (SELECT max(updated) FROM tasks WHERE owner = s.owner AND context_id = s.context_id)
	WHERE s.id = ? RETURNING repo`
