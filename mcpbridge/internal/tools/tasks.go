package tools

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/mcpbridge/internal/mcptask"
	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/rpc"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/tracing"
)

// MCP has two kinds of task. In 2025-11-25 the client asks for one. Since 2026-07-28
// they are an extension, and the server chooses. This file starts and ends both,
// and taskmethods.go has what a client asks of them.

// offerTasks shows each version its own kind, and older ones none.
func offerTasks() server.ServerOption {
	hooks := new(server.Hooks)
	hooks.AddAfterInitialize(func(_ context.Context, _ any, _ *mcp.InitializeRequest, hello *mcp.InitializeResult) {
		if hello.ProtocolVersion == mcp.ProtocolVersion20251125 {
			hello.Capabilities.Tasks = mcp.NewTasksCapability()
		}
	})
	hooks.AddAfterListTools(func(ctx context.Context, _ any, _ *mcp.ListToolsRequest, list *mcp.ListToolsResult) {
		if i := slices.IndexFunc(list.Tools, func(tool mcp.Tool) bool { return tool.Name == askName }); rpc.ClientOf(ctx).Version == mcp.ProtocolVersion20251125 && i >= 0 {
			list.Tools = slices.Clone(list.Tools)
			list.Tools[i].Execution = &mcp.ToolExecution{TaskSupport: mcp.TaskSupportOptional}
		}
	})
	hooks.AddAfterDiscover(func(_ context.Context, _ any, _ *mcp.DiscoverRequest, hello *mcp.DiscoverResult) {
		hello.Capabilities.Extensions = map[string]any{rpc.TasksExtension: struct{}{}}
	})
	return server.WithHooks(hooks)
}

// askAsTask serves the call of a client of 2025-11-25 that wants a task.
func (s *Server) askAsTask(ctx context.Context, m *rpc.Message) (any, *rpc.Error) {
	request, fault := toolCall(m)
	if fault != nil {
		return nil, fault
	}
	if request.Params.Name != askName {
		return nil, &rpc.Error{Code: mcp.METHOD_NOT_FOUND, Message: "only " + askName + " runs as a task"}
	}
	a, badArguments := s.readAsk(ctx, request)
	created := make(chan struct{}) // a task must begin as working
	defer close(created)
	task, err := s.tasks.Start(a.call.IDs, func(ctx context.Context, task *mcptask.Task) {
		if <-created; badArguments != nil {
			a.end(task, result.Failure(a.call.IDs, badArguments))
		} else {
			a.work(ctx, task)
		}
	})
	if err != nil {
		return nil, faultOf(err)
	}
	return object{"task": describeTask(a.client, task.Now().Task)}, nil
}

// askOrTask serves the ask of a client with the extension. It answers with a task if no result
// has come after TaskAfter. A caller that chose its own wait gets that wait.
func (s *Server) askOrTask(ctx context.Context, m *rpc.Message) (any, *rpc.Error) {
	request, fault := toolCall(m)
	if fault != nil {
		return nil, fault
	}
	var task *mcptask.Task
	if a, err := s.readAsk(ctx, request); err == nil && a.call.Wait == relay.Forever && a.response == nil {
		task, _ = s.tasks.Start(a.call.IDs, a.work)
	}
	if task == nil {
		answer, _ := s.serveAsk(ctx, request)
		encoded, _ := json.Marshal(answer) // a result holds only JSON
		return s.modern(membersOf(encoded)), nil
	}
	patience, stop := context.WithTimeout(s.lifetime, min(s.TaskAfter, s.relay.MaxWait))
	defer stop()
	now := task.Now()
	for ; now.Status == mcp.TaskStatusWorking && patience.Err() == nil; now = task.Now() {
		select {
		case <-now.Changed:
		case <-patience.Done():
		case <-ctx.Done():
			task.Drop()
			return nil, faultOf(context.Cause(ctx))
		}
	}
	if now.Status.IsTerminal() {
		task.Drop()
		return s.modern(membersOf(now.Result)), nil
	}
	created := describeTask(rpc.ClientOf(ctx), now.Task)
	created["resultType"], created["status"] = "task", mcp.TaskStatusWorking // only tasks/get can show a form
	return s.modern(created), nil
}

func toolCall(m *rpc.Message) (request mcp.CallToolRequest, fault *rpc.Error) {
	if err := json.Unmarshal(m.Raw, &request); err != nil {
		return request, &rpc.Error{Code: mcp.INVALID_PARAMS, Message: err.Error()}
	}
	return request, nil
}

// work lasts as long as the agent's task, whatever waitSeconds says: its end must be the end of that.
func (a *ask) work(ctx context.Context, task *mcptask.Task) {
	a.call.IDs, a.call.Wait = task.Now().Work, relay.Forever
	a.call.Watch = func(update relay.Update) { task.Show(update.IDs, statusLine(update.Status)) }
	ctx, span := tracing.Child(trace.ContextWithSpan(ctx, a.request), "execute_tool "+askName, trace.WithAttributes(rpc.ToolAttributes(askName)...))
	report := a.run(ctx, relay.Forever, task.Ask)
	if report.Failed() {
		tracing.Fail(span, rpc.ToolError)
	}
	span.End()
	a.end(task, report)
}

func (a *ask) end(task *mcptask.Task, report *result.Report) {
	status, reason := mcp.TaskStatusCompleted, strings.TrimSpace(report.Error+" "+parts.MessageText(report.Status))
	switch {
	case report.State == a2a.TaskStateCanceled || report.CancelAsked:
		status, reason = mcp.TaskStatusCancelled, sentences("Cancelled; a2a_task shows the output of the task "+string(report.TaskID)+".", report.Note)
	case report.Failed():
		status, reason = mcp.TaskStatusFailed, "Failed. "+reason
	case report.Outcome == result.Interrupted:
		reason = "The agent waits for a reply. " + reason
	}
	encoded, _ := json.Marshal(resultFor(a.client, a.relay.FirstPage(report))) // a result holds only JSON
	task.End(status, statusLine(reason), encoded)
}

func statusLine(text string) string {
	return safetext.Line(safetext.Shorten(strings.TrimSpace(text), maxProgressBytes))
}

// findTask follows a task again if it is from before a restart.
func (s *Server) findTask(ctx context.Context, m *rpc.Message) (*mcptask.Task, *rpc.Error) {
	task, err := s.tasks.Find(m.Params.TaskID, (&ask{Server: s, client: rpc.ClientOf(ctx), request: trace.SpanFromContext(ctx)}).work)
	return task, faultOf(err)
}

func faultOf(err error) *rpc.Error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, mcptask.ErrUnknown):
		return &rpc.Error{Code: mcp.INVALID_PARAMS, Message: err.Error()}
	default:
		return &rpc.Error{Code: mcp.INTERNAL_ERROR, Message: err.Error()}
	}
}
