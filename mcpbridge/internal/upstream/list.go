package upstream

import (
	"context"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// maxEmptyPages is how many pages in a row may hold only a token, as they do where
// an agent filters after it has paged.
const maxEmptyPages = 100

// List returns one page of the agent's tasks, newest first, and the token of
// the next page if there is one.
func (a *Agent) List(ctx context.Context, request a2a.ListTasksRequest) (tasks []*a2a.Task, next string, err error) {
	for range maxEmptyPages {
		err = a.callWithTimeout(ctx, func(ctx context.Context, e *Endpoint) error {
			page, err := e.client.ListTasks(ctx, &request)
			if tasks, next = nil, ""; err != nil || page == nil {
				return err
			}
			tasks = slices.DeleteFunc(page.Tasks, func(task *a2a.Task) bool { return task == nil })
			if page.NextPageToken != request.PageToken { // or it would never end
				next = page.NextPageToken
			}
			return nil
		})
		if err != nil || len(tasks) > 0 || next == "" {
			return tasks, next, err
		}
		request.PageToken = next
	}
	return nil, "", fmt.Errorf("the list was cut after %d empty pages in a row", maxEmptyPages)
}

// HasContext reports whether the agent has a task in a conversation.
func (a *Agent) HasContext(ctx context.Context, contextID string) (bool, error) {
	tasks, _, err := a.List(ctx, a2a.ListTasksRequest{ContextID: contextID, PageSize: 1, HistoryLength: new(0)})
	return len(tasks) > 0, err
}
