// Package conversation owns the bridge's work. Each thing has one owner, which
// starts it and waits for its end:
//
//	Manager       the conversations in use, and the warm spares
//	conversation  a queue of jobs, of which the first has the floor, and at most one agent
//	Job           one A2A task, from its arrival to its final state, across questions
//	turn          one ACP prompt of a job, with its clocks and the agent's requests
//	agent         one adapter, its seat, its sandbox and its terminals
//
// Only the job that has the floor touches its conversation's agent, workspace and
// stored record.
package conversation

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

// Config is a Manager's limits and neighbours.
type Config struct {
	Adapter acpclient.Config
	// Rules is the policy, but for the members that describe a workspace.
	Rules policy.Rules
	Spec  domain.Spec
	// Desk, unless nil, lets the operator approve what policy would refuse.
	Desk *approval.Desk

	Launcher   *launch.Launcher
	Workspaces *workspace.Manager
	Store      *sqlite.Store
	Journal    *telemetry.Journal
	Metrics    *telemetry.Metrics

	Warm, MaxAdapters, MaxQueued             int
	MaxOutputBytes, MaxFileBytes             int64
	SilenceTimeout, TurnTimeout, IdleTimeout time.Duration
	// Heartbeat is how often a task that has nothing to show says that it is alive.
	Heartbeat time.Duration

	// Started is told of the first adapter that starts, and from then on of each
	// change between starting and failing. One of its arguments is nil.
	Started func(*acpclient.Adapter, error)
}

// Manager runs the tasks of all conversations.
type Manager struct {
	cfg   Config
	seats *pool.Pool
	tasks sync.WaitGroup

	// running ends when the bridge stops, and hurry when there is no more time to be gentle.
	running, hurry context.Context //nolint:containedctx // the manager's own lifetime
	stop           context.CancelCauseFunc
	hasten         context.CancelFunc

	mu            sync.Mutex
	conversations map[domain.Key]*conversation // those with a job or an agent
	jobs          map[a2a.TaskID]*Job
	spares        []*spare
	health        error // of the last start
	probing       bool
}

var errShutdown = errors.New("the bridge was shut down")

// NewManager returns a manager with nothing running.
func NewManager(cfg Config) *Manager {
	m := &Manager{
		cfg: cfg, seats: pool.New(cfg.MaxAdapters), health: errNotStarted,
		conversations: map[domain.Key]*conversation{}, jobs: map[a2a.TaskID]*Job{},
	}
	m.running, m.stop = context.WithCancelCause(context.Background())
	m.hurry, m.hasten = context.WithCancel(context.Background())
	m.measure()
	return m
}

// Close ends every turn and every agent, and waits for them. When hurry is done,
// whatever still runs is killed. A parked task stays parked.
func (m *Manager) Close(hurry context.Context) {
	defer m.hasten()
	defer context.AfterFunc(hurry, m.hasten)()
	m.mu.Lock()
	m.stop(errShutdown)
	m.mu.Unlock()
	m.tasks.Wait()
}

// Parked returns the job of a task that waits for a reply. It returns nil if the
// task has no job: it was parked for lack of input, or by an earlier run of the bridge.
func (m *Manager) Parked(id a2a.TaskID) *Job {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.jobs[id]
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

// Standing returns a conversation's session id, and what it has used so far.
func (m *Manager) Standing(ctx context.Context, key domain.Key) (session string, budget domain.Budget) {
	m.mu.Lock()
	c := m.conversations[key]
	m.mu.Unlock()
	if c != nil {
		if record := c.record.Load(); record != nil {
			return record.SessionID, record.Budget
		}
	}
	record, _, _ := m.cfg.Store.Conversation(ctx, key) // for a log record, where zero will do
	return record.SessionID, record.Budget
}

// ErrBusy is Retire's refusal.
var ErrBusy = errors.New("the conversation is in use")

// Retire stops an idle conversation's agent and runs remove, while messages to
// that conversation wait.
func (m *Manager) Retire(ctx context.Context, key domain.Key, remove func() error) error {
	place := m.enterIfIdle(key)
	if place == nil {
		return ErrBusy
	}
	defer m.leave(place)
	if a := m.agentOf(place.conversation); a != nil {
		a.seat.Leave("pruned")
		if err := a.await(ctx); err != nil {
			return err
		}
	}
	defer place.conversation.record.Store(nil)
	return remove()
}

func (m *Manager) measure() {
	for use := pool.Spare; use <= pool.Busy; use++ {
		m.cfg.Metrics.Gauge("adapters", "Adapters that are starting, running or stopping.", map[string]string{"state": use.String()},
			func() int { return m.seats.Count()[use] })
	}
	m.cfg.Metrics.Gauge("queue_depth", "Tasks that wait for an earlier task or for an adapter.", nil, func() int {
		m.mu.Lock()
		defer m.mu.Unlock()
		waiting := m.seats.Waiting()
		for _, c := range m.conversations {
			waiting += max(0, len(c.queue)-1)
		}
		return waiting
	})
}
