// Package host is the bridge as an agent sees it. It serves ACP's fs/* and
// terminal/* calls, and leaves every decision to the turn in flight.
package host

import (
	"cmp"
	"context"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// resourceNotFound is ACP's error code for a missing file or terminal.
const resourceNotFound = -32002

// Config is where a host serves, and within which limits.
type Config struct {
	Rules        policy.Rules
	Sandbox      *launch.Sandbox
	MaxFileBytes int64
	// ForceKillAfter is the time between SIGTERM and SIGKILL. It is cut short when GraceOver is done.
	ForceKillAfter time.Duration
	GraceOver      context.Context
}

// Host serves one adapter, for all its life.
type Host struct {
	Rules     policy.Rules
	sandbox   *launch.Sandbox
	folder    folder
	terminals terminals
}

// New returns a host with no terminals.
func New(cfg Config) *Host {
	return &Host{
		Rules: cfg.Rules, sandbox: cfg.Sandbox, folder: folder{dir: cfg.Rules.Workspace, maxBytes: cfg.MaxFileBytes},
		terminals: terminals{grace: cfg.ForceKillAfter, graceOver: cfg.GraceOver, open: map[acp.TerminalId]*terminal{}},
	}
}

// StopTerminals ends every command, and returns when they are gone. Their output stays readable.
func (h *Host) StopTerminals() { h.terminals.stopAll(false) }

// Close ends every command, and refuses new ones.
func (h *Host) Close() { h.terminals.close() }

// Turn takes an agent's updates and decides about its requests.
type Turn interface {
	Update(acp.SessionUpdate)
	RequestPermission(context.Context, acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error)
	CreateElicitation(context.Context, acp.CreateElicitationRequest) (acp.CreateElicitationResponse, error)

	// Permit judges a write or a command.
	Permit(context.Context, policy.Request) policy.Verdict
	// Refuse is told of what the host has refused by itself.
	Refuse(title string, kind acp.ToolKind, reason string)
	// TerminalExited is told of each exit code that the agent is told.
	TerminalExited(id acp.TerminalId, code int)
	// Waiting marks a time in which the agent waits for the bridge, until done is called.
	Waiting() (done func())
	// Context ends when the turn is being stopped.
	Context() context.Context
}

// client is a host during one turn, or between turns.
type client struct {
	*Host
	Turn
	emit func(telemetry.Event)
}

// During returns the client that serves the agent during a turn.
func (h *Host) During(turn Turn, events *telemetry.Stream) acpclient.Client {
	return &client{Host: h, Turn: turn, emit: events.Emit}
}

// Update emits the agent's work as events, and passes it to the turn.
func (c *client) Update(update acp.SessionUpdate) {
	switch {
	case update.ToolCall != nil:
		call := update.ToolCall
		c.emit(telemetry.ToolCalled{ID: string(call.ToolCallId), Kind: string(call.Kind), Title: call.Title, Status: string(call.Status)})
	case update.ToolCallUpdate != nil:
		change := update.ToolCallUpdate
		title, _ := change.Title.Value()
		if status, _ := change.Status.Value(); status != "" || title != "" {
			c.emit(telemetry.ToolUpdated{ID: string(change.ToolCallId), Title: title, Status: string(status)})
		}
	case update.Plan != nil:
		c.emit(telemetry.Planned{Entries: len(update.Plan.Entries)})
	}
	c.Turn.Update(update)
}

// Judged is the event for a verdict, given by "policy", "operator" or "bridge".
func Judged(request policy.Request, verdict policy.Verdict, by string) telemetry.Permission {
	return telemetry.Permission{
		Source: string(request.Source), ToolCallID: request.ToolCallID, Kind: string(request.Kind),
		Title: cmp.Or(request.Title, request.Command, request.ToolCallID), Command: request.Command, Paths: request.Paths,
		Allow: verdict.Allow, By: by, Reason: verdict.Reason,
	}
}
