package conversation

import (
	"context"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// standBy gives a conversation a standby in place of an adapter that has stopped, if the pool wants one.
// A replica does without, since it would have to keep the conversation's lease.
func (m *Manager) standBy(record *domain.Conversation, stopped *pool.Instance) {
	if record == nil || m.cfg.Saves != nil || !m.cfg.Pool.WantsStandby(stopped) {
		return
	}
	if tasks, _ := m.running(record.Key); len(tasks) > 0 {
		return // a parked one that is cancelled collects its work only if the queue is empty
	}
	e := m.enqueueIfIdle(record.Key) // no task may start an adapter there meanwhile
	if e == nil {
		return
	}
	defer m.dequeue(e)
	if m.instanceOf(e.conversation) != nil {
		return
	}
	ids := telemetry.IDs{Caller: record.Key.Owner, ContextID: record.Key.ContextID}
	if standby := m.cfg.Pool.StandBy(stopped, record.Spec, ids); standby != nil {
		m.attach(record.Key, standby)
	}
}

// restoreSession reports whether a standby has become the conversation's adapter. If not, a new start says why.
func (t *Task) restoreSession(ctx context.Context, standby *pool.Instance, spec domain.Spec, record domain.Conversation) bool {
	end := t.events.Begin(telemetry.StartingAdapter)
	err := standby.Restore(ctx, spec, acp.SessionId(record.SessionID), record.Budget)
	end(err)
	t.entry.conversation.memory = memoryOf(standby, record)
	return err == nil
}
