// Package metrics is what mcpbridge shows at /metrics.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics holds the instruments, in a registry of their own.
type Metrics struct {
	Calls          *prometheus.CounterVec // event, agent, outcome, state
	Open           prometheus.Gauge
	FirstText      *prometheus.HistogramVec // agent
	UpstreamErrors *prometheus.CounterVec   // agent, kind
	Recoveries     *prometheus.CounterVec   // agent

	registry *prometheus.Registry
}

// New returns instruments at zero.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	return &Metrics{
		registry: registry,
		Calls: with.NewCounterVec(prometheus.CounterOpts{
			Name: "mcpbridge_calls_total",
			Help: "Asks, reads and cancels, by their log event, their outcome and the task's state.",
		}, []string{"event", "agent", "outcome", "state"}),
		Open: with.NewGauge(prometheus.GaugeOpts{
			Name: "mcpbridge_calls_open",
			Help: "Calls that are waiting on an agent.",
		}),
		FirstText: with.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "mcpbridge_first_text_seconds",
			Help:    "Time from an ask that starts a task to the first text of its answer.",
			Buckets: prometheus.ExponentialBuckets(0.005, 3, 11),
		}, []string{"agent"}),
		UpstreamErrors: with.NewCounterVec(prometheus.CounterOpts{
			Name: "mcpbridge_upstream_errors_total",
			Help: "Requests to agents that failed: unreachable, refused or broken.",
		}, []string{"agent", "kind"}),
		Recoveries: with.NewCounterVec(prometheus.CounterOpts{
			Name: "mcpbridge_recoveries_total",
			Help: "Asks whose stream stopped early, so that the task had to be picked up again.",
		}, []string{"agent"}),
	}
}

// Handler serves the Prometheus text format.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
