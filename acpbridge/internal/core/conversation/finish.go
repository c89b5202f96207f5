package conversation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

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
	t.handOver(context.WithoutCancel(ctx), &outcome)
	if t.workspace != nil && t.entry != nil {
		t.entry.conversation.ending = t.released.raised
	}
	t.dequeue()
	t.manager.mu.Lock()
	delete(t.manager.tasks, t.id)
	t.manager.mu.Unlock()
	t.report.End(outcome)
}

// handOver closes the answer and sends the work. Whoever finds the answer closed takes the
// work for done, so at a replica that waits until the work is saved.
func (t *Task) handOver(ctx context.Context, outcome *translate.Outcome) {
	fail := func(err error) {
		switch {
		case err == nil:
		case outcome.Err == nil && !outcome.Canceled:
			outcome.Err = err
		default: // the ending has a cause already
			t.report.Work(nil, "Also, "+err.Error()+".")
		}
	}
	alone := t.manager.cfg.Saves == nil
	if alone {
		t.closeAnswer(outcome.Err)
	}
	var artifacts []*a2a.Artifact
	var notice string
	if t.mayWrite && (!t.report.Parked() || outcome.Canceled) {
		var err error
		artifacts, notice, err = t.collect(ctx)
		fail(err)
	}
	if !alone {
		if t.entry != nil && t.workspace != nil {
			fail(t.saveFiles(ctx, false))
		}
		t.closeAnswer(outcome.Err)
	}
	t.report.Work(artifacts, notice)
}

func (t *Task) closeAnswer(failure error) {
	if _, closed := translate.AnswerClosed(t.interrupted); t.workspace == nil || closed {
		return
	}
	if failure != nil { // or a restart would take a closed answer for a success
		_ = t.checkpoint.save(func(c *domain.Checkpoint) { c.Failure = failure.Error() }) // the ending has a cause already
	}
	t.report.CloseAnswer()
}

// collect returns the files or patches that the task made. If another task is first in
// the queue by now, it leaves them, and they come back with that one.
func (t *Task) collect(ctx context.Context) (_ []*a2a.Artifact, notice string, _ error) {
	cfg := &t.manager.cfg
	if t.entry == nil {
		if t.entry = t.manager.enqueueIfIdle(t.key); t.entry == nil {
			return nil, "", nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	defer context.AfterFunc(cfg.GraceOver, cancel)()
	end := t.events.Begin(telemetry.Collecting)
	artifacts, notice, err := translate.Work(ctx, t.workspace, t.id, t.lost, cfg.Events.Lent()...)
	end(err)
	if err != nil {
		return nil, "", fmt.Errorf("the agent's work could not be read from its workspace: %w", err)
	}
	t.replaceEarlier(artifacts)
	return artifacts, notice, nil
}
