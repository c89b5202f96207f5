package upstream

import (
	"context"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// List returns one page of the agent's tasks, newest first, and the token of
// the next page if there is one.
func (a *Agent) List(ctx context.Context, request a2a.ListTasksRequest) (tasks []*a2a.Task, next string, err error) {
	err = a.callWithTimeout(ctx, func(ctx context.Context, e *Endpoint) error {
		page, err := e.client.ListTasks(ctx, &request)
		if err != nil || page == nil {
			return err
		}
		tasks = slices.DeleteFunc(page.Tasks, func(task *a2a.Task) bool { return task == nil })
		// To follow the token of an empty page, or the same token again, might never end.
		if len(tasks) > 0 && page.NextPageToken != request.PageToken {
			next = page.NextPageToken
		}
		return nil
	})
	return tasks, next, err
}

// HasContext reports whether the agent has a task in a conversation.
func (a *Agent) HasContext(ctx context.Context, contextID string) (bool, error) {
	tasks, _, err := a.List(ctx, a2a.ListTasksRequest{ContextID: contextID, PageSize: 1, HistoryLength: new(0)})
	return len(tasks) > 0, err
}
