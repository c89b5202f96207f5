package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/report"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/options"
)

// This file carries a task over a restart.

const healthPoll = 250 * time.Millisecond

// Why a task that was running cannot go on.
var (
	errUnknown    = errors.New("the version that ran it kept no record of how far it had got")
	errSecond     = errors.New("it had gone on after a restart once already")
	errSecondLoss = errors.New("it had gone on after the loss of a replica once already")
	errShared     = errors.New("a task in ACP_CWD never goes on by itself")
	errNoSession  = errors.New("the agent's session could not be restored")
)

func (t *Task) cannotGoOn(reason error) translate.Outcome {
	event := "the bridge was restarted"
	if t.manager.cfg.Saves != nil {
		event = "its replica was lost or shut down"
	}
	// The reason is only quoted: whatever its kind, the task has begun, and so fails.
	return translate.Outcome{Err: fmt.Errorf("%s while the task was running, and %s. Its saved output is kept; send the message again, with a new messageId", event, reason.Error())}
}

// Checkpoint returns how far a stored task has got.
func (m *Manager) Checkpoint(ctx context.Context, id a2a.TaskID) (domain.Checkpoint, error) {
	return m.cfg.Store.Checkpoint(ctx, id)
}

// GoOn queues a task whose message may have reached the agent before a restart. The message is not sent again.
func (m *Manager) GoOn(ctx context.Context, key domain.Key, stored *a2a.Task, c domain.Checkpoint) (*Task, error) {
	t := m.newTask(ctx, Request{Key: key, Task: stored.ID, Place: c.Delivered, Stored: stored, Checkpoint: c, Accepted: true})
	t.interrupted, t.resumable = stored, true
	return m.start(ctx, t, t.goOn)
}

// goOn has the agent finish its turn, unless the turn was over or cannot be taken up again.
func (t *Task) goOn(ctx context.Context) translate.Outcome {
	c := t.checkpoint.get()
	stopReason, closed := translate.AnswerClosed(t.interrupted)
	switch {
	case c.Unknown:
		return t.cannotGoOn(errUnknown)
	case c.Failure != "":
		return translate.Outcome{Err: errors.New(c.Failure)}
	case closed:
		if err := t.reopenWorkspace(ctx); err != nil {
			return t.cannotGoOn(err)
		}
		return translate.Outcome{StopReason: stopReason}
	case c.WentOn && t.manager.cfg.Saves == nil:
		return t.cannotGoOn(errSecond)
	}
	record, _, err := t.manager.Record(ctx, t.key)
	if err == nil && !record.Spec.Source.Made() {
		err = errShared
	}
	if err == nil && t.manager.cfg.Saves != nil {
		err = t.findSavedPoint(ctx)
	}
	if err != nil {
		return t.cannotGoOn(err)
	}
	outcome := t.run(ctx, nil)
	if outcome.Err != nil && t.workspace == nil {
		outcome.Err = t.cannotGoOn(outcome.Err).Err
	}
	return outcome
}

// findSavedPoint sees how much of the interrupted turn was saved. A replica that has handed the task over has saved it all.
func (t *Task) findSavedPoint(ctx context.Context) error {
	last, err := t.manager.cfg.Saves.Store.Save(ctx, t.key)
	if err != nil {
		return err
	}
	t.startsAgain = last.SessionID == ""
	if t.wentBack = t.startsAgain || last.Behind; t.wentBack && t.checkpoint.get().WentOn {
		return errSecondLoss
	}
	if t.startsAgain {
		t.options.Checkout, err = options.ReadCheckout(translate.Request(t.interrupted))
	}
	return err
}

// reopenWorkspace is for a task that has only its work left to hand over.
func (t *Task) reopenWorkspace(ctx context.Context) error {
	if err := t.awaitFirst(ctx); err != nil {
		return err
	}
	if err := t.awaitAgent(ctx); err != nil { // git runs in the agent's kind of sandbox
		return err
	}
	record, _, err := t.manager.Record(ctx, t.key)
	if err == nil {
		err = t.takeUp(ctx, &record)
	}
	if err == nil {
		t.workspace, err = t.manager.cfg.Workspaces.Open(record.Workspace, record.Spec.Source)
	}
	t.mayWrite = err == nil && !record.Spec.Choices.ReadOnly
	return err
}

// goOnPrompt is what an interrupted turn's session is told, if this is that session.
func (t *Task) goOnPrompt(instance *pool.Instance) ([]acp.ContentBlock, error) {
	if t.startsAgain {
		return translate.StartAgain(instance.Workspace, t.interrupted, instance.Adapter.Capabilities.PromptCapabilities)
	}
	c := t.entry.conversation
	// A first turn may be handed over before the agent has stored its session. The request is all that it then lacks.
	handedOverFirst := t.manager.cfg.Saves != nil && !t.wentBack && c.record.Load().Budget.Turns <= 1
	if c.memory != report.Resumed && c.memory != report.Live && !handedOverFirst {
		return nil, errNoSession
	}
	return translate.GoOn(instance.Workspace, t.interrupted, t.wentBack)
}

// markSent records that the agent may have the task's latest message. It is called just before the prompt is written.
func (t *Task) markSent(instance *pool.Instance, goingOn bool) error {
	alone := t.manager.cfg.Saves == nil
	if goingOn { // first, so that it is stored with the mark
		t.sayItGoesOn()
	}
	if err := t.markWorking(instance.Workspace, instance.Adapter.Session); err != nil {
		return err
	}
	if err := t.checkpoint.save(func(c *domain.Checkpoint) {
		c.Delivered, c.WentOn, c.Notices = int(t.place.Load()), c.WentOn || goingOn && (alone || t.wentBack), t.report.Notices()
	}); err != nil {
		return err
	}
	abilities := instance.Adapter.Capabilities
	t.resumable = (!alone || !t.checkpoint.get().WentOn) && instance.Workspace.Source.Made() && (abilities.LoadSession || abilities.SessionCapabilities.Resume != nil)
	return nil
}

func (t *Task) sayItGoesOn() {
	switch {
	case t.manager.cfg.Saves == nil:
		t.report.Notice("The bridge was restarted while the task was running, and the agent went on from where it was.")
	case t.startsAgain:
		t.report.Notice("The replica that ran the task was lost before it had saved anything, so the task started again from its message.")
	case t.wentBack:
		t.report.Notice("The replica that ran the task was lost. The files and the agent's memory went back to the last saved point, and the agent went on from there.")
	default:
		t.report.Notice("The task was handed to another replica while it was running, and the agent went on from where it was.")
	}
	if t.wentBack {
		t.report.Write((*translate.Task).SeparateAttempts)
	}
}

// outlivesShutdown reports whether a shutdown has stopped a task that the next run of the bridge can take up.
func (t *Task) outlivesShutdown(ctx context.Context, outcome translate.Outcome) bool {
	if outcome.Err == nil || !errors.Is(cmp.Or(context.Cause(ctx), outcome.Err), pool.ErrShutdown) {
		return false
	}
	return t.report.Parked() || t.resumable || t.checkpoint.get().Delivered < int(t.place.Load())
}

// acquireWhenReady gives a task that a restart has kept a second try: a bridge may well start before its agent can.
func (t *Task) acquireWhenReady(ctx context.Context) (*pool.Instance, error) {
	instance, err := t.acquireUpdated(ctx)
	if err != nil && t.accepted && t.manager.cfg.Pool.Health(ctx) != nil && t.awaitAgent(ctx) == nil {
		return t.acquireUpdated(ctx)
	}
	return instance, err
}

// awaitAgent returns nil once adapters start. It waits until the bridge has run for as long as an agent may be silent.
func (t *Task) awaitAgent(ctx context.Context) error {
	m := t.manager
	err := m.cfg.Pool.Health(ctx)
	if err == nil {
		return nil
	}
	m.awaitingAgent.Add(1)
	defer m.awaitingAgent.Add(-1)
	defer t.report.Waiting(m.cfg.Turns.Heartbeat, func() string { return "Waiting for the agent, which is not ready after the bridge's restart." })()
	for tick := time.Tick(healthPoll); err != nil && time.Since(m.started) < m.cfg.Turns.SilenceTimeout; err = m.cfg.Pool.Health(ctx) {
		select {
		case <-tick:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return err
}

// AwaitsAgent reports whether a task is held up by an agent that has not been ready since a restart.
func (m *Manager) AwaitsAgent() bool { return m.awaitingAgent.Load() > 0 }

// lost is the task's [translate.Lost]. What the task itself collected before a restart is collected again.
func (t *Task) lost(ctx context.Context, task a2a.TaskID, artifact a2a.ArtifactID) (bool, error) {
	if task == t.id {
		return true, nil
	}
	return t.manager.cfg.Store.EndedWithout(ctx, task, artifact)
}

// replaceEarlier has artifacts take the place of those that the task had stored before a restart.
func (t *Task) replaceEarlier(artifacts []*a2a.Artifact) {
	if t.interrupted == nil {
		return
	}
	for _, earlier := range t.interrupted.Artifacts {
		if i := slices.IndexFunc(artifacts, func(a *a2a.Artifact) bool { return a.Name == earlier.Name }); i >= 0 {
			artifacts[i].ID = earlier.ID
		}
	}
}
