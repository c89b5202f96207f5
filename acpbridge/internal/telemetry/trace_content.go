package telemetry

import "go.opentelemetry.io/otel/codes"

// explainFailure adds the cause in words, which may quote anything.
func (t *taskSpans) explainFailure(text string) {
	if t.traces.Content && text != "" {
		t.span.SetStatus(codes.Error, t.traces.Secrets.Quote(text))
	}
}
