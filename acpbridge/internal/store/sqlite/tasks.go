package sqlite

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/staged"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// openTask lets an update be accepted without asking the database.
type openTask struct {
	seq     int64
	key     domain.Key
	updates staged.Queue[*op]
}

// Create implements [taskstore.Store].
func (s *Store) Create(ctx context.Context, owner string, task *a2a.Task) error {
	return s.CreateWith(ctx, owner, task, taskstore.Opening{})
}

// CreateWith implements [taskstore.Reliable].
func (s *Store) CreateWith(_ context.Context, owner string, task *a2a.Task, with taskstore.Opening) error {
	status, err := asJSON{task.Status}.Value() // before the transaction, in which others wait
	if err != nil {
		return err
	}
	content := staged.Opening(task, with)
	open := &openTask{key: domain.Key{Owner: owner, ContextID: task.ContextID}}
	err = s.writer.do(s.withTranscript(task.ID, &op{about: &open.key, run: func(tx *pool) error {
		result, err := tx.exec("INSERT INTO tasks (id, owner, context_id, state, created, updated, status, untranscribed) VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6, 0)",
			string(task.ID), owner, task.ContextID, string(task.Status.State), staged.Updated(&task.Status), status)
		if code(err) == sqlite3.SQLITE_CONSTRAINT_UNIQUE {
			return taskstore.ErrExists
		}
		if err != nil {
			return err
		}
		if open.seq, err = result.LastInsertId(); err != nil {
			return err
		}
		if config := with.PushConfig; config != nil {
			if _, err := tx.exec(setPushConfig, open.seq, config.ID, asJSON{config}); err != nil {
				return err
			}
		}
		return writeChange(tx, open.seq, content)
	}}))
	if err == nil && !task.Status.State.Terminal() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open[task.ID] = open
	}
	return err
}

// Apply implements [taskstore.Store].
func (s *Store) Apply(ctx context.Context, owner string, id a2a.TaskID, update taskstore.Update) error {
	task, err := s.openTask(ctx, owner, id)
	if err != nil {
		return err
	}
	write, await, err := task.updates.Add(update, func(b *staged.Batch[*op]) (*op, error) {
		o := s.batchOp(id, task, b)
		return o, s.writer.add(o)
	})
	if !await {
		return err
	}
	return s.writer.wait(write)
}

// awaitWrites returns once a task's updates so far have been committed. A fault goes to the task's next update.
func (s *Store) awaitWrites(id a2a.TaskID) {
	s.mu.Lock()
	task := s.open[id]
	s.mu.Unlock()
	if task == nil {
		return
	}
	if write, ok := task.updates.Unwritten(); ok {
		_ = s.writer.wait(write)
	}
}

func (s *Store) openTask(ctx context.Context, owner string, id a2a.TaskID) (*openTask, error) {
	s.mu.Lock()
	task := s.open[id]
	s.mu.Unlock()
	if task != nil {
		if task.key.Owner != owner {
			return nil, taskstore.ErrNotFound
		}
		return task, nil
	}

	task = &openTask{key: domain.Key{Owner: owner}}
	var state a2a.TaskState
	if err := s.reader.one(ctx, "SELECT seq, context_id, state FROM tasks WHERE id = ? AND owner = ?", []any{string(id), owner}, &task.seq, &task.key.ContextID, &state); err != nil {
		return nil, err
	}
	if state.Terminal() {
		return nil, taskstore.ErrFinished
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[id] = task
	return task, nil
}

func (s *Store) batchOp(id a2a.TaskID, task *openTask, b *staged.Batch[*op]) *op {
	return &op{
		about:  &task.key,
		urgent: b.OnlyEnds,
		run: func(tx *pool) error {
			if err := b.Seal(); err != nil {
				return err
			}
			return writeChange(tx, task.seq, &b.Change)
		},
		settle: func(err error) {
			if b.Settle(err) {
				s.mu.Lock()
				defer s.mu.Unlock()
				delete(s.open, id)
			}
		},
	}
}

func writeChange(tx *pool, task int64, c *staged.Change) error {
	for piece, err := range c.Pieces() {
		if err == nil {
			_, err = tx.exec("INSERT INTO pieces (task, kind, body) VALUES (?, ?, ?)", task, int(piece.Kind), piece.JSON)
		}
		if err != nil {
			return err
		}
	}
	if err := writeReceipts(tx, task, c); err != nil {
		return err
	}
	if err := writeNotifications(tx, task, c.Notifications); err != nil || c.Status == nil {
		return err
	}
	_, err := tx.exec("UPDATE tasks SET state = ?, updated = ?, status = ? WHERE seq = ?",
		string(c.Status.State), staged.Updated(c.Status), asJSON{c.Status}, task)
	return err
}
