// Package tracing has what all of Ambassy's OpenTelemetry spans have in common: how a
// trace passes from one program to the next, and how a peer's text and a failure are recorded.
//
// It needs only OpenTelemetry's API. Package export sends the spans to a collector.
package tracing

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/shared/safetext"
)

// Scope names the instrumentation to a collector.
const Scope = "github.com/ambassy/ambassy"

// The names of W3C's trace context: in HTTP headers, gRPC metadata, and the _meta of MCP and ACP.
const (
	ParentKey = "traceparent"
	StateKey  = "tracestate"
)

// maxTextBytes keeps a peer's choice of id from filling a span.
const maxTextBytes = 256

// Continue makes a peer's span the parent of those that start in the context. If
// traceparent is empty or malformed, it returns ctx.
func Continue(ctx context.Context, traceparent, tracestate string) context.Context {
	if traceparent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{ParentKey: traceparent, StateKey: tracestate})
}

// Headers returns what a peer needs to continue the context's trace, or nothing
// if there is none. Baggage is never among it.
func Headers(ctx context.Context) map[string]string {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	return headers
}

// Child starts a span below the context's, with the same provider. Below none it records nothing.
func Child(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	return trace.SpanFromContext(ctx).TracerProvider().Tracer(Scope).Start(ctx, name, options...)
}

// ID returns the id of the context's trace, or "".
func ID(ctx context.Context) string {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		return span.TraceID().String()
	}
	return ""
}

// Text is an attribute whose value a peer chose. It is bounded, and valid UTF-8,
// without which OTLP would lose the whole batch of spans.
func Text(key attribute.Key, value string) attribute.KeyValue {
	return key.String(safetext.Shorten(safetext.Line(safetext.Head(value, 2*maxTextBytes)), maxTextBytes))
}

// Fail marks a span as failed. errorType is one of a few fixed words, and never an error's text, which may quote a prompt.
func Fail(span trace.Span, errorType string) {
	span.SetAttributes(attribute.String("error.type", errorType))
	span.SetStatus(codes.Error, errorType)
}

// End ends a span, as failed unless errorType is empty.
func End(span trace.Span, errorType string) {
	if errorType != "" {
		Fail(span, errorType)
	}
	span.End()
}
