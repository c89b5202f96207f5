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

// acquire returns an adapter that runs the conversation's spec with the task's options, and
// stores those. If one is refused, the conversation stays as it was.
func (t *Task) acquire(ctx context.Context) (*pool.Instance, error) {
	m, c := t.manager, t.entry.conversation
	record, known, err := m.Record(ctx, t.key)
	if err != nil {
		return nil, fmt.Errorf("the conversation could not be read: %w", err)
	}
	spec, err := t.specFor(ctx, record, known)
	if err != nil {
		return nil, err
	}
	if err := c.permit.Await(ctx, t.makeWay); err != nil {
		return nil, err
	}
	if known {
		if err := t.takeUp(ctx, &record); err != nil {
			return nil, err
		}
	}
	instance, err := t.liveInstance(ctx, spec, record)
	live := instance != nil
	if live {
		err = instance.Workspace.MendBaseline(ctx)
	} else if err == nil {
		instance, err = t.newInstance(ctx, spec, record, known)
	}
	if err != nil {
		return nil, err
	}
	model, effort := instance.Adapter.Chosen()
	if err = t.choose(ctx, instance, &spec.Choices); err == nil && instance.Workspace.Name == record.Workspace {
		if err = t.update(ctx, instance.Workspace); err != nil && spec.Choices != record.Spec.Choices && instance.Adapter.Choose(ctx, model, effort) != nil {
			instance.Evict("refused")
		}
	}
	if err != nil {
		if !live {
			instance.Evict("refused")
			<-instance.Stopped() // before the next task starts another in its workspace
		}
		return nil, err
	}

	changed := spec.Choices != record.Spec.Choices
	record.Key, record.Spec = t.key, spec
	switch {
	case instance.Workspace.Name != record.Workspace:
		record.Workspace, record.Spec.Source, record.Spec.Hosts = instance.Workspace.Name, instance.Workspace.Source, nil
		if err := instance.KeepWorkspace(func() error { return t.save(ctx, record) }); err != nil {
			return nil, err
		}
		t.current = true
		t.holdNew(instance.Workspace)
		t.report.Notice(instance.Workspace.Notice(ctx))
	case changed:
		err = t.save(ctx, record)
	default:
		c.record.Store(&record)
	}
	if !live {
		c.memory = memoryOf(instance, record)
		m.attach(t.key, instance)
	}
	return instance, err
}

// liveInstance returns the conversation's adapter, or nil once it has none that can run the spec.
func (t *Task) liveInstance(ctx context.Context, spec domain.Spec, record domain.Conversation) (*pool.Instance, error) {
	instance := t.manager.instanceOf(t.entry.conversation)
	if instance == nil || instance.Reuse(spec) && (!instance.StandsBy() || t.restoreSession(ctx, instance, spec, record)) {
		return instance, nil
	}
	return nil, instance.Wait(ctx) // two processes must never share a session's history
}

// newInstance gets an adapter from the pool, in the conversation's workspace if it has one.
func (t *Task) newInstance(ctx context.Context, spec domain.Spec, record domain.Conversation, known bool) (_ *pool.Instance, err error) {
	m, end := t.manager, t.events.Begin(telemetry.StartingAdapter)
	defer func() { end(err) }()
	request := pool.Request{Spec: spec, IDs: t.events.IDs(), Full: t.sayPoolIsFull}
	if known {
		switch request.Workspace, err = m.cfg.Workspaces.Open(record.Workspace, spec.Source); {
		case errors.Is(err, workspace.ErrGone): // and the session's history with it
			t.events.Emit(telemetry.Trouble{Kind: telemetry.WorkspaceLost, Err: err})
			if !t.startsAgain {
				t.report.Notice("This conversation's workspace is gone, so the agent works in a new one.")
			}
			if request.Spec.Hosts, request.Spec.Source.Commit = nil, ""; !spec.Source.Named() {
				request.Spec.Source = m.cfg.Spec.Source
			} else if spec.Source.Sent {
				request.Spec.Source.Checkout = t.options.Checkout
			}
			if err := t.fetch(ctx, request.Spec.Source); err != nil {
				return nil, err
			}
		case err != nil:
			return nil, err
		default:
			if err := t.mend(ctx, request.Workspace); err != nil {
				return nil, err
			}
			if t.formerDir(request.Workspace) == "" || !m.cfg.Saves.TiedToFolder {
				request.Session, request.Spent = acp.SessionId(record.SessionID), record.Budget
			}
		}
	}
	return m.cfg.Pool.Acquire(ctx, request)
}

// mend tells caller and agent of deleted files, and sees to it that a patch can be made before the agent works for one.
func (t *Task) mend(ctx context.Context, ws *workspace.Workspace) error {
	if ws.Emptied {
		t.events.Emit(telemetry.Trouble{Kind: telemetry.WorkspaceLost, Err: errors.New("its files were deleted")})
		t.report.Notice("The files of this conversation's workspace were deleted, so the agent goes on in an empty folder.")
		t.entry.conversation.briefing += " Your working folder was deleted since your last turn, and is now empty."
	}
	return ws.MendBaseline(ctx)
}

func memoryOf(started *pool.Instance, record domain.Conversation) report.Memory {
	switch {
	case started.Adapter.Restored:
		return report.Resumed
	case record.SessionID != "":
		return report.Restarted
	}
	return report.Fresh
}

// makeWay offers the conversation's adapter to those who go first.
func (t *Task) makeWay(size int) (over func()) {
	if instance := t.manager.instanceOf(t.entry.conversation); instance != nil {
		instance.Rest(t.manager.cfg.IdleTimeout)
	}
	return t.sayPoolIsFull(size)
}

func (t *Task) sayPoolIsFull(size int) (over func()) {
	end := t.events.Begin(telemetry.AwaitingAdapter)
	quiet := t.report.Waiting(t.manager.cfg.Turns.Heartbeat, func() string {
		return fmt.Sprintf("Waiting for an adapter: all %d (ACP_MAX_ADAPTERS) are at work, or kept for other callers.", size)
	})
	return func() { quiet(); end(nil) }
}

func (t *Task) save(ctx context.Context, record domain.Conversation) error {
	if err := t.manager.cfg.Store.SaveConversation(context.WithoutCancel(ctx), record); err != nil {
		return fmt.Errorf("the conversation could not be saved: %w", err)
	}
	t.entry.conversation.record.Store(&record)
	return nil
}
