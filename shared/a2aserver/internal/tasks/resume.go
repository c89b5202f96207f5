package tasks

import (
	"context"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
)

// Resumer is a2aserver.Resumer.
type Resumer interface {
	Prepare(*a2asrv.ExecutorContext)
	Resume(context.Context, []*a2asrv.ExecutorContext) error
}

func (m *Manager) resumes() bool {
	_, ok := m.Executor.(Resumer)
	return ok
}

// resume shows the executor the tasks that the last server left at work, and gives each an execution with no message.
func (m *Manager) resume(ctx context.Context, interrupted []*task) error {
	if len(interrupted) == 0 {
		return nil
	}
	var requests []*a2asrv.ExecutorContext
	for _, t := range interrupted {
		stored, err := t.read(ctx)
		if err != nil {
			return fmt.Errorf("read task %s: %w", t.id, err)
		}
		requests = append(requests, &a2asrv.ExecutorContext{TaskID: t.id, ContextID: t.contextID, StoredTask: stored, User: m.user(t.owner)})
	}
	if err := m.Executor.(Resumer).Resume(ctx, requests); err != nil {
		return err
	}
	for i, t := range interrupted {
		e := &execution{request: requests[i], answered: make(chan struct{})}
		e.ctx, e.stop = context.WithCancelCause(t.ctx)
		t.begin(e)
		m.adopt(t)
	}
	return nil
}

// endAtShutdown deals with a task that a shutdown has stopped before its ending. That of a [Resumer] is left for the next server.
func (t *task) endAtShutdown() {
	if !t.manager.resumes() {
		t.finish(stoppedByExit)
		return
	}
	t.end(a2aerr.New(a2a.ErrServerError, "%v; task %s is kept, so subscribe to it once the agent is back", ErrShutdown, t.id))
}
