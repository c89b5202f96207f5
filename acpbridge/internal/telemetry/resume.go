package telemetry

import "go.opentelemetry.io/otel/trace"

// Resumed is a task that the bridge found unfinished at its start. Running says that its message may have reached the agent.
type Resumed struct {
	Running bool
	// Request is the span of the request that had made the task, if there was one.
	Request trace.SpanContext
}

func (e Resumed) log(r record) { r.call().Bool("running", e.Running).Msg("task.resume") }
