// Package tools offers a relay's four operations as MCP tools, whatever the
// transport: their descriptions, arguments, progress, forms and content blocks,
// and an ask as an MCP task.
package tools

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/mcpbridge/internal/mcptask"
	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/rpc"
)

const methodProgress = "notifications/progress"

var errNoTaskID = errors.New(`"taskId" is required; a2a_task finds it by requestId, or lists recent tasks`)

// Options describe the server and its transport.
type Options struct {
	Name, Version string
	Heartbeat     time.Duration
	// MaxWaiting is how many calls may wait on tasks at once. A further one
	// returns "running" as soon as it has the ids, which leaves the transport
	// room for a cancel.
	MaxWaiting int
	// QuestionTimeout is how long a form stays open. With 0, none is shown.
	QuestionTimeout time.Duration
	// TaskAfter is when an ask becomes an MCP task, where the server chooses.
	TaskAfter time.Duration
	// TaskDir is where MCP tasks are stored.
	TaskDir string
	// Traces may be nil.
	Traces trace.Tracer
}

// Server has the four tools. A transport gives each message to its Router.
type Server struct {
	Options
	rpc.Router
	// MCP serves what the Router leaves to mcp-go.
	MCP *server.MCPServer

	relay   *relay.Relay
	tasks   *mcptask.Tasks
	waiting atomic.Int64

	lifetime    context.Context
	endLifetime context.CancelFunc
}

// NewServer returns a server, which must be closed in place of its relay.
func NewServer(r *relay.Relay, opts Options, more ...server.ServerOption) *Server {
	s := &Server{Options: opts, relay: r}
	s.lifetime, s.endLifetime = context.WithCancel(context.Background())
	s.Own, s.tasks = s.own, mcptask.New(opts.TaskDir, opts.MaxWaiting)
	s.MCP = server.NewMCPServer(opts.Name, opts.Version, append(more,
		server.WithToolCapabilities(false), server.WithInstructions(instructions(r.Agents.Aliases())), offerTasks())...)
	s.Tracer, s.HasTool = opts.Traces, func(name string) bool { return s.MCP.GetTool(name) != nil }
	agent := agentArgument(r.Agents)
	s.MCP.AddTool(askTool(agent), s.serveAsk)
	s.MCP.AddTool(taskTool(agent), handler(s.task))
	s.MCP.AddTool(cancelTool(agent), handler(s.cancel))
	s.MCP.AddTool(cardTool(agent), handler(s.card))
	return s
}

// Close withdraws the open forms, leaves the MCP tasks to the next process, and closes the relay.
func (s *Server) Close(ctx context.Context) {
	s.tasks.Close() // first, or a task would take the end of its form for the user's silence
	s.endLifetime()
	s.relay.Close(ctx)
}

// handler never returns a Go error, which would reach the client as a protocol
// fault and never reach the model.
func handler(operation func(context.Context, mcp.CallToolRequest) structured) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return resultFor(rpc.ClientOf(ctx), operation(ctx, request)), nil
	}
}

func (s *Server) task(ctx context.Context, request mcp.CallToolRequest) structured {
	var args taskArguments
	note, decodeErr := decode(request, &args, &args.IDs)
	wait, waitErr := waitOf(args.WaitSeconds, 0)
	switch err := cmp.Or(decodeErr, waitErr); {
	case err != nil:
		return s.relay.FirstPage(result.Failure(args.IDs, err))
	case args.Artifact != "" && args.Cursor == "" && args.TaskID == "" && args.RequestID == "":
		return s.relay.FirstPage(result.Failure(args.IDs, errNoTaskID))
	case relay.IsListCursor(args.Cursor), args.Cursor == "" && args.TaskID == "" && args.RequestID == "":
		listing := s.relay.List(ctx, relay.ListQuery{Agent: args.Agent, ContextID: args.ContextID, Cursor: args.Cursor, Wait: wait})
		listing.Note = sentences(note, listing.Note)
		return listing
	case args.Cursor != "":
		return s.relay.Page(ctx, args.IDs, args.Artifact, args.Cursor)
	default:
		return s.relay.FirstPageOf(noted(note, s.await(ctx, request, relay.Call{IDs: args.IDs, Wait: wait}, s.relay.Task)), args.Artifact)
	}
}

func (s *Server) cancel(ctx context.Context, request mcp.CallToolRequest) structured {
	var ids result.IDs
	note, err := decode(request, &ids, &ids)
	if err != nil || ids.TaskID == "" {
		return s.relay.FirstPage(result.Failure(ids, cmp.Or(err, errNoTaskID)))
	}
	return s.relay.FirstPage(noted(note, s.relay.Cancel(ctx, ids)))
}

func (s *Server) card(ctx context.Context, request mcp.CallToolRequest) structured {
	var ids result.IDs
	note, err := decode(request, &ids, &ids)
	if err != nil {
		return &result.Cards{AgentInfo: result.AgentInfo{Error: err.Error()}}
	}
	cards := s.relay.Card(ctx, ids.Agent)
	cards.Note = sentences(note, cards.Note)
	return cards
}

// noted returns a copy of a report, with a note before its own.
func noted(note string, report *result.Report) *result.Report {
	copied := *report
	copied.Note = sentences(note, report.Note)
	return &copied
}

func sentences(first, second string) string { return strings.TrimSpace(first + " " + second) }

// await runs an operation that may wait: within MaxWaiting, and with progress
// if the client gave a token for it.
func (s *Server) await(ctx context.Context, request mcp.CallToolRequest, call relay.Call, operation func(context.Context, relay.Call) *result.Report) *result.Report {
	overLimit := s.waiting.Add(1) > int64(s.MaxWaiting) && call.Wait > 0
	defer s.waiting.Add(-1)
	if overLimit {
		call.Wait = 0
	}
	if meta := request.Params.Meta; meta != nil && meta.ProgressToken != nil && call.Wait > 0 {
		p := &progress{heartbeat: s.Heartbeat, send: func(count int, message string) {
			rpc.ClientOf(ctx).Notify(methodProgress, object{"progressToken": meta.ProgressToken, "progress": count, "message": message})
		}}
		defer p.stop()
		call.Watch = p.watch
	}
	report := operation(ctx, call)
	if overLimit && report.Outcome == result.Running && report.Note == "" {
		report.Note = "Too many calls are waiting, so this one did not."
	}
	return report
}
