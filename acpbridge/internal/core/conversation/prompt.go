package conversation

import (
	"context"
	"errors"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/report"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/core/turn"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// takeTurn gives a message to the conversation's adapter. The error says why it did not get so far.
func (t *Task) takeTurn(ctx context.Context, message []*a2a.Part) (turn.Result, error) {
	m, c := t.manager, t.entry.conversation
	// The ending of the task before is stored first. So a restart finds one task running, and with its own options.
	if err := await(ctx, c.ending); err != nil {
		return turn.Result{}, err
	}
	instance, err := t.acquireWhenReady(ctx)
	if err == nil { // the operator may have changed the login since the start
		err = t.manager.cfg.Spending.Caps().Covers(instance.Credential().Metered, instance.Credential().Kind)
	}
	if err == nil {
		err = await(ctx, t.stored.raised)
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

	prompt, err := t.promptFor(instance, message)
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
	before, resumable := t.checkpoint.get(), t.resumable
	var unmarked error
	result := turn.Run(ctx, m.cfg.Turns, turn.Request{
		Prompt: t.briefMove(instance.Workspace, c.brief(instance.Workspace, prompt)), Instance: instance, Report: t.report, Account: t.account, Events: t.events, Arrived: t.arrived, Replies: t.replies,
		Steering: &t.steering, Gap: t.checkpoint.noteGap,
		Asking: func(asking bool) {
			if asking { // a reply may be long in coming. If this fails, the save at the turn's end decides.
				_ = t.saveFiles(ctx, true)
			}
			t.asking.Store(asking)
			m.setAsking(t.entry, asking)
		},
		Sending: func() error {
			if unmarked = t.markSent(instance, message == nil); unmarked != nil {
				return unmarked
			}
			t.report.Remembered(c.memory)
			t.events.Emit(telemetry.TurnStarted{Session: string(c.memory)})
			t.workspace, t.arrived, c.memory = instance.Workspace, time.Time{}, report.Live
			c.briefing = ""
			t.mayWrite = t.mayWrite || !record.Spec.Choices.ReadOnly
			return nil
		},
	})
	if result.NotSent {
		t.checkpoint.saveSoon(func(c *domain.Checkpoint) { c.Delivered, c.WentOn = before.Delivered, before.WentOn })
		t.resumable = resumable
	} else {
		result.Usage, t.unbilled = result.Usage.Plus(t.unbilled), domain.Budget{}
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
	if !result.NotSent {
		t.checkpoint.saveSoon(func(c *domain.Checkpoint) {
			c.Usage, c.Unbilled, c.Notices = c.Usage.Plus(result.Usage), domain.Budget{}, t.report.Notices()
		})
	}
	if result.AdapterStops {
		_ = instance.Wait(context.WithoutCancel(ctx)) // the task ends when the processes are gone
	}
	return result, unmarked
}

// promptFor turns a message into a prompt. With no message, the agent is told to go on.
func (t *Task) promptFor(instance *pool.Instance, message []*a2a.Part) ([]acp.ContentBlock, error) {
	if message == nil {
		return t.goOnPrompt(instance)
	}
	prompt, err := translate.Prompt(instance.Workspace, message, instance.Adapter.Capabilities.PromptCapabilities)
	if errors.Is(err, translate.ErrRefused) {
		err = translate.Rejection("The message was not passed on: " + err.Error() + ".")
	}
	return prompt, err
}

// await waits until done is closed, unless it is nil.
func await(ctx context.Context, done <-chan struct{}) error {
	if done == nil {
		return nil
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
