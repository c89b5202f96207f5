// Package tools offers a relay's four operations as MCP tools, whatever the
// transport: their descriptions, arguments, progress and content blocks.
package tools

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
)

const methodProgress = "notifications/progress"

// Options describe the server and its transport.
type Options struct {
	Name, Version string
	Heartbeat     time.Duration
	// MaxWaiting is how many calls may wait on tasks at once. A further one
	// returns "running" as soon as it has the ids, which leaves the transport
	// room for a cancel.
	MaxWaiting int
	// Notify, if not nil, sends notifications in place of the library's queue.
	Notify func(method string, params map[string]any)
}

type handlers struct {
	Options
	relay   *relay.Relay
	server  *server.MCPServer
	waiting atomic.Int64
}

// NewServer returns an MCP server with the four tools.
func NewServer(r *relay.Relay, opts Options, more ...server.ServerOption) *server.MCPServer {
	s := server.NewMCPServer(opts.Name, opts.Version, append(more,
		server.WithToolCapabilities(false), server.WithInstructions(instructions), server.WithRecovery())...)
	h := &handlers{Options: opts, relay: r, server: s}
	agent := agentArgument(r.Agents.Aliases())
	s.AddTool(askTool(agent), h.paged(h.ask))
	s.AddTool(taskTool(agent), h.task)
	s.AddTool(cancelTool(agent), h.paged(h.cancel))
	s.AddTool(cardTool(agent), h.card)
	return s
}

// paged makes a handler of an operation. It never returns a Go error, which
// would reach the client as a protocol fault and never reach the model.
func (h *handlers) paged(operation func(context.Context, mcp.CallToolRequest) *result.Report) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return withFiles(ctx, request, h.relay.First(operation(ctx, request))), nil
	}
}

func refuse(ids result.IDs, err error) *result.Report {
	return &result.Report{IDs: ids, Error: err.Error()}
}

func (h *handlers) ask(ctx context.Context, request mcp.CallToolRequest) *result.Report {
	var args askArguments
	if err := decode(request, &args, &args.IDs); err != nil {
		return refuse(args.IDs, err)
	}
	content, partsErr := args.parts()
	wait, waitErr := waitOf(args.WaitSeconds, relay.Forever)
	if err := cmp.Or(partsErr, waitErr); err != nil {
		return refuse(args.IDs, err)
	}
	return h.await(ctx, request, wait, func(wait time.Duration, watch relay.Watch) *result.Report {
		return h.relay.Ask(ctx, relay.Ask{IDs: args.IDs, Parts: content, Wait: wait, Watch: watch})
	})
}

func (h *handlers) task(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	var args taskArguments
	decodeErr := decode(request, &args, &args.IDs)
	wait, waitErr := waitOf(args.WaitSeconds, 0)
	var page *result.Result
	switch err := cmp.Or(decodeErr, waitErr); {
	case err != nil:
		page = h.relay.First(refuse(args.IDs, err))
	case args.Cursor != "":
		page = h.relay.Page(ctx, args.IDs, args.Cursor)
	case args.TaskID == "" && args.RequestID == "":
		listing := h.relay.List(ctx, args.Agent, wait)
		return twice(listing, listing.Error != ""), nil
	default:
		page = h.relay.First(h.await(ctx, request, wait, func(wait time.Duration, watch relay.Watch) *result.Report {
			return h.relay.Task(ctx, relay.Read{IDs: args.IDs, Wait: wait, Watch: watch})
		}))
	}
	return withFiles(ctx, request, page), nil
}

func (h *handlers) cancel(ctx context.Context, request mcp.CallToolRequest) *result.Report {
	var ids result.IDs
	if err := decode(request, &ids, &ids); err != nil {
		return refuse(ids, err)
	}
	if ids.TaskID == "" {
		return refuse(ids, errors.New(`"taskId" is required; a2a_task finds it by requestId, or lists recent tasks`))
	}
	return h.relay.Cancel(ctx, ids)
}

func (h *handlers) card(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	var ids result.IDs
	if err := decode(request, &ids, &ids); err != nil {
		return twice(&result.Cards{Profile: result.Profile{Error: err.Error()}}, true), nil
	}
	cards := h.relay.Card(ctx, ids.Agent)
	h.relay.FitCard(cards)
	return twice(cards, cards.Failed()), nil
}

// await runs an operation that may wait: within MaxWaiting, and with progress
// if the client gave a token for it.
func (h *handlers) await(ctx context.Context, request mcp.CallToolRequest, wait time.Duration, operation func(time.Duration, relay.Watch) *result.Report) *result.Report {
	crowded := h.waiting.Add(1) > int64(h.MaxWaiting) && wait > 0
	defer h.waiting.Add(-1)
	if crowded {
		report := operation(0, nil)
		if report.Outcome == result.Running && report.Note == "" {
			report.Note = "Too many calls are waiting, so this one did not."
		}
		return report
	}
	meta := request.Params.Meta
	if meta == nil || meta.ProgressToken == nil || wait == 0 {
		return operation(wait, nil)
	}
	p := &progress{heartbeat: h.Heartbeat, send: func(count int, message string) {
		params := map[string]any{"progressToken": meta.ProgressToken, "progress": count, "message": message}
		if h.Notify != nil {
			h.Notify(methodProgress, params)
		} else {
			_ = h.server.SendNotificationToClient(ctx, methodProgress, params) // the result does not depend on it
		}
	}}
	defer p.stop()
	return operation(wait, p.watch)
}
