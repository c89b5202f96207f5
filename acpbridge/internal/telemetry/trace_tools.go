package telemetry

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/shared/tracing"
)

// toolKinds are ACP's. A kind stands for the tool's name, since a call's title may be a command or a path.
var toolKinds = []string{"read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode"}

func toolName(kind string) string {
	if slices.Contains(toolKinds, kind) {
		return kind
	}
	return "other"
}

// toolSpan is a tool call that has not ended.
type toolSpan struct {
	trace.Span
	content toolContent
}

func (t *taskSpans) toolChanged(e ToolChanged) {
	tool := t.tools[e.ID]
	if tool == nil {
		if !e.Begins || t.turn == nil || !t.roomForSpan() {
			return
		}
		tool = &toolSpan{Span: t.start(t.turn, "execute_tool", trace.WithAttributes(
			operation.String("execute_tool"), tracing.Text("gen_ai.tool.call.id", t.traces.Secrets.Quote(e.ID))))}
		t.tools[e.ID] = tool
	}
	if e.Begins || e.Kind != "" {
		tool.SetName("execute_tool " + toolName(e.Kind))
		tool.SetAttributes(attribute.String("gen_ai.tool.name", toolName(e.Kind)))
	}
	if e.ExitCode != nil {
		tool.SetAttributes(attribute.Int("process.exit.code", *e.ExitCode))
	}
	if t.traces.Content {
		tool.content.add(e)
	}
	switch e.Status {
	case "completed":
		t.endTool(e.ID, "")
	case "failed":
		t.endTool(e.ID, "tool_error")
	}
}

func (t *taskSpans) endTool(id, errorType string) {
	tool := t.tools[id]
	tool.SetAttributes(tool.content.attributes(t.traces.Secrets)...)
	tracing.End(tool, errorType)
	delete(t.tools, id)
}

// callOrTurn returns the turn for a request that belongs to no open call, such as one for a host.
func (t *taskSpans) callOrTurn(toolCallID string) trace.Span {
	if tool := t.tools[toolCallID]; tool != nil {
		return tool.Span
	}
	return t.innermost()
}

func (t *taskSpans) approvalAsked(e ApprovalAsked) {
	if t.roomForSpan() {
		t.approvals[e.ApprovalID] = t.start(t.callOrTurn(e.ToolCallID), "wait for approval")
	}
}

func (t *taskSpans) verdictGiven(e Permission) {
	if !e.Allow { // the SDK keeps a span's last 128 events
		t.callOrTurn(e.ToolCallID).AddEvent("refused", trace.WithAttributes(attribute.String("ambassy.by", e.By), attribute.String("ambassy.source", e.Source)))
	}
	if span := t.approvals[e.ApprovalID]; span != nil {
		span.SetAttributes(attribute.String("ambassy.approval.outcome", e.Outcome))
		if !e.Allow {
			tracing.Fail(span, e.Outcome)
		}
		span.End()
		delete(t.approvals, e.ApprovalID)
	}
}
