package telemetry

import (
	"regexp"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/tracing"
)

const operation = attribute.Key("gen_ai.operation.name")

// maxModels bounds the names of spans, since the agent chooses what it calls a model.
const maxModels = 32

var modelName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.:/@-]{1,100}$`) })

// startRequest takes a nil task for a request between two tasks.
func (t *Traces) startRequest(task *taskSpans, request *ModelRequest) {
	if task == nil || !task.roomForSpan() {
		return
	}
	name, provider := "chat", request.API
	if request.API == "gemini" {
		name, provider = "generate_content", "gcp.gemini"
	}
	about := []attribute.KeyValue{
		operation.String(name), attribute.String("gen_ai.provider.name", provider), tracing.Text("server.address", request.Host), task.conversation,
	}
	if model := request.Model; modelName().MatchString(model) && t.Secrets.Mask(model) == model {
		about = append(about, attribute.String("gen_ai.request.model", model))
		if t.models[model] || len(t.models) < maxModels {
			t.models[model] = true
			name += " " + model
		}
	}
	t.requests[request] = task.start(task.innermost(), name, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(about...))
}

func (t *Traces) endRequest(e ModelRequested) {
	span := t.requests[e.Request]
	if span == nil {
		return
	}
	delete(t.requests, e.Request)
	e.Usage.Unpriced = !e.Priced
	setUsage(span, e.Usage)
	tracing.End(span, e.Failure)
}

// setUsage counts as the conventions do: the input includes what was cached, and the output the thoughts.
func setUsage(span trace.Span, used domain.Budget) {
	for name, count := range map[string]int64{
		"input_tokens":             used.InputTokens + used.CachedReadTokens + used.CachedWriteTokens,
		"cache_read.input_tokens":  used.CachedReadTokens,
		"cache_write.input_tokens": used.CachedWriteTokens,
		"output_tokens":            used.OutputTokens + used.ThoughtTokens,
		"reasoning.output_tokens":  used.ThoughtTokens,
	} {
		if count > 0 {
			span.SetAttributes(attribute.Int64("gen_ai.usage."+name, count))
		}
	}
	if used.CostUSD > 0 { // the conventions have no name for it
		span.SetAttributes(attribute.Float64("ambassy.cost.usd", used.CostUSD))
	}
	if used.Unpriced {
		span.SetAttributes(attribute.Bool("ambassy.cost.unpriced", true))
	}
}
