package agent

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/tracing"
)

// logStart records the start of an execution, without the caller's text.
func (a *Agent) logStart(ctx context.Context, req *a2asrv.ExecutorContext) {
	a.Calls.Info().Func(about(req.TaskInfo(), req.User.Name, tracing.ID(ctx))).Bool("reply", req.StoredTask != nil).Msg("task.start")
}

// LogOutcome records the end of an execution. The server calls it, since some endings
// are its own and never pass through Execute.
func (a *Agent) LogOutcome(outcome a2aserver.Outcome) {
	event := "task.failed"
	switch outcome.State {
	case a2a.TaskStateInputRequired:
		event = "task.input_required"
	case a2a.TaskStateCompleted:
		event = "task.finish"
	case a2a.TaskStateCanceled:
		event = "task.cancel"
	default:
	}
	task := a2a.TaskInfo{TaskID: outcome.TaskID, ContextID: outcome.ContextID}
	a.Calls.Info().Func(about(task, outcome.Owner, outcome.TraceID)).Stringer("state", outcome.State).Str("reason", outcome.Text).Msg(event)
}

// about gives a record the fields that all of a task's records have.
func about(task a2a.TaskInfo, caller, traceID string) func(*zerolog.Event) {
	return func(record *zerolog.Event) {
		record.Str("taskId", string(task.TaskID)).Str("contextId", task.ContextID)
		if caller != "" {
			record.Str("caller", caller)
		}
		if traceID != "" {
			record.Str("traceId", traceID)
		}
	}
}
