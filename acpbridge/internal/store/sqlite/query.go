package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/store/staged"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const finalStates = `('TASK_STATE_COMPLETED', 'TASK_STATE_FAILED', 'TASK_STATE_CANCELED', 'TASK_STATE_REJECTED')`

// maxPageBytes of content end a page early: a single task can hold a hundred megabytes.
const maxPageBytes = 4 << 20

// Get implements [taskstore.Store].
func (s *Store) Get(ctx context.Context, owner string, id a2a.TaskID, view taskstore.View) (*a2a.Task, error) {
	s.awaitWrites(id)
	tasks, _, err := s.load(ctx, "tasks t", "t.id = ? AND t.owner = ?", []any{string(id), owner}, view, 1)
	if err != nil {
		return nil, err
	}
	if len(tasks) == 0 {
		return nil, taskstore.ErrNotFound
	}
	return tasks[0], nil
}

// List implements [taskstore.Store]. The total is read just before the page, so a task that arrives in between
// can be on the page and not in the total.
func (s *Store) List(ctx context.Context, owner string, query taskstore.Query) (taskstore.Page, error) {
	s.writer.flush()
	from, where, args := selection(owner, query)

	var page taskstore.Page
	var err error
	if query.Since.IsZero() {
		err = s.reader.one(ctx, "SELECT coalesce(sum(n), 0) FROM task_counts WHERE context_id = ?1 AND owner = ?2 AND ?3 IN ('', state)",
			[]any{query.ContextID, owner, string(query.State)}, &page.Total)
	} else {
		err = s.reader.one(ctx, "SELECT count(*) FROM "+from+" WHERE "+where, args, &page.Total)
	}
	if err != nil {
		return taskstore.Page{}, err
	}

	if !query.After.IsZero() {
		where += " AND (t.updated, t.id) < (?, ?)"
		args = append(args, query.After.UnixMilli, string(query.After.ID))
	}
	tasks, more, err := s.load(ctx, from, where, args, query.View, query.Limit)
	if err != nil {
		return taskstore.Page{}, err
	}
	page.Tasks, page.Total = tasks, max(page.Total, len(tasks))
	if more {
		last := tasks[len(tasks)-1]
		page.Next = taskstore.Cursor{UnixMilli: staged.Updated(&last.Status), ID: last.ID}
	}
	return page, nil
}

// selection turns a query's filters into SQL. It names the index, so that the plan cannot drift to a scan.
func selection(owner string, query taskstore.Query) (from, where string, args []any) {
	index, where, args := "tasks_by_owner", "t.owner = ?", []any{owner}
	if query.State != "" {
		index, where, args = "tasks_by_state", where+" AND t.state = ?", append(args, string(query.State))
	}
	if query.ContextID != "" {
		// Few tasks are unfinished, so for those the state narrows the search better than the context does.
		if query.State == "" || query.State.Terminal() {
			index = "tasks_by_context"
		}
		where, args = where+" AND t.context_id = ?", append(args, query.ContextID)
	}
	if !query.Since.IsZero() {
		roundedUp := query.Since.Add(time.Millisecond - 1).UnixMilli()
		where, args = where+" AND t.updated >= ?", append(args, roundedUp)
	}
	return "tasks t INDEXED BY " + index, where, args
}

// load reads up to limit tasks with their pieces, as far as the server has room for them.
func (s *Store) load(ctx context.Context, from, where string, args []any, view taskstore.View, limit int) (tasks []*a2a.Task, more bool, err error) {
	// The driver copies a row before we see it. So a large piece is left out until there is room for it.
	tasks, more, err = s.loadPieces(ctx, from, where, args, view, limit, maxPageBytes)
	if errors.Is(err, errLargePiece) {
		return s.loadPieces(ctx, from, where, args, view, 1, math.MaxInt)
	}
	return tasks, more, err
}

var errLargePiece = errors.New("a piece was left out")

// loadPieces ends a page before a task that has a piece of over pieceBytes. Being one statement, it never
// shows a final state without the artifacts before it.
func (s *Store) loadPieces(ctx context.Context, from, where string, args []any, view taskstore.View, limit, pieceBytes int) (tasks []*a2a.Task, more bool, err error) {
	var contents []*staged.Change
	size := 0
	err = s.reader.each(ctx, loadQuery(from, where), slices.Concat([]any{pieceBytes, int(staged.KindsOf(view))}, args), func(rows *sql.Rows) error {
		var id, contextID, status, body sql.RawBytes
		var kind, length int
		if err := rows.Scan(&id, &contextID, &status, &kind, &length, &body); err != nil {
			return err
		}
		if len(tasks) == 0 || string(tasks[len(tasks)-1].ID) != string(id) {
			if more = len(tasks) == limit || size >= maxPageBytes; more {
				return errEnough
			}
			size += len(contextID) + len(status)
			task := &a2a.Task{ID: a2a.TaskID(id), ContextID: string(contextID)}
			if err := parts.Unmarshal(status, &task.Status); err != nil {
				return fmt.Errorf("decode the status of task %s: %w", id, err)
			}
			tasks, contents = append(tasks, task), append(contents, &staged.Change{})
		}
		if length > pieceBytes && len(tasks) > 1 {
			tasks, more = tasks[:len(tasks)-1], true
			return errEnough
		} else if err := taskstore.Reserve(ctx, size+length); err != nil {
			return err
		} else if length > pieceBytes {
			return errLargePiece
		}
		memory, err := contents[len(contents)-1].Read(staged.Kind(kind), body)
		if err != nil {
			return fmt.Errorf("decode task %s: %w", id, err)
		}
		size += max(length, memory)
		return nil
	})
	if err != nil {
		return nil, false, err
	}

	for i, task := range tasks {
		contents[i].Fill(task, view)
	}
	return tasks, more, nil
}

// loadQuery needs no LIMIT: the indexes give this order, so rows are made only as they are read.
func loadQuery(from, where string) string {
	return `SELECT t.id, t.context_id, t.status, coalesce(p.kind, 0),
			coalesce(octet_length(p.body), 0), CASE WHEN octet_length(p.body) <= ? THEN CAST(p.body AS BLOB) END
		FROM ` + from + ` LEFT JOIN pieces p ON p.task = t.seq AND p.kind & ?
		WHERE ` + where + ` ORDER BY t.updated DESC, t.id DESC, p.seq`
}

// EndedWithout reports whether a task has ended and lacks an artifact that was sent to it whole. A task completes
// only once all its output is stored, and one that has been pruned is missed by nobody.
func (s *Store) EndedWithout(ctx context.Context, id a2a.TaskID, artifact a2a.ArtifactID) (lacks bool, err error) {
	err = s.reader.one(ctx, `SELECT EXISTS (SELECT 1 FROM tasks t
		WHERE t.id = ? AND t.state IN ('TASK_STATE_FAILED', 'TASK_STATE_CANCELED', 'TASK_STATE_REJECTED')
		AND NOT EXISTS (SELECT 1 FROM pieces p WHERE p.task = t.seq AND p.kind = ? AND p.body ->> 'artifactId' = ?))`,
		[]any{string(id), int(staged.Artifact), string(artifact)}, &lacks)
	return lacks, err
}

// Unfinished implements [taskstore.Store].
func (s *Store) Unfinished(ctx context.Context) ([]taskstore.Summary, error) {
	s.writer.flush()
	var summaries []taskstore.Summary
	err := s.reader.each(ctx, `SELECT t.owner, t.id, t.context_id, t.status
		FROM task_counts c CROSS JOIN tasks t INDEXED BY tasks_by_state ON t.owner = c.owner AND t.state = c.state
		WHERE c.context_id = '' AND c.state NOT IN `+finalStates, nil, func(rows *sql.Rows) error {
		var summary taskstore.Summary
		if err := rows.Scan(&summary.Owner, &summary.ID, &summary.ContextID, asJSON{&summary.Status}); err != nil {
			return fmt.Errorf("decode task %s: %w", summary.ID, err)
		}
		summaries = append(summaries, summary)
		return nil
	})
	return summaries, err
}
