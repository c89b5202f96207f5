package tools

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/mcpbridge/internal/mcptask"
	"github.com/ambassy/ambassy/mcpbridge/internal/rpc"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
)

const (
	methodTasksUpdate mcp.MCPMethod = "tasks/update"
	// pollInterval can be short, because a poll is answered from memory.
	pollInterval = time.Second
)

type object = map[string]any

// own returns the method for a request that concerns an MCP task or is a plain ask, or nil.
func (s *Server) own(client rpc.Client, m *rpc.Message) rpc.Method {
	isCall := m.Method == mcp.MethodToolsCall
	switch client.Version {
	case mcp.ProtocolVersion20251125:
		if isCall && m.Params.Task != nil {
			return s.askAsTask
		}
		return map[mcp.MCPMethod]rpc.Method{
			mcp.MethodTasksGet: s.getTask, mcp.MethodTasksResult: s.taskResult, mcp.MethodTasksCancel: s.cancelTask, mcp.MethodTasksList: s.listTasks,
		}[m.Method]
	case mcp.ProtocolVersion20260728:
		if isCall && m.Params.Name == askName {
			if client.Tasks {
				return s.askOrTask
			}
			return s.plainAsk(m)
		}
		method := map[mcp.MCPMethod]rpc.Method{mcp.MethodTasksGet: s.getTask, methodTasksUpdate: s.updateTask, mcp.MethodTasksCancel: s.cancelTask}[m.Method]
		if method != nil && !client.Tasks {
			return lacksExtension
		}
		return method
	}
	return nil
}

func lacksExtension(context.Context, *rpc.Message) (any, *rpc.Error) {
	return nil, &rpc.Error{
		Code: mcp.MISSING_REQUIRED_CLIENT_CAPABILITY, Message: "the request does not declare the extension " + rpc.TasksExtension,
		Data: object{"requiredCapabilities": object{"extensions": object{rpc.TasksExtension: object{}}}},
	}
}

func describeTask(client rpc.Client, task state.Task) object {
	ttl, poll := "ttl", "pollInterval"
	if client.Modern() {
		ttl, poll = "ttlMs", "pollIntervalMs"
	}
	described := object{
		"taskId": task.ID, "status": task.Status,
		"createdAt": task.Created.UTC().Format(time.RFC3339Nano), "lastUpdatedAt": task.Updated.UTC().Format(time.RFC3339Nano),
		ttl: (task.Updated.Sub(task.Created) + state.Lifetime).Milliseconds(), poll: pollInterval.Milliseconds(),
	}
	if task.Message != "" {
		described["statusMessage"] = task.Message
	}
	return described
}

// modern adds what 2026-07-28 wants of every result.
func (s *Server) modern(result object) object {
	if result["resultType"] == nil {
		result["resultType"] = mcp.ResultTypeComplete
	}
	result["_meta"] = object{mcp.MetaKeyServerInfo: mcp.Implementation{Name: s.Name, Version: s.Version}}
	return result
}

// membersOf opens a JSON object of our own. Its values stay as they are written.
func membersOf(encoded json.RawMessage) object {
	var raw map[string]json.RawMessage
	_ = json.Unmarshal(encoded, &raw)
	members := object{}
	for name, value := range raw {
		members[name] = value
	}
	return members
}

func (s *Server) getTask(ctx context.Context, m *rpc.Message) (any, *rpc.Error) {
	task, fault := s.findTask(ctx, m)
	if fault != nil {
		return nil, fault
	}
	client, now := rpc.ClientOf(ctx), task.Now()
	described := describeTask(client, now.Task)
	switch {
	case !client.Modern():
		return described, nil
	case now.Question != nil:
		described["inputRequests"] = mcp.InputRequests{now.Question.Key: mcp.NewElicitationInputRequest(now.Question.Params)}
	case now.Status == mcp.TaskStatusCompleted || now.Status == mcp.TaskStatusFailed:
		// The extension keeps "failed" for JSON-RPC errors. The result's isError tells the two apart.
		described["status"], described["result"] = mcp.TaskStatusCompleted, s.modern(membersOf(now.Result))
	}
	return s.modern(described), nil
}

func (s *Server) updateTask(ctx context.Context, m *rpc.Message) (any, *rpc.Error) {
	task, fault := s.findTask(ctx, m)
	if fault != nil {
		return nil, fault
	}
	for key, answer := range m.Params.InputResponses {
		task.Answer(key, answer)
	}
	return s.modern(object{}), nil
}

// taskResult waits for a task's end. Meanwhile it is the request on which forms travel.
func (s *Server) taskResult(ctx context.Context, m *rpc.Message) (any, *rpc.Error) {
	task, fault := s.findTask(ctx, m)
	if fault != nil {
		return nil, fault
	}
	overLimit := s.waiting.Add(1) > int64(s.MaxWaiting)
	defer s.waiting.Add(-1)
	for {
		now := task.Now()
		switch {
		case now.Status.IsTerminal():
			result := membersOf(now.Result)
			result["_meta"] = mcp.WithRelatedTask(now.ID)
			return result, nil
		case overLimit:
			return nil, faultOf(errors.New("too many calls are waiting; poll with tasks/get"))
		case now.Question != nil:
			s.showTaskForm(ctx, task, now)
		}
		select {
		case <-now.Changed:
		case <-s.lifetime.Done():
			return nil, faultOf(mcptask.ErrStopping)
		case <-ctx.Done():
			return nil, faultOf(context.Cause(ctx))
		}
	}
}

func (s *Server) showTaskForm(ctx context.Context, task *mcptask.Task, now mcptask.Snapshot) {
	var answer json.RawMessage
	if rpc.ClientOf(ctx).Forms {
		open, withdraw := context.WithCancel(ctx)
		defer withdraw()
		defer context.AfterFunc(now.Question.Open, withdraw)()
		form := now.Question.Params
		form.Meta = mcp.WithRelatedTask(now.ID)
		answer = s.Ask(open, mcp.MethodElicitationCreate, form)
	}
	if ctx.Err() == nil { // or else the next tasks/result shows it again
		task.Answer(now.Question.Key, answer)
	}
}

// cancelTask cancels the agent's task. If that fails, so does the request, and the task goes on.
func (s *Server) cancelTask(ctx context.Context, m *rpc.Message) (any, *rpc.Error) {
	task, fault := s.findTask(ctx, m)
	if fault != nil {
		return nil, fault
	}
	client, before := rpc.ClientOf(ctx), task.Now()
	named, err := s.awaitName(ctx, task)
	if err != nil {
		return nil, faultOf(err)
	}
	if !named.Status.IsTerminal() {
		report := *s.relay.Cancel(ctx, named.Work)
		switch {
		case report.State.Terminal() && report.State != a2a.TaskStateCanceled:
			report.CancelAsked, report.Error = false, "" // it ended first, so this is its ending
		case report.Error != "":
			return nil, faultOf(errors.New(report.Error))
		}
		(&ask{Server: s, client: client}).end(task, &report)
	}
	switch now := task.Now(); {
	case client.Modern():
		return s.modern(object{}), nil
	case before.Status.IsTerminal() || now.Status != mcp.TaskStatusCancelled:
		return nil, &rpc.Error{Code: mcp.INVALID_PARAMS, Message: "the task has ended already: " + string(now.Status)}
	default:
		return describeTask(client, now.Task), nil
	}
}

// awaitName waits until the agent has named its task, or the work has ended.
func (s *Server) awaitName(ctx context.Context, task *mcptask.Task) (mcptask.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, s.relay.Upstream.DiscoveryTimeout+s.relay.Upstream.RequestTimeout)
	defer cancel()
	for {
		now := task.Now()
		if now.Work.TaskID != "" || now.Status.IsTerminal() {
			return now, nil
		}
		select {
		case <-now.Changed:
		case <-s.lifetime.Done():
			return now, mcptask.ErrStopping
		case <-ctx.Done():
			return now, errors.New("the task was not cancelled: the agent has not named it yet")
		}
	}
}

func (s *Server) listTasks(ctx context.Context, m *rpc.Message) (any, *rpc.Error) {
	page, next, ok := s.tasks.List(m.Params.Cursor)
	if !ok {
		return nil, &rpc.Error{Code: mcp.INVALID_PARAMS, Message: "that cursor is not one that a list gave"}
	}
	described := []object{}
	for _, task := range page {
		described = append(described, describeTask(rpc.ClientOf(ctx), task))
	}
	list := object{"tasks": described}
	if next != "" {
		list["nextCursor"] = next
	}
	return list, nil
}
