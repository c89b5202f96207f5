package tasks

import (
	"context"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// This file has the operations for the agent's operator, who acts in a caller's place.

// ErrCanceledByOperator is a kind of [ErrCanceled].
var ErrCanceledByOperator = fmt.Errorf("%w, through its operator", ErrCanceled)

var canceledByOperator = decision{a2a.TaskStateCanceled, "The operator canceled the task."}

// SendAsOperator is a2aserver.Member.Send.
func (m *Manager) SendAsOperator(ctx context.Context, message *a2a.Message, fits func(a2a.TaskStatus) error) (*a2a.Task, error) {
	e, err := m.newExecution(ctx, &a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: true}}, nil)
	if err != nil {
		return nil, err
	}
	e.fits = fits
	if err := m.deliver(ctx, e); err != nil {
		return nil, err
	}
	result, err := m.awaitAnswer(ctx, e)
	if err != nil {
		return nil, err
	}
	// A task that is turned away at once ends under the lock under which it is made.
	id := result.TaskInfo().TaskID
	if t := m.find(ctx, id); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
	}
	return m.get(ctx, e.request.User.Name, id, taskstore.View{HistoryLength: new(0), OmitArtifacts: true})
}

// CancelAsOperator is a2aserver.Member.Cancel.
func (m *Manager) CancelAsOperator(ctx context.Context, id a2a.TaskID) error {
	_, err := m.cancel(ctx, id, canceledByOperator, ErrCanceledByOperator, taskstore.View{HistoryLength: new(0), OmitArtifacts: true})
	return err
}

// checkFit asks the sender whether its message is meant for the task as it is now. The task is locked.
func (e *execution) checkFit(status a2a.TaskStatus) error {
	if e.fits == nil {
		return nil
	}
	return e.fits(status)
}
