package executor

import (
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
)

var _ a2aserver.Steerer = (*Executor)(nil)

// Steer passes a message for a task that is at work to its turn.
func (e *Executor) Steer(ctx context.Context, call *a2asrv.ExecutorContext) error {
	if parts.Blank(options.WithoutCheckout(call.Message.Parts)) {
		return errors.New("it is empty; to follow the task, subscribe to it")
	}
	if err := e.checkUnchanged(ctx, call); err != nil {
		return err
	}
	err := e.Conversations.Steer(ctx, call.TaskID, call.Message.Parts, func() {
		emitTaken(ctx, e.eventsOf(call), domain.EntrySteer, call.Message, nil) // before the agent can act on it
	})
	e.eventsOf(call).Emit(telemetry.Steered{Parts: len(call.Message.Parts), Err: err})
	return err
}
