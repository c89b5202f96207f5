package a2aagent

import (
	"context"
	"iter"
	"slices"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// handler puts the scripts behind the SDK's transports. The SDK's own request
// handler would not do: it refuses the event orders that a test wants to send.
// It is left the calls that are not played, which it refuses.
type handler struct {
	a2asrv.RequestHandler
	agent *Agent
}

func (h handler) send(ctx context.Context, req *a2a.SendMessageRequest, streaming bool) *call {
	return h.agent.begin(ctx, func(r *Request) {
		r.Method, r.Streaming, r.Message, r.Config = Send, streaming, req.Message, req.Config
		if req.Message != nil {
			r.TaskID = req.Message.TaskID
		}
	})
}

func (h handler) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return h.send(ctx, req, true).events(ctx)
}

func (h handler) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	c := h.send(ctx, req, false)
	// The script may be far ahead of this loop, so the answer is put together
	// from the events up to here and not read from the store.
	var seen tasks
	if c.before != nil {
		seen.apply(c.ids, c.before)
	}
	for event, err := range c.events(ctx) {
		if err != nil {
			return nil, err
		}
		if message, ok := event.(*a2a.Message); ok {
			return message, nil
		}
		seen.apply(c.ids, event)
		// A reply's first snapshot may still show the question that it answers.
		_, snapshot := event.(*a2a.Task)
		stale := snapshot && c.req.TaskID != "" && needsCaller(stateOf(event))
		if !stale && (halted(stateOf(event)) || req.Config != nil && req.Config.ReturnImmediately) {
			break
		}
	}
	answer := seen.findOrMake(c.ids)
	if stored := h.agent.Task(answer.ID); stored != nil {
		answer.History = stored.History
	}
	return answer, nil
}

func (h handler) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return h.agent.begin(ctx, func(r *Request) { r.Method, r.Streaming, r.TaskID = Subscribe, true, req.ID }).events(ctx)
}

func (h handler) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	task, err := h.taskAfter(ctx, Get, req.ID)
	if err == nil && req.HistoryLength != nil {
		task.History = task.History[max(0, len(task.History)-max(0, *req.HistoryLength)):]
	}
	return task, err
}

func (h handler) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return h.taskAfter(ctx, Cancel, req.ID)
}

func (h handler) taskAfter(ctx context.Context, method Method, id a2a.TaskID) (*a2a.Task, error) {
	if err := h.agent.playThrough(ctx, method, id); err != nil {
		return nil, err
	}
	if task := h.agent.Task(id); task != nil {
		return task, nil
	}
	return nil, a2a.ErrTaskNotFound
}

// playThrough runs the script of a call that has a single answer.
func (a *Agent) playThrough(ctx context.Context, method Method, id a2a.TaskID) error {
	for _, err := range a.begin(ctx, func(r *Request) { r.Method, r.TaskID = method, id }).events(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}

// ListTasks lists the newest task first. A page token is an offset.
func (h handler) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	if err := h.agent.playThrough(ctx, List, ""); err != nil {
		return nil, err
	}
	h.agent.mu.Lock()
	defer h.agent.mu.Unlock()
	found := []*a2a.Task{}
	for _, task := range slices.Backward(h.agent.tasks.all) {
		if req.ContextID != "" && req.ContextID != task.ContextID || req.Status != "" && req.Status != task.Status.State {
			continue
		}
		task = copyTask(task)
		if !req.IncludeArtifacts {
			task.Artifacts = nil
		}
		found = append(found, task)
	}
	page := &a2a.ListTasksResponse{TotalSize: len(found), PageSize: req.PageSize}
	if page.PageSize <= 0 {
		page.PageSize = 50
	}
	offset, _ := strconv.Atoi(req.PageToken) // no token is the first page
	offset = min(max(offset, 0), len(found))
	page.Tasks = found[offset:]
	if len(page.Tasks) > page.PageSize {
		page.Tasks, page.NextPageToken = page.Tasks[:page.PageSize], strconv.Itoa(offset+page.PageSize)
	}
	return page, nil
}
