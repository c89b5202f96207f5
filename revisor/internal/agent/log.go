package agent

import (
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/shared/a2aserver"
)

// logStart records the start of a turn, without the caller's text.
func (a *Agent) logStart(req *a2asrv.ExecutorContext) {
	a.record(req.TaskInfo(), req.User.Name).Bool("reply", req.StoredTask != nil).Msg("task.start")
}

// LogOutcome records the end of a turn. The server calls it, since some endings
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
	record := a.record(a2a.TaskInfo{TaskID: outcome.TaskID, ContextID: outcome.ContextID}, outcome.Owner)
	if outcome.Text != "" {
		record.Str("reason", outcome.Text)
	}
	record.Stringer("state", outcome.State).Msg(event)
}

func (a *Agent) record(task a2a.TaskInfo, caller string) *zerolog.Event {
	record := a.Calls.Info().Str("taskId", string(task.TaskID)).Str("contextId", task.ContextID)
	if caller != "" {
		record.Str("caller", caller)
	}
	return record
}
