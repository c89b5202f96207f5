// Package tasks decides what happens to a task, from its first message to its ending.
//
// Read it in the order of a request. operations.go has the operations of A2A.
// task.go is a live task and its goroutine, execution.go one call to the
// executor, and change.go each change on its way to the store (write.go) and the streams.
// steer.go takes a message for a task that is at work, and repeat.go one that was
// sent before. resume.go carries a task over a restart. replica.go is for servers that share a store. operator.go lets the operator act for a caller.
package tasks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/budget"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/card"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/push"
	"github.com/ambassy/ambassy/shared/internal/quota"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// storeTimeout bounds each write to the store. A write keeps the values of its
// request, but not its end: a caller that hangs up must not abort it.
const storeTimeout = 30 * time.Second

// Causes with which the context of an execution ends.
var (
	ErrCanceled = errors.New("the caller canceled the task")
	ErrShutdown = errors.New("the agent is shutting down")
)

// Config is a2aserver.Options with the defaults filled in.
type Config struct {
	Executor      a2asrv.AgentExecutor
	Store         taskstore.Reliable
	HasReceipts   bool // the store is reliable by itself
	Card          *card.Card
	Push          *push.Sender
	Authenticated bool // callers need a token
	Callers       int  // how many share the limits

	ParkedTimeout, CancelTimeout           time.Duration
	ParkedTimeoutSetting, MaxParkedSetting string
	MaxParked, MaxRunning, MaxStreams      int
	Memory                                 *budget.Budget // it counts the messages that are queued or at work

	OnOutcome func(ctx context.Context, owner string, task a2a.TaskInfo, status a2a.TaskStatus)
	Report    func(error)

	// Forward is set if the store is shared with other servers.
	Forward Forward
}

// A Manager is the [a2asrv.RequestHandler] behind every binding. It holds the
// live tasks: those that are running or parked. Finished ones are only in the store.
//
// A task may lock the manager, but the manager never locks a task.
type Manager struct {
	Config

	// closing ends when the shutdown begins, and overdue when its time is up.
	closing, overdue          context.Context
	beginClosing, markOverdue context.CancelFunc

	// Each live task counts as running or as parked.
	running, parked, streams *quota.Quota

	arrivals arrivals

	mu        sync.Mutex
	live      map[a2a.TaskID]*task
	inContext map[contextKey][]*task // the same tasks
	// unsaved holds the failures that the store has not taken yet.
	unsaved map[a2a.TaskID]a2a.TaskStatus
}

type contextKey struct{ owner, contextID string }

// Open takes over what the store's last server left unfinished, unless the store is shared.
func Open(ctx context.Context, config Config) (*Manager, error) {
	m := &Manager{
		Config:    config,
		running:   quota.New(config.MaxRunning, config.Callers),
		parked:    quota.New(config.MaxParked, config.Callers),
		streams:   quota.New(config.MaxStreams, config.Callers),
		live:      map[a2a.TaskID]*task{},
		inContext: map[contextKey][]*task{},
		unsaved:   map[a2a.TaskID]a2a.TaskStatus{},
	}
	m.closing, m.beginClosing = context.WithCancel(context.WithoutCancel(ctx))
	m.overdue, m.markOverdue = context.WithCancel(context.WithoutCancel(ctx))
	if m.Forward != nil {
		m.Push.Share(m.shared())
		return m, nil
	}
	summaries, err := m.Store.Unfinished(ctx)
	if err != nil {
		err = fmt.Errorf("read the unfinished tasks: %w", err)
	} else if err = m.Push.Restore(ctx); err != nil {
		err = fmt.Errorf("read the undelivered push notifications: %w", err)
	} else {
		err = m.takeUp(ctx, summaries)
	}
	if err != nil {
		_ = m.Close(ctx) // the first error is the one to act on
		return nil, err
	}
	return m, nil
}

// Handler returns what answers the callers.
func (m *Manager) Handler() a2asrv.RequestHandler {
	if m.Forward != nil {
		return Replica{m}
	}
	return m
}

// takeUp has a parked task go on waiting. A running one fails, unless the executor is a [Resumer].
func (m *Manager) takeUp(ctx context.Context, summaries []taskstore.Summary) (err error) {
	var interrupted []*task
	defer func() {
		if err != nil {
			for _, t := range interrupted {
				t.release()
			}
		}
	}()
	for _, summary := range summaries {
		t := m.newTask(ctx, summary.Owner, summary.ID, summary.ContextID)
		m.running.Take(t.owner, 1)
		if err := t.restore(ctx, summary.Status); err != nil {
			t.release()
			return fmt.Errorf("restore task %s: %w", summary.ID, err)
		}
		if m.resumes() && !taskstore.Parked(summary.Status.State) {
			interrupted = append(interrupted, t)
		} else {
			m.adopt(t)
		}
	}
	if err := m.resume(ctx, interrupted); err != nil {
		return fmt.Errorf("resume the unfinished tasks: %w", err)
	}
	return nil
}

// adopt runs a task that an earlier server accepted, whatever the limits are now.
func (m *Manager) adopt(t *task) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.run(t)
}

// start runs a new task, if there is room.
func (m *Manager) start(t *task) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closing.Err() != nil {
		return errClosing()
	}
	if !m.running.TryTake(t.owner, 1) {
		t.leave()
		return a2aerr.New(a2a.ErrServerError, "the agent is at its limit of %d running tasks%s; try again later", m.MaxRunning, m.shareOf(m.running, t.owner))
	}
	m.run(t)
	return nil
}

// run has the lock.
func (m *Manager) run(t *task) {
	key := contextKey{t.owner, t.contextID}
	m.live[t.id], m.inContext[key] = t, append(m.inContext[key], t)
	go t.run()
}

// find returns the caller's live task, or nil. A task is forgotten only after
// its ending has gone to the store, so after a miss the store knows all.
func (m *Manager) find(ctx context.Context, id a2a.TaskID) *task {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.live[id]; t != nil && t.owner == listen.Caller(ctx) {
		// A reply or a cancel has a trace of its own. The link leads from there to the work.
		trace.SpanFromContext(ctx).AddLink(trace.Link{SpanContext: t.origin})
		return t
	}
	return nil
}

func (m *Manager) forget(t *task) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.live, t.id)
	key := contextKey{t.owner, t.contextID}
	if m.inContext[key] = slices.DeleteFunc(m.inContext[key], func(other *task) bool { return other == t }); len(m.inContext[key]) == 0 {
		delete(m.inContext, key)
	}
	t.release()
	if !t.unsaved {
		delete(m.unsaved, t.id)
	}
	close(t.forgotten)
}

// get reads a task as its callers must see it.
func (m *Manager) get(ctx context.Context, owner string, id a2a.TaskID, view taskstore.View) (*a2a.Task, error) {
	// This is read before the store is: an ending leaves the map only once the store has it.
	m.mu.Lock()
	status, unsaved := m.unsaved[id]
	m.mu.Unlock()
	stored, err := m.Store.Get(ctx, owner, id, view)
	if err != nil {
		return nil, m.storeError(id, err)
	}
	if unsaved {
		stored.Status = status
	}
	return stored, nil
}

// storeError turns an error of the store, or nil, into one for the caller.
func (m *Manager) storeError(id a2a.TaskID, err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, budget.ErrFull):
		return err
	case errors.Is(err, taskstore.ErrNotFound):
		return a2aerr.New(a2a.ErrTaskNotFound, "there is no task %s; it may have been removed, or be another caller's", a2aerr.Quote(string(id)))
	case errors.Is(err, taskstore.ErrTaken):
		return errTakenElsewhere
	case errors.Is(err, taskstore.ErrUnavailable):
		return outage{a2aerr.New(a2a.ErrServerError, "%v; try again", err)}
	}
	m.Report(fmt.Errorf("the task store failed: %w", err))
	return a2aerr.New(a2a.ErrInternalError, "the agent's task store failed: %v", err)
}

// Close stops every running task and waits for its ending. Parked tasks stay
// parked, and a [Resumer] may leave others unfinished. If ctx ends first, Close writes the missing endings itself and returns
// ctx's error, leaving behind any executor that heeds no context.
func (m *Manager) Close(ctx context.Context) (err error) {
	defer m.markOverdue()
	m.beginClosing()
	m.mu.Lock()
	tasks := slices.Collect(maps.Values(m.live))
	m.mu.Unlock()
	err = stopTasks(ctx, tasks)
	m.Push.Close(ctx)
	return err
}

func stopTasks(ctx context.Context, tasks []*task) (err error) {
	for _, t := range tasks {
		t.leave()
	}
	for _, t := range tasks {
		t.interrupt()
	}
	for _, t := range tasks {
		select {
		case <-t.forgotten:
		case <-ctx.Done():
			if t.forceEnd() {
				err = ctx.Err()
			}
		}
	}
	return err
}

func errClosing() error {
	return a2aerr.New(a2a.ErrServerError, "%v; try again once it is back", ErrShutdown)
}

// errNotLive refuses a message or a subscription to a task that this server does
// not hold. Only a shutdown lets go of one that has not finished.
func errNotLive(id a2a.TaskID, state a2a.TaskState) error {
	if !state.Terminal() {
		return errClosing()
	}
	return a2aerr.New(a2a.ErrUnsupportedOperation, "task %s has finished as %s; get it to read it, or send a message with no taskId", id, state)
}
