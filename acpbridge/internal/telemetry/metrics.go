package telemetry

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Registry holds the metrics of one bridge.
type Registry struct{ registry *prometheus.Registry }

// NewRegistry returns one that has those of the process.
func NewRegistry() Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return Registry{registry}
}

// Handler serves /metrics.
func (r Registry) Handler() http.Handler {
	return promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{})
}

// Metrics are those of one agent.
type Metrics struct {
	registry                              prometheus.Registerer
	tasks, tokens, cost, verdicts, errors *prometheus.CounterVec
	leases                                *prometheus.CounterVec
	firstText                             prometheus.Histogram
}

const namespace = "acpbridge"

// NewMetrics adds an agent's series, each with the labels. Those that are known beforehand stand at zero.
func (r Registry) NewMetrics(labels map[string]string) *Metrics {
	registry := prometheus.WrapRegistererWith(labels, r.registry)
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vec := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, []string{label})
		for _, value := range values {
			vec.WithLabelValues(value)
		}
		return vec
	}
	return &Metrics{
		registry: registry,
		tasks:    counter("tasks_total", "Tasks that have ended.", "outcome", "completed", "failed", "canceled", "rejected"),
		tokens:   counter("tokens_total", "Model tokens of the turns that have ended.", "kind"),
		cost:     counter("cost_usd_total", "Cost of the model requests that have passed the gateway.", "caller"),
		verdicts: counter("permission_verdicts_total", "Answers to the agent's requests.", "verdict", "allow", "deny"),
		errors:   counter("upstream_errors_total", "Failures of the adapter or its model.", "stage", "start", "turn"),
		leases:   counter("leases_total", "Conversations that this replica has taken, released or lost.", "change"),
		firstText: promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
			Namespace: namespace, Name: "first_text_seconds", Help: "Time from a task's arrival to the first text of its answer.",
			Buckets: prometheus.ExponentialBuckets(0.005, 2, 16),
		}),
	}
}

// Gauge adds a value that is read at each scrape.
func (m *Metrics) Gauge(name, help string, labels map[string]string, read func() int) {
	promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help, ConstLabels: labels},
		func() float64 { return float64(read()) })
}

// Count is the [Subscriber] that keeps the counters.
func (m *Metrics) Count(ids IDs, event Event) {
	switch e := event.(type) {
	case TaskEnded:
		m.tasks.WithLabelValues(strings.ToLower(strings.TrimPrefix(e.State, "TASK_STATE_"))).Inc()
	case FirstText:
		m.firstText.Observe(e.After.Seconds())
	case Permission:
		m.verdicts.WithLabelValues(e.verdict()).Inc()
	case ModelRequested:
		m.cost.WithLabelValues(ids.Caller).Add(e.Usage.CostUSD)
	case Lease:
		m.leases.WithLabelValues(string(e.Change)).Inc()
	case StartFailed:
		m.errors.WithLabelValues("start").Inc()
	case TurnEnded:
		m.tokens.WithLabelValues("input").Add(float64(e.Usage.InputTokens))
		m.tokens.WithLabelValues("output").Add(float64(e.Usage.OutputTokens))
		m.tokens.WithLabelValues("cached_read").Add(float64(e.Usage.CachedReadTokens))
		m.tokens.WithLabelValues("cached_write").Add(float64(e.Usage.CachedWriteTokens))
		m.tokens.WithLabelValues("thought").Add(float64(e.Usage.ThoughtTokens))
		if e.Failed {
			m.errors.WithLabelValues("turn").Inc()
		}
	}
}
