package postgres

import (
	"context"
	"errors"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/staged"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Store is one agent's part of the database.
type Store struct {
	db    *DB
	agent string

	withTask sync.Map // a2a.TaskID to domain.TranscriptWrite
}

var _ taskstore.Shared = (*Store)(nil)

// Store returns the part of an agent.
func (db *DB) Store(agent string) *Store { return &Store{db: db, agent: agent} }

func (s *Store) key(owner, contextID string) []byte { return digest(s.agent, owner, contextID) }

func (s *Store) caller(owner string) []byte { return digest(s.agent, owner) }

// openTask lets an update be accepted without asking the database.
type openTask struct {
	lease        *lease
	agent, owner string
	updates      staged.Queue[*op]
}

func (db *DB) forgetTasksOf(held *lease) {
	for id, task := range db.open.Range {
		if task.(*openTask).lease == held {
			db.open.Delete(id)
		}
	}
}

// idArg is a task's id as a caller has sent it. One that is no text, and so no task's, becomes NULL.
func idArg(id a2a.TaskID) *string {
	if !utf8.ValidString(string(id)) || strings.ContainsRune(string(id), 0) {
		return nil
	}
	return new(string(id))
}

// Create implements [taskstore.Store].
func (s *Store) Create(ctx context.Context, owner string, task *a2a.Task) error {
	return s.CreateWith(ctx, owner, task, taskstore.Opening{})
}

// CreateWith implements [taskstore.Reliable].
func (s *Store) CreateWith(_ context.Context, owner string, task *a2a.Task, with taskstore.Opening) error {
	held, err := s.db.leaseOf(s.key(owner, task.ContextID))
	if err != nil {
		return err
	}
	open, content := &openTask{lease: held, agent: s.agent, owner: owner}, staged.Opening(task, with)
	err = held.writer.do(s.withTranscript(task.ID, &op{lease: held, queue: func(t *tx) error {
		t.Queue("INSERT INTO tasks (id, conversation, caller, agent, owner, context_id, state, created, updated, status) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8, $9)",
			string(task.ID), held.key, s.caller(owner), s.agent, []byte(owner), []byte(task.ContextID),
			string(task.Status.State), staged.Updated(&task.Status), asJSON{task.Status})
		if with.PushConfig != nil {
			queuePushConfig(t, task.ID, *with.PushConfig)
		}
		return open.write(t, task.ID, content)
	}}))
	if err == nil && !task.Status.State.Terminal() {
		s.db.open.Store(task.ID, open)
	}
	return explainConflict(err)
}

func explainConflict(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch refusal.ConstraintName {
		case "tasks_pkey":
			return taskstore.ErrExists
		case "receipts_once":
			return taskstore.ErrTaken
		}
	}
	return err
}

// Apply implements [taskstore.Store].
func (s *Store) Apply(ctx context.Context, owner string, id a2a.TaskID, update taskstore.Update) error {
	task, err := s.openTask(ctx, id, &owner)
	if err != nil {
		return err
	}
	write, await, err := task.updates.Add(update, func(b *staged.Batch[*op]) (*op, error) {
		o := &op{lease: task.lease}
		o.queue = func(t *tx) error {
			if err := b.Seal(); err != nil {
				return err
			}
			return task.write(t, id, &b.Change)
		}
		o.settle = func(err error) {
			if b.Settle(err) {
				s.db.open.CompareAndDelete(id, task)
			}
		}
		return o, task.lease.writer.add(o)
	})
	if !await {
		return err
	}
	return explainConflict(task.lease.writer.wait(write))
}

// openTask finds an unfinished task whose conversation this replica holds. A nil owner is any.
func (s *Store) openTask(ctx context.Context, id a2a.TaskID, owner *string) (*openTask, error) {
	if known, ok := s.db.open.Load(id); ok {
		task := known.(*openTask)
		if task.agent != s.agent || owner != nil && task.owner != *owner {
			return nil, taskstore.ErrNotFound
		}
		return task, nil
	}
	task := &openTask{agent: s.agent}
	var key []byte
	var finished bool
	err := s.db.whileHeld(ctx, func() error {
		return s.db.one(ctx, "SELECT conversation, owner, finished FROM tasks WHERE id = $1 AND agent = $2",
			[]any{idArg(id), s.agent}, &key, asText{&task.owner}, &finished)
	})
	if err != nil {
		return nil, err
	} else if owner != nil && task.owner != *owner {
		return nil, taskstore.ErrNotFound
	} else if finished {
		return nil, taskstore.ErrFinished
	} else if task.lease, err = s.db.leaseOf(key); err != nil {
		return nil, err
	}
	known, _ := s.db.open.LoadOrStore(id, task)
	return known.(*openTask), nil
}

// awaitWrites returns once this replica's updates to a task have been committed.
func (s *Store) awaitWrites(ctx context.Context, id a2a.TaskID) error {
	if known, ok := s.db.open.Load(id); ok {
		task := known.(*openTask)
		if write, ok := task.updates.Unwritten(); ok {
			return task.lease.writer.await(ctx, write)
		}
	}
	return nil
}

func (o *openTask) write(t *tx, task a2a.TaskID, c *staged.Change) error {
	id := string(task)
	for piece, err := range c.Pieces() {
		if err != nil {
			return err
		}
		t.Queue("INSERT INTO pieces (task, kind, artifact, body) VALUES ($1, $2, $3, $4)", id, int(piece.Kind), []byte(piece.Artifact), piece.JSON)
	}
	for _, receipt := range c.Receipts {
		t.Queue("INSERT INTO receipts (message, task, digest) VALUES ($1, $2, $3)", digest(o.agent, o.owner, receipt.MessageID), id, receipt.Digest)
	}
	if c.DropReceipts {
		t.Queue("DELETE FROM receipts WHERE task = $1", id)
	}
	queueNotifications(t, task, c.Notifications)
	if c.Status != nil {
		t.Queue("UPDATE tasks SET state = $2, updated = $3, status = $4, parking = false WHERE id = $1", id, string(c.Status.State), staged.Updated(c.Status), asJSON{c.Status})
	}
	if len(c.Events) > 0 {
		t.Queue(`WITH moved AS (UPDATE tasks SET position = position + 1 WHERE id = $1 RETURNING id, position)
			INSERT INTO events (task, position, bodies) SELECT id, position, $2 FROM moved`, id, c.Events)
		t.wake(taskTopic(task))
	}
	return nil
}

// Checkpoint returns how far a task has got.
func (s *Store) Checkpoint(ctx context.Context, id a2a.TaskID) (c domain.Checkpoint, err error) {
	err = s.db.whileHeld(ctx, func() error {
		return s.db.one(ctx, "SELECT checkpoint, (SELECT coalesce(max(seq), 0) FROM pieces WHERE task = t.id AND kind = $2) FROM tasks t WHERE id = $1",
			[]any{string(id), int(staged.Message)}, asJSON{&c}, &c.Arrival)
	})
	return c, err
}

// SaveCheckpoint replaces the checkpoint of a stored task, durably.
func (s *Store) SaveCheckpoint(ctx context.Context, id a2a.TaskID, c domain.Checkpoint) error {
	write, err := s.queueCheckpoint(ctx, id, c)
	if write == nil {
		return err
	}
	return write.lease.writer.wait(write)
}

// SaveCheckpointSoon replaces it with the next commit. A fault is not reported.
func (s *Store) SaveCheckpointSoon(ctx context.Context, id a2a.TaskID, c domain.Checkpoint) {
	_, _ = s.queueCheckpoint(ctx, id, c)
}

func (s *Store) queueCheckpoint(ctx context.Context, id a2a.TaskID, c domain.Checkpoint) (*op, error) {
	task, err := s.openTask(ctx, id, nil)
	if errors.Is(err, taskstore.ErrNotFound) || errors.Is(err, taskstore.ErrFinished) { // nobody will take it up
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	write := &op{lease: task.lease, queue: func(t *tx) error {
		t.Queue("UPDATE tasks SET checkpoint = $2 WHERE id = $1", string(id), asJSON{c})
		return nil
	}}
	if err := task.lease.writer.add(write); err != nil {
		return nil, err
	}
	return write, nil
}
