package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

// MCPClient is a stock MCP client on Streamable HTTP.
type MCPClient struct {
	*client.Client
	// Server is what the server said of itself.
	Server mcp.Implementation

	web       *http.Client
	calls     atomic.Int64
	listeners sync.Map // from a progress token to its func(string)
}

// DialMCP connects to the URL that mcpbridge narrated.
func DialMCP(ctx context.Context, url, token string) (*MCPClient, error) {
	if !strings.HasSuffix(url, "/mcp") {
		url = strings.TrimSuffix(url, "/") + "/mcp"
	}
	c := &MCPClient{web: HTTPClient(token)}
	var err error
	if c.Client, err = client.NewStreamableHttpClient(url, transport.WithHTTPBasicClient(c.web)); err != nil {
		return nil, err
	}
	c.OnNotification(func(n mcp.JSONRPCNotification) {
		fields := n.Params.AdditionalFields
		if listener, ok := c.listeners.Load(fmt.Sprint(fields["progressToken"])); ok && n.Method == "notifications/progress" {
			message, _ := fields["message"].(string)
			listener.(func(string))(message)
		}
	})
	if err = c.Start(context.WithoutCancel(ctx)); err == nil {
		var result *mcp.InitializeResult
		result, err = c.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{
			ProtocolVersion: mcp.LATEST_PROTOCOL_VERSION, ClientInfo: mcp.Implementation{Name: "ambassy-e2e", Version: "1"},
		}})
		if err == nil {
			c.Server = result.ServerInfo
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("connect to %s: %w", url, err), c.Close())
	}
	return c, nil
}

// Close ends the session and drops the connections.
func (c *MCPClient) Close() error {
	defer c.web.CloseIdleConnections()
	return c.Client.Close()
}

// Args are the arguments of a tool.
type Args map[string]any

// ToolResult is the result of one of mcpbridge's tools.
type ToolResult struct {
	// Raw is the result as it came, and Text its text content.
	Raw     *mcp.CallToolResult `json:"-"`
	Text    string              `json:"-"`
	IsError bool                `json:"-"`

	// These come from structuredContent.
	Agent, TaskID, ContextID   string
	Outcome, State, StatusText string
	NextCursor                 string
	Next                       json.RawMessage
	Artifacts                  []ToolArtifact
}

// ToolArtifact is an artifact in a [ToolResult].
type ToolArtifact struct {
	ArtifactID, Name, Text string
	Data, Files            json.RawMessage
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

// Call calls a tool. Unless onProgress is nil, it gets each progress message.
func (c *MCPClient) Call(ctx context.Context, tool string, args Args, onProgress func(message string)) (*ToolResult, error) {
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
	result := &ToolResult{Raw: raw, IsError: raw.IsError}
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
