package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/tracing"
)

// maxSpans is how many spans an agent can cause in one task. The rest are counted.
const maxSpans = 2000

// unfinished is the error.type of a span that was still open when its parent ended.
const unfinished = "unfinished"

const taskState = attribute.Key("a2a.task.state")

// stopReasons has ACP's, each with its error.type if it is a failure.
var stopReasons = map[string]string{"end_turn": "", "max_tokens": "", "max_turn_requests": "", "refusal": "refusal", "cancelled": "canceled"}

// taskSpans are the open spans of one task. They are guarded by the lock of their Traces.
type taskSpans struct {
	traces       *Traces
	traceID      string
	conversation attribute.KeyValue

	span           trace.Span
	turn, question trace.Span // nil unless open
	tools          map[string]*toolSpan
	approvals      map[string]trace.Span

	caused   int  // spans that the agent has caused, with those that were dropped
	spawned  bool // an adapter, in the stage that is running
	usage    domain.Budget
	messages messages
}

func (t *taskSpans) start(parent trace.Span, name string, options ...trace.SpanStartOption) trace.Span {
	_, span := t.traces.tracer.Start(trace.ContextWithSpan(context.Background(), parent), name, options...)
	return span
}

func (t *taskSpans) innermost() trace.Span {
	if t.turn != nil {
		return t.turn
	}
	return t.span
}

func (t *taskSpans) roomForSpan() bool {
	t.caused++
	return t.caused <= maxSpans && t.span.IsRecording()
}

// observe reports whether the event has ended the task's span.
func (t *taskSpans) observe(event Event) (ended bool) {
	switch e := event.(type) {
	case AdapterSpawned:
		t.spawned = true
	case StageEnded:
		t.stageEnded(e)
	case TurnStarted:
		t.endTurn("not_sent") // the one before never reached its adapter
		t.turn = t.start(t.span, "turn", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attribute.String("ambassy.session", e.Session)))
	case FirstText:
		t.innermost().AddEvent("first text")
	case Steered:
		t.innermost().AddEvent("steer", trace.WithAttributes(attribute.Bool("ambassy.refused", e.Err != nil)))
	case ToolChanged:
		t.toolChanged(e)
	case ApprovalAsked:
		t.approvalAsked(e)
	case Permission:
		t.verdictGiven(e)
	case TurnEnded:
		t.turnEnded(e)
	case TaskParked:
		if t.question == nil {
			t.question = t.start(t.span, "wait for reply")
		}
	case MessageDone:
		if t.question == nil {
			t.leave()
			return true
		}
	case TaskEnded:
		t.taskEnded(e)
		return true
	default:
		if t.traces.Content {
			t.keepContent(event)
		}
	}
	return false
}

func (t *taskSpans) stageEnded(e StageEnded) {
	span := t.start(t.span, string(e.Stage), trace.WithTimestamp(e.Began))
	if e.Failed {
		tracing.Fail(span, "failed")
	} else if e.Stage == StartingAdapter {
		span.SetAttributes(attribute.Bool("ambassy.adapter.spare", !t.spawned))
		t.spawned = false
	}
	span.End()
}

// replied keeps the work in the trace of the task's first message, and links to that of the reply.
func (t *taskSpans) replied(request trace.SpanContext) {
	if t.question != nil {
		t.question.AddLink(trace.Link{SpanContext: request})
	}
	t.endQuestion("")
}

func (t *taskSpans) endQuestion(errorType string) {
	if t.question != nil {
		tracing.End(t.question, errorType)
		t.question = nil
	}
}

func (t *taskSpans) turnEnded(e TurnEnded) {
	t.usage = t.usage.Plus(e.Usage)
	errorType, known := stopReasons[e.StopReason]
	if known {
		finish := attribute.StringSlice("gen_ai.response.finish_reasons", []string{e.StopReason})
		t.span.SetAttributes(finish)
		t.innermost().SetAttributes(finish)
		t.messages.stopReason = e.StopReason
	}
	switch {
	case e.Stopped:
		errorType = "stopped"
	case e.Failed || !known:
		errorType = "agent_error"
	}
	t.endTurn(errorType)
}

func (t *taskSpans) endTurn(errorType string) {
	for _, span := range t.approvals {
		tracing.End(span, unfinished)
	}
	clear(t.approvals)
	for id := range t.tools {
		t.endTool(id, unfinished)
	}
	if t.turn != nil {
		tracing.End(t.turn, errorType)
		t.turn = nil
	}
}

func (t *taskSpans) taskEnded(e TaskEnded) {
	t.span.SetAttributes(taskState.String(e.State))
	if e.State != "TASK_STATE_COMPLETED" {
		tracing.Fail(t.span, e.State)
		t.explainFailure(e.Text)
	}
	t.end()
}

// leave ends the span of a task that has no ending here. The next run of the bridge may give it another.
func (t *taskSpans) leave() {
	if t.question != nil {
		t.span.SetAttributes(taskState.String("TASK_STATE_INPUT_REQUIRED"))
		t.endQuestion("")
	} else {
		tracing.Fail(t.span, unfinished)
	}
	t.end()
}

func (t *taskSpans) end() {
	t.endTurn(unfinished)
	t.endQuestion(unfinished)
	if t.caused > maxSpans {
		t.span.SetAttributes(attribute.Int("ambassy.dropped_spans", t.caused-maxSpans))
	}
	setUsage(t.span, t.usage)
	t.span.SetAttributes(t.messages.attributes(t.traces.Secrets)...)
	t.span.End()
}
