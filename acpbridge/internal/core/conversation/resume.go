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
)

// This file carries a task over a restart.

const healthPoll = 250 * time.Millisecond

// Why a task that was running cannot go on.
var (
	errUnknown   = errors.New("the version that ran it kept no record of how far it had got")
	errSecond    = errors.New("it had gone on after a restart once already")
	errShared    = errors.New("a task in ACP_CWD never goes on by itself")
	errNoSession = errors.New("the agent's session could not be restored")
)

func interrupted(reason error) error {
	// The reason is only quoted: whatever its kind, the task has begun, and so fails.
	return fmt.Errorf("the bridge was restarted while the task was running, and %s. Its saved output is kept; send the message again, with a new messageId", reason.Error())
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
		return translate.Outcome{Err: interrupted(errUnknown)}
	case c.Failure != "":
		return translate.Outcome{Err: errors.New(c.Failure)}
	case closed:
		if err := t.reopenWorkspace(ctx); err != nil {
			return translate.Outcome{Err: interrupted(err)}
		}
		return translate.Outcome{StopReason: stopReason}
	case c.WentOn:
		return translate.Outcome{Err: interrupted(errSecond)}
	}
	record, _, err := t.manager.Record(ctx, t.key)
	if err == nil && !record.Spec.Source.Made() {
		err = errShared
	}
	if err != nil {
		return translate.Outcome{Err: interrupted(err)}
	}
	outcome := t.run(ctx, nil)
	if outcome.Err != nil && t.workspace == nil {
		outcome.Err = interrupted(outcome.Err)
	}
	return outcome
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
		t.workspace, err = t.manager.cfg.Workspaces.Open(record.Workspace, record.Spec.Source)
	}
	t.mayWrite = err == nil && !record.Spec.Choices.ReadOnly
	return err
}

// goOnPrompt is what an interrupted turn's session is told, if this is that session.
func (t *Task) goOnPrompt(instance *pool.Instance) ([]acp.ContentBlock, error) {
	if memory := t.entry.conversation.memory; memory != report.Resumed && memory != report.Live {
		return nil, errNoSession
	}
	return translate.GoOn(instance.Workspace, t.interrupted)
}

// markSent records that the agent may have the task's latest message. It is called just before the prompt is written.
func (t *Task) markSent(instance *pool.Instance, goingOn bool) error {
	if goingOn { // first, so that it is stored with the mark
		t.report.Notice("The bridge was restarted while the task was running, and the agent went on from where it was.")
	}
	if err := t.checkpoint.save(func(c *domain.Checkpoint) {
		c.Delivered, c.WentOn, c.Notices = int(t.place.Load()), c.WentOn || goingOn, t.report.Notices()
	}); err != nil {
		return err
	}
	abilities := instance.Adapter.Capabilities
	t.resumable = !t.checkpoint.get().WentOn && instance.Workspace.Source.Made() && (abilities.LoadSession || abilities.SessionCapabilities.Resume != nil)
	return nil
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
