package rpc

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/ambassy/ambassy/shared/tracing"
)

// ToolError is the error.type of a call whose result has isError.
const ToolError = "tool_error"

// spanNames are the methods that the bridge serves. A client must not be able to invent a span's name.
var spanNames = []mcp.MCPMethod{
	mcp.MethodInitialize, mcp.MethodServerDiscover, mcp.MethodPing, mcp.MethodToolsList, mcp.MethodToolsCall,
	mcp.MethodTasksGet, mcp.MethodTasksList, mcp.MethodTasksResult, mcp.MethodTasksCancel, "tasks/update",
}

// startSpan follows OpenTelemetry's conventions for MCP. The parent is the one
// in _meta, and without that the one in the HTTP header, which ctx has.
func (r *Router) startSpan(ctx context.Context, client Client, m *Message) (context.Context, trace.Span) {
	meta := m.Params.Meta
	var links []trace.Link
	header := trace.SpanContextFromContext(ctx)
	if ctx = tracing.Continue(ctx, meta.Traceparent, meta.Tracestate); header.IsValid() && !header.Equal(trace.SpanContextFromContext(ctx)) {
		links = append(links, trace.Link{SpanContext: header})
	}
	if r.Tracer == nil || m.id == "" {
		return ctx, noop.Span{}
	}

	name := "_OTHER"
	if slices.Contains(spanNames, m.Method) {
		name = string(m.Method)
	}
	about := []attribute.KeyValue{
		attribute.String("mcp.method.name", name), attribute.String("network.transport", client.Transport),
		tracing.Text("jsonrpc.request.id", strings.Trim(string(m.ID), `"`)),
	}
	if client.Version != "" {
		about = append(about, tracing.Text("mcp.protocol.version", client.Version))
	}
	if client.Session != "" && client.Transport != Pipe {
		about = append(about, tracing.Text("mcp.session.id", client.Session))
	}
	if m.Method == mcp.MethodToolsCall && r.HasTool(m.Params.Name) {
		name += " " + m.Params.Name
		about = append(about, ToolAttributes(m.Params.Name)...)
	}
	return r.Tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(about...), trace.WithLinks(links...))
}

// ToolAttributes mark a span as the work of a tool.
func ToolAttributes(name string) []attribute.KeyValue {
	return []attribute.KeyValue{attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", name)}
}

// endSpan takes the response, or nil for a request that was cancelled.
func endSpan(span trace.Span, answer []byte) {
	if !span.IsRecording() {
		return
	}
	var got struct {
		Error  *struct{ Code int }
		Result struct{ IsError bool }
	}
	switch unread := json.Unmarshal(answer, &got); {
	case answer == nil:
		tracing.End(span, "canceled")
	case got.Error != nil:
		code := strconv.Itoa(got.Error.Code)
		span.SetAttributes(attribute.String("rpc.response.status_code", code))
		tracing.End(span, code)
	case got.Result.IsError:
		tracing.End(span, ToolError)
	case unread != nil: // the transport's own refusal, in plain text
		tracing.End(span, "_OTHER")
	default:
		span.End()
	}
}
