// Package tools offers a relay's four operations as MCP tools, whatever the
// transport: their descriptions, arguments, progress and content blocks.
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

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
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
	// Notify, if not nil, sends notifications in place of the library's queue.
	Notify func(ctx context.Context, method string, params map[string]any) error
}

type handlers struct {
	Options
	relay   *relay.Relay
	waiting atomic.Int64
}

// NewServer returns an MCP server with the four tools.
func NewServer(r *relay.Relay, opts Options, more ...server.ServerOption) *server.MCPServer {
	s := server.NewMCPServer(opts.Name, opts.Version, append(more,
		server.WithToolCapabilities(false), server.WithInstructions(instructions(r.Agents.Aliases())), server.WithRecovery())...)
	if opts.Notify == nil {
		opts.Notify = s.SendNotificationToClient
	}
	h := &handlers{Options: opts, relay: r}
	agent := agentArgument(r.Agents)
	s.AddTool(askTool(agent), handler(h.ask))
	s.AddTool(taskTool(agent), handler(h.task))
	s.AddTool(cancelTool(agent), handler(h.cancel))
	s.AddTool(cardTool(agent), handler(h.card))
	return s
}

// handler never returns a Go error, which would reach the client as a protocol
// fault and never reach the model.
func handler(operation func(context.Context, mcp.CallToolRequest) structured) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return toolResult(ctx, request, operation(ctx, request)), nil
	}
}

func (h *handlers) ask(ctx context.Context, request mcp.CallToolRequest) structured {
	var args askArguments
	note, decodeErr := decode(request, &args, &args.IDs)
	content, partsErr := args.parts()
	wait, waitErr := waitOf(args.WaitSeconds, relay.Forever)
	if err := cmp.Or(decodeErr, partsErr, waitErr, args.Check()); err != nil {
		return h.relay.FirstPage(result.Failure(args.IDs, err))
	}
	call := relay.Call{IDs: args.IDs, Wait: wait, Options: args.Options}
	return h.relay.FirstPage(noted(note, h.await(ctx, request, call, func(ctx context.Context, call relay.Call) *result.Report {
		return h.relay.Ask(ctx, call, content)
	})))
}

func (h *handlers) task(ctx context.Context, request mcp.CallToolRequest) structured {
	var args taskArguments
	note, decodeErr := decode(request, &args, &args.IDs)
	wait, waitErr := waitOf(args.WaitSeconds, 0)
	switch err := cmp.Or(decodeErr, waitErr); {
	case err != nil:
		return h.relay.FirstPage(result.Failure(args.IDs, err))
	case args.Artifact != "" && args.Cursor == "" && args.TaskID == "" && args.RequestID == "":
		return h.relay.FirstPage(result.Failure(args.IDs, errNoTaskID))
	case relay.IsListCursor(args.Cursor), args.Cursor == "" && args.TaskID == "" && args.RequestID == "":
		listing := h.relay.List(ctx, relay.ListQuery{Agent: args.Agent, ContextID: args.ContextID, Cursor: args.Cursor, Wait: wait})
		listing.Note = sentences(note, listing.Note)
		return listing
	case args.Cursor != "":
		return h.relay.Page(ctx, args.IDs, args.Artifact, args.Cursor)
	default:
		return h.relay.FirstPageOf(noted(note, h.await(ctx, request, relay.Call{IDs: args.IDs, Wait: wait}, h.relay.Task)), args.Artifact)
	}
}

func (h *handlers) cancel(ctx context.Context, request mcp.CallToolRequest) structured {
	var ids result.IDs
	note, err := decode(request, &ids, &ids)
	if err != nil || ids.TaskID == "" {
		return h.relay.FirstPage(result.Failure(ids, cmp.Or(err, errNoTaskID)))
	}
	return h.relay.FirstPage(noted(note, h.relay.Cancel(ctx, ids)))
}

func (h *handlers) card(ctx context.Context, request mcp.CallToolRequest) structured {
	var ids result.IDs
	note, err := decode(request, &ids, &ids)
	if err != nil {
		return &result.Cards{AgentInfo: result.AgentInfo{Error: err.Error()}}
	}
	cards := h.relay.Card(ctx, ids.Agent)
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
func (h *handlers) await(ctx context.Context, request mcp.CallToolRequest, call relay.Call, operation func(context.Context, relay.Call) *result.Report) *result.Report {
	overLimit := h.waiting.Add(1) > int64(h.MaxWaiting) && call.Wait > 0
	defer h.waiting.Add(-1)
	if overLimit {
		call.Wait = 0
	}
	if meta := request.Params.Meta; meta != nil && meta.ProgressToken != nil && call.Wait > 0 {
		p := &progress{heartbeat: h.Heartbeat, send: func(count int, message string) {
			// The result does not depend on progress.
			_ = h.Notify(ctx, methodProgress, map[string]any{"progressToken": meta.ProgressToken, "progress": count, "message": message})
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
