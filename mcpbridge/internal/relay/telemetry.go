package relay

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/tracing"
)

var (
	calls = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "mcpbridge_calls_total",
		Help: "Asks, reads and cancels, by their log event, their outcome and the task's state.",
	}, []string{"event", "agent", "outcome", "state"})
	callsOpen = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "mcpbridge_calls_open",
		Help: "Calls that are waiting on an agent.",
	})
	firstText = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "mcpbridge_first_text_seconds",
		Help:    "Time from an ask that starts a task to the first text of its answer.",
		Buckets: prometheus.ExponentialBuckets(0.005, 3, 11),
	}, []string{"agent"})
	recoveries = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "mcpbridge_recoveries_total",
		Help: "Asks whose stream stopped early, so that the task had to be picked up again.",
	}, []string{"agent"})
)

// timeFirstText wraps an ask's Watch to measure the wait for its first text.
func timeFirstText(call Call, started time.Time) Watch {
	seen := call.TaskID != "" // a reply starts with the text of earlier turns
	return func(update Update) {
		if !seen && update.Artifact != nil && parts.TextOf(update.Artifact.Parts) != "" {
			seen = true
			firstText.WithLabelValues(call.Agent).Observe(time.Since(started).Seconds())
		}
		if call.Watch != nil {
			call.Watch(update)
		}
	}
}

// logReport logs and counts a finished call. Neither the caller's text nor the
// agent's output goes into the log.
func (r *Relay) logReport(ctx context.Context, event string, started time.Time, report *result.Report) {
	outcome := cmp.Or(string(report.Outcome), "error")
	entry := withIDs(r.Log.Info(), report.IDs).Str("outcome", outcome)
	if report.State != "" {
		entry.Str("state", string(report.State))
	}
	logCall(ctx, entry, event, started, report.Error)

	agent := report.Agent
	if !slices.Contains(r.Agents.Aliases(), agent) {
		agent = "" // a caller must not be able to add labels
	}
	state := string(report.State)
	if state != "" && !known(report.State) {
		state = "unknown" // nor must an agent
	}
	calls.WithLabelValues(event, agent, outcome, state).Inc()
}

func logCall(ctx context.Context, entry *zerolog.Event, event string, started time.Time, failure string) {
	if failure != "" {
		entry.Str("error", safetext.Shorten(safetext.NewMasker().Mask(failure), 2000))
	}
	withTrace(entry, tracing.ID(ctx)).Int64("ms", time.Since(started).Milliseconds()).Msg(event)
}

func withTrace(entry *zerolog.Event, traceID string) *zerolog.Event {
	if traceID != "" {
		entry.Str("traceId", traceID)
	}
	return entry
}

func withIDs(entry *zerolog.Event, ids result.IDs) *zerolog.Event {
	for _, id := range ids.Fields() {
		if id[1] != "" {
			entry.Str(id[0], id[1])
		}
	}
	return entry
}
