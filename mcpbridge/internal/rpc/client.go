package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/mark3labs/mcp-go/mcp"
)

// TasksExtension is where MCP has had its tasks since 2026-07-28.
const TasksExtension = "io.modelcontextprotocol/tasks"

// The transports, as OpenTelemetry names them.
const (
	Pipe = "pipe"
	TCP  = "tcp"
)

// Client is the sender of a request.
type Client struct {
	// Transport is Pipe or TCP.
	Transport string
	// Session is empty if the client has none. Only hanging up then cancels its request.
	Session string
	// Version is a date, so versions compare as text.
	Version string
	// Forms is set if the client can put a form to its user, and Tasks if it has TasksExtension.
	Forms, Tasks bool
	// Send writes a message that comes before the response. It may be nil.
	Send func(message []byte) error
}

// Modern reports whether the client sends its version with each request, and takes no request from a server.
func (c Client) Modern() bool { return mcp.IsModernProtocol(c.Version) }

// With adds what a message says of its sender: in initialize, or else in _meta.
func (c Client) With(m *Message) Client {
	version, offers := m.Params.Meta.ProtocolVersion, m.offers
	switch {
	case mcp.IsModernProtocol(version) && offers != nil:
		c.Version = version
		_, c.Tasks = offers.Extensions[TasksExtension]
	case m.Method == mcp.MethodInitialize:
		c.Version, offers = mcp.NegotiateLegacyVersion(m.Params.ProtocolVersion), &m.Params.Capabilities
	default:
		return c
	}
	modes := offers.Elicitation // with no mode named, it is forms
	c.Forms = modes != nil && (modes.Form != nil || modes.URL == nil) && c.Version >= mcp.ProtocolVersion20250618
	return c
}

// Notify sends a notification. Nothing may depend on its arrival.
func (c Client) Notify(method string, params any) {
	_ = c.send(map[string]any{"method": method, "params": params})
}

func (c Client) send(message map[string]any) error {
	message["jsonrpc"] = mcp.JSONRPC_VERSION
	encoded, err := json.Marshal(message)
	if err != nil || c.Send == nil {
		return cmp.Or(err, errors.ErrUnsupported)
	}
	return c.Send(encoded)
}

type clientKey struct{}

// ClientOf returns the sender of the request that a context belongs to.
func ClientOf(ctx context.Context) Client {
	client, _ := ctx.Value(clientKey{}).(Client)
	return client
}
