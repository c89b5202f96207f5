package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
)

// ErrCanceled is the cause to give [Task.Stop] for a task that is to end as CANCELED.
var ErrCanceled = errors.New("the task was cancelled")

// collectTimeout bounds the gathering of a task's files and patches.
const collectTimeout = 2 * time.Minute

// Request is a message for the agent.
type Request struct {
	Key     domain.Key
	Task    a2a.TaskID
	Parts   []*a2a.Part
	Options options.Options
	// Continued says that the task's answer was begun by an earlier run of the bridge.
	Continued bool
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
}

// Submit queues a task. The error is a [translate.Rejection] if it is turned away.
// The task takes the values of ctx, and outlives it: a request ends when its task parks.
func (m *Manager) Submit(ctx context.Context, r Request) (*Task, error) {
	t := &Task{
		manager: m, options: r.Options, key: r.Key, id: r.Task, arrived: time.Now(), replies: make(chan []*a2a.Part, 1),
		report: report.New(a2a.TaskInfo{TaskID: r.Task, ContextID: r.Key.ContextID}, r.Continued, m.cfg.Events.Secrets),
		events: m.cfg.Events.For(telemetry.IDs{Caller: r.Key.Owner, ContextID: r.Key.ContextID, TaskID: string(r.Task)}),
	}
	var err error
	if t.entry, err = m.enqueue(r.Key, r.Task); err != nil {
		return nil, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed { // Close may be waiting already
		return nil, pool.ErrShutdown
	}
	ctx, t.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	m.tasks[r.Task] = t
	m.goroutines.Go(func() {
		defer t.stop(nil)
		t.finish(ctx, t.run(ctx, r.Parts))
	})
	return t, nil
}

// Next waits for the task's next event.
func (t *Task) Next() a2a.Event { return t.report.Next() }

// Reply answers the question on which the task is parked.
func (t *Task) Reply(content []*a2a.Part) {
	select {
	case t.replies <- content:
	default: // only a task that has been stopped leaves a reply unread
	}
}

// Stop ends the task: as CANCELED for [ErrCanceled], else as FAILED with the cause.
// Its events go on until it has handed over what it has.
func (t *Task) Stop(cause error) { t.stop(cause) }

// run takes one turn, unless a question outlives the turn that asked it: then the
// reply starts another.
func (t *Task) run(ctx context.Context, message []*a2a.Part) translate.Outcome {
	for {
		if err := t.awaitFirst(ctx); err != nil {
			t.dequeue()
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
		if question == nil || ctx.Err() != nil {
			return result.Outcome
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
	if t.account == nil {
		t.account, err = t.manager.cfg.Spending.Open(ctx, t.key.Owner)
	}
	if reached, ok := errors.AsType[traffic.CapError](err); ok {
		return translate.Rejection("The task was not started: " + string(reached) + ".")
	}
	return err
}

// takeTurn gives a message to the conversation's adapter. The error says why it did not get so far.
func (t *Task) takeTurn(ctx context.Context, message []*a2a.Part) (turn.Result, error) {
	m, c := t.manager, t.entry.conversation
	instance, err := t.acquireUpdated(ctx)
	if err == nil { // the operator may have changed the login since the start
		err = t.account.Caps().Covers(instance.Credential().Metered, instance.Credential().Kind)
	}
	if err != nil {
		return turn.Result{}, err
	}
	ids := t.events.IDs()
	ids.SessionID = string(instance.Adapter.Session)
	t.events = t.events.For(ids)
	instance.Events.Set(ids)
	ids.TaskID = ""
	defer instance.Events.Set(ids)

	prompt, err := translate.Prompt(instance.Workspace, message, instance.Adapter.Capabilities.PromptCapabilities)
	if errors.Is(err, translate.ErrRefused) {
		err = translate.Rejection("The message was not passed on: " + err.Error() + ".")
	}
	if err != nil {
		return turn.Result{}, err
	}
	// Saved before the prompt, so that a crash in the turn still leaves a session to restore.
	record := *c.record.Load()
	if record.SessionID != ids.SessionID {
		record.SessionID = ids.SessionID
		if err := t.save(ctx, record); err != nil {
			return turn.Result{}, err
		}
	}
	// Told now, prompt or no prompt: from here on it is the empty session that is restored.
	if c.memory == report.Restarted {
		t.report.Remembered(c.memory)
		t.report.Notice("The agent's earlier session could not be restored: it has lost its memory of this conversation.")
	}

	tellIfBehind := t.checkBehind(ctx, instance.Workspace)
	result := turn.Run(ctx, m.cfg.Turns, turn.Request{
		Prompt: c.brief(instance.Workspace, prompt), Instance: instance, Report: t.report, Account: t.account, Events: t.events, Arrived: t.arrived, Replies: t.replies,
		Steering: &t.steering,
		Asking:   func(asking bool) { m.setAsking(t.entry, asking) },
		Sending: func() error {
			t.report.Remembered(c.memory)
			t.events.Emit(telemetry.TurnStarted{Session: string(c.memory)})
			t.workspace, t.arrived, c.memory = instance.Workspace, time.Time{}, report.Live
			c.briefing = ""
			t.mayWrite = t.mayWrite || !record.Spec.Choices.ReadOnly
			return nil
		},
	})
	if !result.NotSent {
		t.refuseUselessCap(&result, &record.Spec.Choices)
		record.Budget = record.Budget.Plus(result.Usage).Plus(result.Idle)
		record.Spec.Hosts = instance.Traffic.Hosts()
		c.record.Store(&record)
		m.cfg.Store.SaveConversationSoon(context.WithoutCancel(ctx), record)
		t.report.AddTurn(result.Outcome, result.Usage, record.Budget)
		t.report.RanWith(instance.Adapter.Chosen())
	}
	t.report.Notice(result.Notice)
	tellIfBehind()
	if result.AdapterStops {
		_ = instance.Wait(context.WithoutCancel(ctx)) // the task ends when the processes are gone
	}
	return result, nil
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

// finish hands over the work and ends the task.
func (t *Task) finish(ctx context.Context, outcome translate.Outcome) {
	outcome.Canceled = errors.Is(context.Cause(ctx), ErrCanceled)
	if t.workspace != nil {
		t.report.CloseAnswer()
	}
	// At a shutdown a parked task stays parked, and its files wait for its reply.
	if t.mayWrite && (!t.report.Parked() || outcome.Canceled) {
		switch err := t.collect(ctx); {
		case err == nil:
		case outcome.Err == nil && !outcome.Canceled:
			outcome.Err = err
		default: // the ending has a cause already
			t.report.Work(nil, "Also, "+err.Error()+".")
		}
	}
	t.dequeue()
	t.manager.mu.Lock()
	delete(t.manager.tasks, t.id)
	t.manager.mu.Unlock()
	t.report.End(outcome)
}

// collect sends the files or patches that the task made. If another task is first in
// the queue by now, it leaves them, and they come back with that one.
func (t *Task) collect(ctx context.Context) error {
	cfg := &t.manager.cfg
	if t.entry == nil {
		if t.entry = t.manager.enqueueIfIdle(t.key); t.entry == nil {
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), collectTimeout)
	defer cancel()
	defer context.AfterFunc(cfg.GraceOver, cancel)()
	artifacts, notice, err := translate.Work(ctx, t.workspace, t.id, cfg.Store.EndedWithout, cfg.Events.Lent()...)
	if err != nil {
		return fmt.Errorf("the agent's work could not be read from its workspace: %w", err)
	}
	t.report.Work(artifacts, notice)
	return nil
}

func (t *Task) dequeue() {
	if t.entry != nil {
		t.manager.dequeue(t.entry)
		t.entry = nil
	}
}
