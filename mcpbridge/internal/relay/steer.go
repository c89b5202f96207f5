package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

// A message to a task that is at work steers it. Such a task moves on with or
// without the message, so its ending is no sign that the message arrived.

const (
	noteSteerAgain = "Wait for the task to end, then send the message with its contextId and no taskId; or cancel the task first."
	noteNotSteered = "The task did not get this message, and is not affected. " + noteSteerAgain
	noteSteerDoubt = "Nothing shows that the task got this message, so do not count on it. " + noteSteerAgain
)

// confirmSteering looks in the task's history for a message that got no answer.
func (s *sender) confirmSteering(ctx context.Context, message *a2a.Message, broken error) error {
	task, err := s.agent.Get(ctx, message.TaskID)
	if err != nil || !slices.ContainsFunc(task.History, func(m *a2a.Message) bool { return m != nil && m.ID == message.ID }) {
		return broken
	}
	s.apply(task)
	return nil
}

// notSteered reports on a message that a task refused or may not have got. It has
// no outcome, which would be read as the answer to the message.
func notSteered(ids result.IDs, why error) *result.Report {
	report := &result.Report{IDs: ids, Error: why.Error(), Note: noteSteerDoubt, NotSteered: true}
	switch {
	case upstream.FaultOf(why) == upstream.Refused:
		report.Error, report.Note = fmt.Sprintf("the running task refused the message: %v", why), noteNotSteered
	case errors.Is(why, errWaitOver):
		report.Error = "the wait ran out before the agent answered"
	}
	return report
}
