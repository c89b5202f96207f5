package upstream

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// longestHistory stands for "all". Some agents give no history unless they get a length.
const longestHistory = 1_000_000

// GetWithHistory is Get with all of the task's history.
func (a *Agent) GetWithHistory(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	return a.callForTask(ctx, id, func(ctx context.Context, e *Endpoint) (*a2a.Task, error) {
		return e.client.GetTask(ctx, &a2a.GetTaskRequest{ID: id, HistoryLength: new(longestHistory)})
	})
}
