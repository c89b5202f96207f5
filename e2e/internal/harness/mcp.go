package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

// MCP is a stock MCP client on Streamable HTTP.
type MCP struct {
	*client.Client
	// Server is what the server said of itself.
	Server mcp.Implementation

	t         T
	web       *http.Client
	calls     atomic.Int64
	listeners sync.Map // from a progress token to its func(string)
}

// MCP connects to the service with its MCP_TOKEN.
func (s *Service) MCP() *MCP {
	s.t.Helper()
	return DialMCP(s.t, s.URL, s.Env["MCP_TOKEN"])
}

// DialMCP connects to the URL that mcpbridge narrated.
func DialMCP(t T, url, token string) *MCP {
	t.Helper()
	if !strings.HasSuffix(url, "/mcp") {
		url = strings.TrimSuffix(url, "/") + "/mcp"
	}
	web := HTTPClient(token)
	stock, err := client.NewStreamableHttpClient(url, transport.WithHTTPBasicClient(web))
	Check(t, err)
	c := &MCP{Client: stock, t: t, web: web}
	t.Cleanup(func() { _ = c.Close() }) // the server may be gone
	c.OnNotification(func(n mcp.JSONRPCNotification) {
		fields := n.Params.AdditionalFields
		if listener, ok := c.listeners.Load(fmt.Sprint(fields["progressToken"])); ok && n.Method == "notifications/progress" {
			message, _ := fields["message"].(string)
			listener.(func(string))(message)
		}
	})
	Check(t, c.Start(context.WithoutCancel(t.Context())))
	result, err := c.Initialize(Context(t), mcp.InitializeRequest{Params: mcp.InitializeParams{
		ProtocolVersion: mcp.LATEST_PROTOCOL_VERSION, ClientInfo: mcp.Implementation{Name: "ambassy-e2e", Version: "1"},
	}})
	if err != nil {
		t.Fatalf("connect to %s: %v", url, err)
	}
	c.Server = result.ServerInfo
	return c
}

// Close ends the session and drops the connections.
func (c *MCP) Close() error {
	defer c.web.CloseIdleConnections()
	return c.Client.Close()
}

// Args are the arguments of a tool.
type Args map[string]any

// ToolResult is the result of one of mcpbridge's tools.
type ToolResult struct {
	// Text is the text content.
	Text    string `json:"-"`
	IsError bool   `json:"-"`

	// These come from structuredContent.
	Agent, TaskID, ContextID   string
	Outcome, State, StatusText string
	NextCursor                 string
	Artifacts                  []ToolArtifact
}

// ToolArtifact is an artifact in a [ToolResult].
type ToolArtifact struct {
	Name, Text  string
	Data, Files json.RawMessage
}

// Artifact gives the artifact with this name, or an empty one.
func (r *ToolResult) Artifact(name string) ToolArtifact {
	for _, artifact := range r.Artifacts {
		if artifact.Name == name {
			return artifact
		}
	}
	return ToolArtifact{}
}

// Call calls a tool. A result with isError is a result, and fails no test.
func (c *MCP) Call(tool string, args Args) *ToolResult {
	c.t.Helper()
	return c.Watch(tool, args, nil)
}

// Watch is like Call, and hands each progress message to onProgress, on another goroutine.
func (c *MCP) Watch(tool string, args Args, onProgress func(message string)) *ToolResult {
	c.t.Helper()
	result, err := c.Try(Context(c.t), tool, args, onProgress)
	Check(c.t, err)
	return result
}

// Try is Watch for any goroutine.
func (c *MCP) Try(ctx context.Context, tool string, args Args, onProgress func(message string)) (*ToolResult, error) {
	request := mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: map[string]any(args)}}
	if onProgress != nil {
		token := fmt.Sprint("call-", c.calls.Add(1))
		c.listeners.Store(token, onProgress)
		defer c.listeners.Delete(token)
		request.Params.Meta = &mcp.Meta{ProgressToken: token}
	}
	raw, err := c.CallTool(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("call %s: %w", tool, err)
	}
	result := &ToolResult{IsError: raw.IsError}
	for _, content := range raw.Content {
		if text, ok := mcp.AsTextContent(content); ok {
			result.Text += text.Text
		}
	}
	structured, err := json.Marshal(raw.StructuredContent)
	if err == nil {
		err = json.Unmarshal(structured, result)
	}
	if err != nil {
		return result, fmt.Errorf("read the structured result of %s: %w", tool, err)
	}
	return result, nil
}
