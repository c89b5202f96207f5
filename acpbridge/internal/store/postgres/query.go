package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/store/staged"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// maxPageBytes of content end a page early: a single task can hold a hundred megabytes.
const maxPageBytes = 4 << 20

// Get implements [taskstore.Store].
func (s *Store) Get(ctx context.Context, owner string, id a2a.TaskID, view taskstore.View) (*a2a.Task, error) {
	task, _, err := s.Snapshot(ctx, owner, id, view)
	return task, err
}

// Snapshot implements [taskstore.Shared].
func (s *Store) Snapshot(ctx context.Context, owner string, id a2a.TaskID, view taskstore.View) (*a2a.Task, taskstore.Position, error) {
	if err := s.awaitWrites(ctx, id); err != nil {
		return nil, 0, err
	}
	found, _, err := s.load(ctx, "caller = @caller AND id = @id", pgx.NamedArgs{"caller": s.caller(owner), "id": idArg(id)}, view, 1)
	if err != nil {
		return nil, 0, err
	} else if len(found) == 0 {
		return nil, 0, taskstore.ErrNotFound
	}
	return &found[0].task, found[0].position, nil
}

// List implements [taskstore.Store]. The total is read just before the page.
func (s *Store) List(ctx context.Context, owner string, query taskstore.Query) (page taskstore.Page, err error) {
	where := "caller = @caller"
	args := pgx.NamedArgs{
		"caller": s.caller(owner), "state": string(query.State), "conversation": s.key(owner, query.ContextID),
		"since": query.Since.Add(time.Millisecond - 1).UnixMilli(), "updated": query.After.UnixMilli, "id": idArg(query.After.ID),
	}
	if query.ContextID != "" {
		where = "conversation = @conversation"
	}
	if query.State != "" {
		where += " AND state = @state"
	}
	if !query.Since.IsZero() {
		where += " AND updated >= @since"
	}
	if err := s.db.flush(ctx); err != nil {
		return page, err
	}
	if err := s.db.one(ctx, "SELECT count(*) FROM tasks WHERE "+where, []any{args}, &page.Total); err != nil {
		return page, err
	}
	if !query.After.IsZero() {
		where += " AND (updated, id) < (@updated, @id)"
	}
	found, more, err := s.load(ctx, where, args, query.View, query.Limit)
	for _, one := range found {
		page.Tasks = append(page.Tasks, &one.task)
		if more {
			page.Next = taskstore.Cursor{UnixMilli: staged.Updated(&one.task.Status), ID: one.task.ID}
		}
	}
	page.Total = max(page.Total, len(found))
	return page, err
}

type loaded struct {
	task     a2a.Task
	position taskstore.Position
	bytes    int
	content  staged.Change
}

// load reads up to limit tasks with their pieces, as far as the server has room for them. It sees
// one moment, so it never shows a final state without the artifacts before it.
func (s *Store) load(ctx context.Context, where string, args pgx.NamedArgs, view taskstore.View, limit int) (found []*loaded, more bool, err error) {
	opening, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	moment, err := s.db.pool.BeginTx(opening, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly})
	if err != nil {
		return nil, false, explain(ctx, err)
	}
	reading, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	defer moment.Rollback(reading) //nolint:errcheck // it has changed nothing

	args["kinds"], args["limit"] = int(staged.KindsOf(view)), limit+1
	rows, _ := moment.Query(reading, `SELECT id, context_id, status, position,
			octet_length(status) + (SELECT coalesce(sum(octet_length(body)), 0) FROM pieces WHERE task = t.id AND kind & @kinds <> 0)
		FROM tasks t WHERE `+where+` ORDER BY updated DESC, id DESC LIMIT @limit`, args)
	found, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (*loaded, error) {
		one := &loaded{}
		return one, row.Scan(&one.task.ID, asText{&one.task.ContextID}, asJSON{&one.task.Status}, &one.position, &one.bytes)
	})
	if err != nil {
		return nil, false, explain(ctx, err)
	}
	size := 0
	for i, one := range found {
		if more = i == limit || i > 0 && (size >= maxPageBytes || one.bytes > maxPageBytes); more {
			found = slices.Clip(found[:i])
			break
		}
		size += one.bytes
	}
	if err := taskstore.Reserve(ctx, size); err != nil {
		return nil, false, err
	}
	if err := readPieces(reading, moment, found, view); err != nil {
		return nil, false, explain(ctx, err)
	}
	return found, more, nil
}

func readPieces(ctx context.Context, moment pgx.Tx, tasks []*loaded, view taskstore.View) error {
	var ids []string
	for _, one := range tasks {
		ids = append(ids, string(one.task.ID))
	}
	rows, _ := moment.Query(ctx, "SELECT array_position($1, task), kind, body FROM pieces WHERE task = ANY ($1) AND kind & $2 <> 0 ORDER BY task, seq", ids, int(staged.KindsOf(view)))
	var place int
	var kind staged.Kind
	var body []byte
	_, err := pgx.ForEachRow(rows, []any{&place, &kind, &body}, func() error {
		if _, err := tasks[place-1].content.Read(kind, body); err != nil {
			return fmt.Errorf("decode task %s: %s", ids[place-1], err.Error()) // not wrapped: a cut text is no cut connection
		}
		return nil
	})
	for _, one := range tasks {
		one.content.Fill(&one.task, view)
	}
	return err
}

// EndedWithout reports whether a task has ended and lacks an artifact that was sent to it whole.
func (s *Store) EndedWithout(ctx context.Context, id a2a.TaskID, artifact a2a.ArtifactID) (lacks bool, err error) {
	err = s.db.whileHeld(ctx, func() error {
		return s.db.one(ctx, `SELECT EXISTS (SELECT 1 FROM tasks t WHERE id = $1 AND finished AND state <> 'TASK_STATE_COMPLETED'
			AND NOT EXISTS (SELECT 1 FROM pieces WHERE task = t.id AND kind = $2 AND artifact = $3))`, []any{string(id), int(staged.Artifact), []byte(artifact)}, &lacks)
	})
	return lacks, err
}

// Unfinished implements [taskstore.Store].
func (s *Store) Unfinished(ctx context.Context) ([]taskstore.Summary, error) {
	return s.unfinished(ctx, "agent = $1", s.agent)
}

// UnfinishedIn implements [taskstore.Shared].
func (s *Store) UnfinishedIn(ctx context.Context, owner, contextID string) ([]taskstore.Summary, error) {
	return s.unfinished(ctx, "conversation = $1", s.key(owner, contextID))
}

func (s *Store) unfinished(ctx context.Context, where string, arg any) ([]taskstore.Summary, error) {
	if err := s.db.flush(ctx); err != nil {
		return nil, err
	}
	return collect(ctx, s.db, "SELECT owner, id, context_id, status FROM tasks WHERE NOT finished AND "+where, []any{arg},
		func(row pgx.CollectableRow, t *taskstore.Summary) error {
			return row.Scan(asText{&t.Owner}, &t.ID, asText{&t.ContextID}, asJSON{&t.Status})
		})
}

// Receipts implements [taskstore.Reliable]. Only messages of an earlier version share an id, and the latest hundred must do.
func (s *Store) Receipts(ctx context.Context, owner, messageID string) ([]taskstore.Receipt, error) {
	receipts, err := collect(ctx, s.db, "SELECT task, digest FROM receipts WHERE message = $1 ORDER BY seq DESC LIMIT 100", []any{digest(s.agent, owner, messageID)},
		func(row pgx.CollectableRow, r *taskstore.Receipt) error {
			r.MessageID = messageID
			return row.Scan(&r.TaskID, &r.Digest)
		})
	slices.Reverse(receipts)
	return receipts, err
}
