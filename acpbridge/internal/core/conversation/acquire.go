package conversation

import (
	"context"
	"errors"
	"fmt"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/report"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

// acquire returns the conversation's adapter: the live one, or else one from the pool
// that runs the conversation's spec.
func (t *Task) acquire(ctx context.Context) (*pool.Instance, error) {
	m, c := t.manager, t.entry.conversation
	if instance := m.instanceOf(c); instance != nil {
		if instance.Reuse() {
			return instance, nil
		}
		// Two processes must never share a session's history.
		if err := instance.Wait(ctx); err != nil {
			return nil, err
		}
	}

	record, known, err := m.Record(ctx, t.key)
	if err != nil {
		return nil, fmt.Errorf("the conversation could not be read: %w", err)
	}
	request := pool.Request{Spec: m.cfg.Spec, IDs: t.events.IDs(), Full: t.sayPoolIsFull}
	if known {
		switch request.Workspace, err = m.cfg.Workspaces.Open(record.Workspace, record.Spec.Source); {
		case errors.Is(err, workspace.ErrGone): // and the session's history with it
			t.events.Emit(telemetry.Trouble{Kind: telemetry.WorkspaceLost, Err: err})
			t.report.Notice("This conversation's workspace is gone, so the agent works in a new one.")
		case err != nil:
			return nil, err
		default:
			request.Spec = record.Spec.Under(m.cfg.Spec)
			request.Session, request.SpentUSD = acp.SessionId(record.SessionID), record.Budget.CostUSD
		}
	}
	instance, err := m.cfg.Pool.Acquire(ctx, request)
	if err != nil {
		return nil, err
	}

	record.Key, record.Spec = t.key, request.Spec
	if request.Workspace == nil {
		record.Workspace, record.Spec.Source = instance.Workspace.Name, instance.Workspace.Source
		if err := instance.KeepWorkspace(func() error { return t.save(ctx, record) }); err != nil {
			return nil, err
		}
		t.report.Notice(instance.Workspace.Notice(ctx))
	}
	c.record.Store(&record)
	switch {
	case instance.Adapter.Restored:
		c.memory = report.Resumed
	case record.SessionID != "":
		c.memory = report.Restarted
	default:
		c.memory = report.Fresh
	}
	m.attach(t.key, instance)
	return instance, nil
}

func (t *Task) sayPoolIsFull(size int) (over func()) {
	return t.report.Waiting(t.manager.cfg.Turns.Heartbeat, func() string {
		return fmt.Sprintf("Waiting for an adapter: all %d (ACP_MAX_ADAPTERS) are at work.", size)
	})
}

func (t *Task) save(ctx context.Context, record domain.Conversation) error {
	if err := t.manager.cfg.Store.SaveConversation(context.WithoutCancel(ctx), record); err != nil {
		return fmt.Errorf("the conversation could not be saved: %w", err)
	}
	t.entry.conversation.record.Store(&record)
	return nil
}
