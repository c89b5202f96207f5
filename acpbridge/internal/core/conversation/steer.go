package conversation

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/turn"
)

// Steer gives a message to a task's running turn, and calls sending just before. The error is a refusal that says what to do instead.
func (m *Manager) Steer(ctx context.Context, id a2a.TaskID, message []*a2a.Part, sending func()) error {
	m.mu.Lock()
	task := m.tasks[id]
	m.mu.Unlock()
	if task == nil {
		return turn.ErrNoTurn
	}
	return task.steering.Send(ctx, message, sending)
}
