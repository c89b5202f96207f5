package harness

import (
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/rig"
)

// Args are the arguments of a tool.
type Args = rig.Args

// MCP is a client of mcpbridge.
type MCP struct {
	*rig.MCPClient
	t testing.TB
}

// MCP connects to the service with its MCP_TOKEN.
func (s *Service) MCP() *MCP {
	s.t.Helper()
	return DialMCP(s.t, s.URL, s.Env["MCP_TOKEN"])
}

// DialMCP connects over Streamable HTTP.
func DialMCP(t testing.TB, url, token string) *MCP {
	t.Helper()
	client, err := rig.DialMCP(Context(t), url, token)
	check(t, err)
	t.Cleanup(func() { _ = client.Close() }) // the server may be gone
	return &MCP{client, t}
}

// Call calls a tool. A result with isError is a result, and fails no test.
func (c *MCP) Call(tool string, args Args) *rig.ToolResult {
	c.t.Helper()
	return c.Watch(tool, args, nil)
}

// Watch is like Call, and hands each progress message to onProgress, on another goroutine.
func (c *MCP) Watch(tool string, args Args, onProgress func(message string)) *rig.ToolResult {
	c.t.Helper()
	result, err := c.MCPClient.Call(Context(c.t), tool, args, onProgress)
	check(c.t, err)
	return result
}
