package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/report"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/core/turn"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/tracing"
)

// ErrCanceled is the cause to give [Task.Stop] for a task that is to end as CANCELED.
var ErrCanceled = errors.New("the task was cancelled")

// ErrCanceledByOperator is the [ErrCanceled] of a task whose caller did not ask for that.
var ErrCanceledByOperator = fmt.Errorf("%w by the operator", ErrCanceled)

// Request is a message for the agent.
type Request struct {
	Key     domain.Key
	Task    a2a.TaskID
	Parts   []*a2a.Part
	Options options.Options
	// Place is that of the message in the task's history, from 1.
	Place int
	// Stored and Checkpoint are set for a task that has had a message before.
	Stored     *a2a.Task
	Checkpoint domain.Checkpoint
	// Accepted says that an earlier run of the bridge took the message, so no limit on the queue turns it away.
	Accepted bool
}

// Task is the work behind one A2A task. Its events end with a terminal state. After
// INPUT_REQUIRED it waits for Reply or Stop.
type Task struct {
	manager  *Manager
	key      domain.Key
	id       a2a.TaskID
	report   *report.Report
	replies  chan []*a2a.Part
	stop     context.CancelCauseFunc
	steering turn.Steering

	checkpoint       checkpoint
	place            atomic.Int64 // in the history, of the latest message that did not steer
	asking           atomic.Bool  // a turn waits for the reply
	abandoned        atomic.Bool  // its conversation is another replica's
	stored, released signal
	finished         signal // its goroutine has returned

	// The rest belongs to the task's goroutine.
	options   options.Options
	events    *telemetry.Stream
	entry     *entry
	account   *traffic.Account
	arrived   time.Time            // until the agent has been prompted
	workspace *workspace.Workspace // from then on
	current   bool                 // the task has made the workspace, or updated it
	mayWrite  bool                 // in one of its turns

	earlierCapUSD float64 // the conversation's, before the options

	accepted    bool          // by an earlier run of the bridge
	interrupted *a2a.Task     // as that run left it, if the task was running
	unbilled    domain.Budget // what a turn of that run had used
	resumable   bool          // the turn in flight could go on after a restart
	// Of an interrupted task: its replica was lost with work that it had not saved, or had saved no session at all.
	wentBack, startsAgain bool
}

// Submit queues a task. The error is a [translate.Rejection] if it is turned away.
// The task takes the values of ctx, and outlives it: a request ends when its task parks.
func (m *Manager) Submit(ctx context.Context, r Request) (*Task, error) {
	t := m.newTask(ctx, r)
	return m.start(ctx, t, func(ctx context.Context) translate.Outcome { return t.run(ctx, r.Parts) })
}

func (m *Manager) newTask(ctx context.Context, r Request) *Task {
	r.Checkpoint.Canceled = false // a parked task that a crash kept from being cancelled has had a reply since
	r.Checkpoint.Trace = tracing.Headers(ctx)[tracing.ParentKey]
	events := m.cfg.Events.For(telemetry.IDs{Caller: r.Key.Owner, ContextID: r.Key.ContextID, TaskID: string(r.Task)})
	t := &Task{
		manager: m, options: r.Options, key: r.Key, id: r.Task, arrived: time.Now(), replies: make(chan []*a2a.Part, 1),
		report: report.New(a2a.TaskInfo{TaskID: r.Task, ContextID: r.Key.ContextID}, translate.AnswerBegun(r.Stored), events), events: events,

		checkpoint: checkpoint{ctx: context.WithoutCancel(ctx), store: m.cfg.Store, task: r.Task, current: r.Checkpoint},
		accepted:   r.Accepted, unbilled: r.Checkpoint.Unbilled, stored: newSignal(), released: newSignal(), finished: newSignal(),
	}
	t.place.Store(int64(r.Place))
	t.report.Restore(r.Checkpoint)
	return t
}

func (m *Manager) start(ctx context.Context, t *Task, run func(context.Context) translate.Outcome) (_ *Task, err error) {
	if t.accepted {
		m.change(t.key, func(c *conversation) { t.entry = c.add(t.id) })
	} else if t.entry, err = m.enqueue(t.key, t.id); err != nil {
		return nil, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed { // Close may be waiting already
		return nil, pool.ErrShutdown
	}
	ctx, t.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	m.tasks[t.id] = t
	m.goroutines.Go(func() {
		defer t.finished.raise()
		defer t.stop(nil)
		t.finish(ctx, run(ctx))
	})
	return t, nil
}

// Next waits for the task's next event. It returns nil once a shutdown has left the task unfinished.
func (t *Task) Next() a2a.Event { return t.report.Next() }

// Stored says that the task is in the store. No prompt is sent before that: a caller who knows of no task sends its message again.
func (t *Task) Stored() {
	t.checkpoint.saveTrace()
	t.stored.raise()
}

// Release says that no more events will be stored. It stops a task that has not ended.
func (t *Task) Release() {
	t.stop(errors.New("its events could not be stored"))
	t.released.raise()
}

// Reply answers the question on which the task is parked. place is that of the reply in the task's history.
func (t *Task) Reply(content []*a2a.Part, place int) {
	t.place.Store(int64(place))
	if t.asking.Load() { // the turn passes it on at once
		if err := t.checkpoint.save(func(c *domain.Checkpoint) { c.Delivered = place }); err != nil {
			t.stop(err)
			return
		}
	}
	select {
	case t.replies <- content:
	default: // only a task that has been stopped leaves a reply unread
	}
}

// Stop ends the task: as CANCELED for [ErrCanceled], else as FAILED with the cause, though it
// may outlive [pool.ErrShutdown]. Its events go on until it has handed over what it has.
func (t *Task) Stop(cause error) {
	if errors.Is(cause, ErrCanceled) {
		byOperator := errors.Is(cause, ErrCanceledByOperator)
		_ = t.checkpoint.save(func(c *domain.Checkpoint) { c.Canceled, c.ByOperator = true, byOperator }) // a full disk must not stop a cancel
	}
	t.stop(cause)
}

// run takes one turn, unless a question outlives the turn that asked it: then the
// reply starts another.
func (t *Task) run(ctx context.Context, message []*a2a.Part) translate.Outcome {
	for {
		if err := t.awaitFirst(ctx); err != nil {
			if !errors.Is(err, pool.ErrShutdown) {
				t.dequeue()
			}
			return translate.Outcome{Err: err}
		}
		if err := t.openAccount(ctx); err != nil {
			return translate.Outcome{Err: err}
		}
		t.report.Working()
		result, err := t.takeTurn(ctx, message)
		if result.NotSent && ctx.Err() == nil {
			// An adapter may exit between turns, too late to be seen doing so. That costs the task nothing.
			result, err = t.takeTurn(ctx, message)
		}
		if err != nil {
			return translate.Outcome{Err: err}
		}
		question := result.Unanswered
		if question == nil {
			return result.Outcome
		} else if ctx.Err() != nil {
			result.Err = cmp.Or(result.Err, context.Cause(ctx))
			return result.Outcome
		}

		if err := t.saveFiles(ctx, false); err != nil && ctx.Err() == nil && !t.report.Parked() {
			return translate.Outcome{Err: err}
		}
		t.dequeue() // the conversation is free meanwhile, and so is its adapter
		reply, err := t.awaitReply(ctx, question)
		if err == nil {
			t.entry, err = t.manager.enqueue(t.key, t.id)
		}
		if err != nil {
			return translate.Outcome{Err: err}
		}
		t.report.Notice(question.Notice)
		message = append([]*a2a.Part{parts.Text(question.Form.Quote())}, reply...)
	}
}

// awaitFirst waits until the tasks that came earlier have ended.
func (t *Task) awaitFirst(ctx context.Context) (err error) {
	e := t.entry
	if len(e.first) == 0 {
		end := t.events.Begin(telemetry.Queued)
		defer func() { end(err) }()
		defer t.report.Waiting(t.manager.cfg.Turns.Heartbeat, func() string {
			return fmt.Sprintf("Queued behind %d earlier task(s) in this context.", max(1, t.manager.ahead(e)))
		})()
	}
	select {
	case err = <-e.first:
	case <-ctx.Done():
	}
	return cmp.Or(context.Cause(ctx), err)
}

// openAccount rejects a new task whose caller can spend no more today.
func (t *Task) openAccount(ctx context.Context) (err error) {
	if t.account != nil {
		return nil
	}
	if t.account, err = t.manager.cfg.Spending.Open(ctx, t.key.Owner); err == nil {
		t.account.Track(t.checkpoint.get().SpentUSD, t.checkpoint.spend)
	}
	if reached, ok := errors.AsType[traffic.CapError](err); ok && t.interrupted == nil {
		return translate.Rejection("The task was not started: " + string(reached) + ".")
	}
	return err
}

// awaitReply returns the reply to a question whose turn is gone.
func (t *Task) awaitReply(ctx context.Context, question *turn.Question) ([]*a2a.Part, error) {
	if question.Reply != nil {
		return question.Reply, nil
	}
	if !t.report.Parked() {
		t.report.Ask(question.Form, nil)
	}
	for {
		select {
		case reply := <-t.replies:
			if !parts.Blank(reply) {
				t.report.Answered()
				return reply, nil
			}
			t.report.Ask(question.Form, errors.New("it is empty"))
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (t *Task) dequeue() {
	if t.entry != nil {
		t.manager.dequeue(t.entry)
		t.entry = nil
	}
}

// A signal is raised once, and then stays so.
type signal struct {
	raised <-chan struct{}
	raise  func()
}

func newSignal() signal {
	raised := make(chan struct{})
	return signal{raised, sync.OnceFunc(func() { close(raised) })}
}
