package conversation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// collectTimeout bounds the gathering of a task's files and patches.
const collectTimeout = 2 * time.Minute

// finish hands over the work and ends the task.
func (t *Task) finish(ctx context.Context, outcome translate.Outcome) {
	if t.abandoned.Load() || t.outlivesShutdown(ctx, outcome) {
		t.report.Leave() // it keeps its place in the queue, so that no later task overtakes it
		return
	}
	if gap := t.checkpoint.get().Gap; gap != "" && outcome.Err == nil { // an earlier turn left it
		outcome.Err = errors.New(gap)
	}
	outcome.Canceled = errors.Is(context.Cause(ctx), ErrCanceled)
	outcome.ByOperator = errors.Is(context.Cause(ctx), ErrCanceledByOperator)
	if _, closed := translate.AnswerClosed(t.interrupted); t.workspace != nil && !closed {
		if outcome.Err != nil { // or a restart would take a closed answer for a success
			_ = t.checkpoint.save(func(c *domain.Checkpoint) { c.Failure = outcome.Err.Error() }) // the ending has a cause already
		}
		t.report.CloseAnswer()
	}
	if t.mayWrite && (!t.report.Parked() || outcome.Canceled) {
		switch err := t.collect(ctx); {
		case err == nil:
		case outcome.Err == nil && !outcome.Canceled:
			outcome.Err = err
		default: // the ending has a cause already
			t.report.Work(nil, "Also, "+err.Error()+".")
		}
	}
	if t.workspace != nil && t.entry != nil {
		t.entry.conversation.ending = t.released.raised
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
	end := t.events.Begin(telemetry.Collecting)
	artifacts, notice, err := translate.Work(ctx, t.workspace, t.id, t.lost, cfg.Events.Lent()...)
	end(err)
	if err != nil {
		return fmt.Errorf("the agent's work could not be read from its workspace: %w", err)
	}
	t.replaceEarlier(artifacts)
	t.report.Work(artifacts, notice)
	return nil
}
