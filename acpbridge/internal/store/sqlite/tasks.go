package sqlite

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// maxWaitingBytes of a task's output wait in memory. Beyond that the task waits for the disk.
const maxWaitingBytes = 1 << 20

// openTask lets an update be accepted without asking the database. Store.mu guards all but seq and key.
type openTask struct {
	seq int64
	key domain.Key

	waiting *batch // queued, and still taking updates
	latest  *batch // the newest that is not yet on disk
	lost    error  // why a batch that nobody waited for was not written
}

// batch is a change on its way to the disk.
type batch struct {
	op
	change
	awaited bool
	gap     error // the batch before it was lost, so this one must not be written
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
	var content change
	content.add(taskstore.Update{History: task.History, Metadata: task.Metadata, Receipt: with.Receipt, Notifications: with.Notifications})
	for _, artifact := range task.Artifacts {
		content.add(taskstore.Update{Artifact: artifact})
	}

	open := &openTask{key: domain.Key{Owner: owner, ContextID: task.ContextID}}
	err = s.writer.do(s.withTranscript(task.ID, &op{about: &open.key, run: func(tx *pool) error {
		result, err := tx.exec("INSERT INTO tasks (id, owner, context_id, state, created, updated, status, untranscribed) VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6, 0)",
			string(task.ID), owner, task.ContextID, string(task.Status.State), updated(&task.Status), status)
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
		return content.write(tx, open.seq)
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
	await, err := s.enqueue(id, task, update)
	if await == nil {
		return err
	}
	return s.writer.wait(await)
}

// awaitWrites returns once a task's updates so far have been committed. A fault goes to the task's next update.
func (s *Store) awaitWrites(id a2a.TaskID) {
	var unwritten *batch
	s.mu.Lock()
	if task := s.open[id]; task != nil {
		unwritten = task.latest
	}
	s.mu.Unlock()
	if unwritten != nil {
		_ = s.writer.wait(&unwritten.op)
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

// enqueue adds an update to the task's batch, and returns the batch's operation if the caller must wait for it.
func (s *Store) enqueue(id a2a.TaskID, task *openTask, update taskstore.Update) (*op, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if lost := task.lost; lost != nil {
		task.lost = nil
		return nil, lost
	}
	b := task.waiting
	if b == nil {
		b = s.newBatch(id, task)
		if err := s.writer.add(&b.op); err != nil {
			return nil, err
		}
		task.waiting, task.latest = b, b
	}
	b.add(update)
	if b.awaited = update.Durable() || b.size+b.notificationSize > maxWaitingBytes; !b.awaited {
		return nil, nil
	}
	return &b.op, nil
}

func (s *Store) newBatch(id a2a.TaskID, task *openTask) *batch {
	b := &batch{op: op{about: &task.key}}
	seal := func() {
		if task.waiting == b {
			task.waiting = nil
		}
	}
	b.run = func(tx *pool) error {
		s.mu.Lock()
		seal()
		gap := b.gap
		s.mu.Unlock()
		if gap != nil {
			return gap
		}
		return b.write(tx, task.seq)
	}
	b.urgent = func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return b.gap == nil && b.finishes() && b.size == 0
	}
	b.settle = func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		seal()
		if task.latest == b {
			task.latest = nil
		}
		switch next := task.waiting; {
		case err == nil && b.finishes():
			delete(s.open, id)
		case err == nil:
		case next != nil: // it hands the fault on when its own turn comes
			next.gap = err
		case !b.awaited:
			task.lost = err
		}
	}
	return b
}
