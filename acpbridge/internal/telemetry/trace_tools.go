package telemetry

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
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

func (t *taskSpans) observeWork(event Event) {
	switch e := event.(type) {
	case ToolCalled:
		t.toolChanged(domain.ToolCall{ID: e.ID, Kind: e.Kind, Status: e.Status})
	case ToolUpdated:
		t.toolChanged(domain.ToolCall{ID: e.ID, Status: e.Status})
	}
}

func (t *taskSpans) toolChanged(call domain.ToolCall) {
	span := t.tools[call.ID]
	if span == nil {
		if t.turn == nil || !t.roomForSpan() {
			return
		}
		span = t.start(t.turn, "execute_tool "+toolName(call.Kind), trace.WithAttributes(operation.String("execute_tool"),
			attribute.String("gen_ai.tool.name", toolName(call.Kind)), tracing.Text("gen_ai.tool.call.id", t.traces.Secrets.Quote(call.ID))))
		t.tools[call.ID] = span
	}
	if call.Status != "completed" && call.Status != "failed" {
		return
	}
	if call.Status == "failed" {
		tracing.Fail(span, "tool_error")
	}
	span.End()
	delete(t.tools, call.ID)
}
