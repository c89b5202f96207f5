package telemetry

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/shared/tracing"
)

// Traces makes OpenTelemetry's spans of one agent's events:
//
//	invoke_agent        a task, below the request that made it
//	  a Stage
//	  wait for reply
//	  turn
//	    chat            a model request
//	    execute_tool
//	      wait for approval
//
// An event finds its place by its task's id, so what an adapter does for no task is in no trace.
type Traces struct {
	TracesConfig
	tracer trace.Tracer

	mu       sync.Mutex
	tasks    map[string]*taskSpans
	requests map[*ModelRequest]trace.Span // apart from the tasks, which they may outlive
	models   map[string]bool              // that are in the names of spans
}

// TracesConfig says where spans go, and what they may hold.
type TracesConfig struct {
	Provider trace.TracerProvider
	Agent    string
	// Content adds what callers and the agent wrote, masked with Secrets.
	Content bool
	Secrets Secrets
}

// NewTraces returns traces with no span open.
func NewTraces(cfg TracesConfig) *Traces {
	return &Traces{
		TracesConfig: cfg, tracer: cfg.Provider.Tracer(tracing.Scope),
		tasks: map[string]*taskSpans{}, requests: map[*ModelRequest]trace.Span{}, models: map[string]bool{},
	}
}

// Before returns the [Subscriber] that makes the spans. It passes each event on to next, with the id of its trace.
func (t *Traces) Before(next Subscriber) Subscriber {
	return func(ids IDs, event Event) {
		if task := t.observe(ids, event); task != nil {
			ids.TraceID = task.traceID
		}
		next(ids, event)
	}
}

func (t *Traces) observe(ids IDs, event Event) *taskSpans {
	t.mu.Lock()
	defer t.mu.Unlock()
	task := t.tasks[ids.TaskID]
	switch e := event.(type) {
	case MessageArrived:
		if task == nil {
			return t.startTask(ids, e.Request)
		}
		task.replied(e.Request)
	case Resumed:
		return t.startTask(ids, e.Request, attribute.Bool("ambassy.task.resumed", true))
	case ModelRequestBegan:
		t.startRequest(task, e.Request)
	case ModelRequested:
		t.endRequest(e)
	default:
		if task != nil && task.observe(event) {
			delete(t.tasks, ids.TaskID)
		}
	}
	return task
}

// startTask returns nil if there is neither a collector nor a caller's trace to pass on.
func (t *Traces) startTask(ids IDs, request trace.SpanContext, more ...attribute.KeyValue) *taskSpans {
	ctx, span := t.tracer.Start(trace.ContextWithSpanContext(context.Background(), request), "invoke_agent "+t.Agent,
		trace.WithAttributes(operation.String("invoke_agent"), attribute.String("gen_ai.agent.name", t.Agent)))
	if !span.SpanContext().IsValid() {
		return nil
	}
	task := &taskSpans{
		traces: t, span: span, traceID: tracing.ID(ctx), conversation: tracing.Text("gen_ai.conversation.id", ids.ContextID),
		tools: map[string]*toolSpan{}, approvals: map[string]trace.Span{},
	}
	span.SetAttributes(append(more, task.conversation, attribute.String("a2a.task.id", ids.TaskID))...)
	if ids.Caller != "" {
		span.SetAttributes(tracing.Text("ambassy.caller", ids.Caller))
	}
	t.tasks[ids.TaskID] = task
	return task
}

// TurnParent returns the traceparent that names a task's running turn, or "".
func (t *Traces) TurnParent(taskID string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if task := t.tasks[taskID]; task != nil && task.turn != nil {
		return tracing.Headers(trace.ContextWithSpan(context.Background(), task.turn))[tracing.ParentKey]
	}
	return ""
}

// Close ends the spans that a shutdown has left open.
func (t *Traces) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, span := range t.requests {
		tracing.End(span, unfinished)
	}
	for _, task := range t.tasks {
		task.leave()
	}
	clear(t.requests)
	clear(t.tasks)
}
