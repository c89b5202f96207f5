package a2aserver

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/tasks"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/tracing/a2aspan"
)

// ErrCanceledByOperator is the kind of [ErrCanceled] that [Member.Cancel] causes.
var ErrCanceledByOperator = tasks.ErrCanceledByOperator

// Send takes a message from the agent's operator as if that caller had sent it, under the same
// checks and limits. It returns the task, with no history or artifacts, once the message is stored.
//
// If the message names a task, fits may refuse it with an error. It gets the task's status while that
// cannot change, so a reply reaches only the question that it was written for. It may be nil, and
// it is not asked about a repeat of a message that was taken.
func (m *Member) Send(ctx context.Context, caller string, message *a2a.Message, fits func(a2a.TaskStatus) error) (*a2a.Task, error) {
	m.answering.RLock()
	defer m.answering.RUnlock()
	open, err := m.manager()
	if err != nil {
		return nil, err
	}
	return a2aspan.Call(listen.WithCaller(ctx, caller), m.startSpan, "SendMessage", &a2a.SendMessageRequest{Message: message},
		func(ctx context.Context, _ *a2a.SendMessageRequest) (*a2a.Task, error) {
			return open.SendAsOperator(ctx, message, fits)
		})
}

// Cancel ends a caller's task in the operator's name, and waits for its ending.
func (m *Member) Cancel(ctx context.Context, caller string, id a2a.TaskID) error {
	open, err := m.manager()
	if err != nil {
		return err
	}
	_, err = a2aspan.Call(listen.WithCaller(ctx, caller), m.startSpan, "CancelTask", &a2a.CancelTaskRequest{ID: id},
		func(ctx context.Context, _ *a2a.CancelTaskRequest) (any, error) {
			return nil, open.CancelAsOperator(ctx, id)
		})
	return err
}
