// Package conversation runs the tasks of each conversation, one at a time. Each
// thing has one owner, which starts it and waits for its end:
//
//	Manager       the conversations in use
//	conversation  a queue of tasks, and at most one adapter from package pool
//	Task          one A2A task, from its arrival to its final state, across its turns
//
// Only the task that is first in the queue touches its conversation's adapter,
// workspace and stored record, so these need no lock.
package conversation

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/core/turn"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

// Store keeps what must outlive the bridge for a conversation to carry on.
type Store interface {
	// Conversation reports false for one that was never saved.
	Conversation(context.Context, domain.Key) (domain.Conversation, bool, error)
	// SaveConversation returns when the record is durable.
	SaveConversation(context.Context, domain.Conversation) error
	// SaveConversationSoon does not wait. The record is durable no later than the next event of any task.
	SaveConversationSoon(context.Context, domain.Conversation)
	// Checkpoint, SaveCheckpoint and SaveCheckpointSoon do the same for a task that is stored.
	Checkpoint(context.Context, a2a.TaskID) (domain.Checkpoint, error)
	SaveCheckpoint(context.Context, a2a.TaskID, domain.Checkpoint) error
	SaveCheckpointSoon(context.Context, a2a.TaskID, domain.Checkpoint)
	// EndedWithout reports whether a task has ended with no such artifact stored.
	EndedWithout(context.Context, a2a.TaskID, a2a.ArtifactID) (bool, error)
}

// Config is a Manager's limits and neighbours.
type Config struct {
	// Spec is what a new conversation runs.
	Spec        domain.Spec
	Confined    bool // whether agents run in a sandbox
	MaxQueued   int
	IdleTimeout time.Duration
	Turns       turn.Config

	Pool       *pool.Pool
	Workspaces *workspace.Manager
	Store      Store
	Saves      *Saves // nil for a lone bridge
	Spending   *traffic.Spending
	Events     *telemetry.Stream
	// GraceOver ends when a shutdown has no more time.
	GraceOver context.Context
}

// Manager runs the tasks of all conversations.
type Manager struct {
	cfg           Config
	goroutines    sync.WaitGroup
	started       time.Time
	awaitingAgent atomic.Int64

	mu            sync.Mutex
	conversations map[domain.Key]*conversation // those with a task or an adapter
	tasks         map[a2a.TaskID]*Task
	files         map[domain.Key]*heldFiles
	closed        bool
}

// NewManager returns a manager with nothing running. It takes over the pool.
func NewManager(cfg Config) *Manager {
	return &Manager{
		cfg: cfg, started: time.Now(),
		conversations: map[domain.Key]*conversation{}, tasks: map[a2a.TaskID]*Task{}, files: map[domain.Key]*heldFiles{},
	}
}

// Close ends every turn and every adapter, and waits for them. It leaves unfinished the tasks that can go on after a restart.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	for _, task := range m.tasks {
		task.Stop(pool.ErrShutdown)
	}
	m.mu.Unlock()
	m.cfg.Pool.Close()
	m.goroutines.Wait()
}

// Parked returns a task that waits for a reply. It returns nil for one that was
// parked for lack of input, or by an earlier run of the bridge.
func (m *Manager) Parked(id a2a.TaskID) *Task {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tasks[id]
}

// Admit says why a new task would be rejected in this conversation, if it would.
func (m *Manager) Admit(key domain.Key) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.conversations[key]; c != nil {
		return c.blocked()
	}
	return nil
}

// Record returns a conversation's record, and reports whether it has one.
func (m *Manager) Record(ctx context.Context, key domain.Key) (domain.Conversation, bool, error) {
	m.mu.Lock()
	c := m.conversations[key]
	m.mu.Unlock()
	if c != nil {
		if record := c.record.Load(); record != nil {
			return *record, true, nil
		}
	}
	return m.cfg.Store.Conversation(ctx, key)
}

// Retire stops an idle conversation's adapter and runs remove, while messages to
// that conversation wait. It refuses a conversation that is in use.
func (m *Manager) Retire(ctx context.Context, key domain.Key, remove func() error) error {
	e := m.enqueueIfIdle(key)
	if e == nil {
		return errors.New("the conversation is in use")
	}
	defer m.dequeue(e)
	if instance := m.instanceOf(e.conversation); instance != nil {
		instance.Evict("pruned")
		if err := instance.Wait(ctx); err != nil {
			return err
		}
	}
	defer e.conversation.record.Store(nil)
	err := remove()
	if err == nil {
		m.setFiles(key, nil)
	}
	return err
}

// Waiting returns how many tasks wait for an earlier task or for an adapter.
func (m *Manager) Waiting() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	waiting := m.cfg.Pool.Waiting()
	for _, c := range m.conversations {
		waiting += max(0, len(c.queue)-1)
	}
	return waiting
}
