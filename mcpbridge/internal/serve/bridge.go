// Package serve puts the tools on their two transports, Streamable HTTP and stdio.
package serve

import (
	"cmp"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/tools"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/shared/tracing"
)

// taskAfter spares a quick answer the polling of an MCP task.
const taskAfter = 2 * time.Second

// NewRelay makes the relay that the settings describe.
func NewRelay(rt *service.Runtime, cfg *settings.Config, log zerolog.Logger) *relay.Relay {
	return relay.New(relay.Options{
		Upstream: withStart(rt, cfg, upstream.Options{
			Targets: cfg.Targets(), DiscoveryTimeout: cfg.DiscoveryTimeout.Duration(), RequestTimeout: cfg.RequestTimeout.Duration(),
		}),
		Requests:       state.OpenRequests(filepath.Join(cfg.Dir(), "requests"), rt.Report),
		Checkouts:      state.Checkouts(filepath.Join(cfg.Dir(), "checkouts")),
		Private:        []string{string(cfg.StateDir), string(cfg.LogDir), string(cfg.KeyFile), cfg.Env.File()},
		Log:            log,
		Silence:        cfg.UpstreamSilence.Duration(),
		RetryPause:     250 * time.Millisecond, // six attempts take about eight seconds
		MaxWait:        cfg.MaxWait.Duration(),
		MaxResultBytes: int(cfg.MaxResultBytes),
	})
}

// Token returns the bearer token of the HTTP listener.
func Token(cfg *settings.Config) (string, error) {
	if cfg.Token != "" {
		return string(cfg.Token), nil
	}
	return config.KeepToken(filepath.Join(cfg.Dir(), "token"), "MCP_TOKEN")
}

func toolOptions(rt *service.Runtime, cfg *settings.Config, traces trace.TracerProvider, maxWaiting int) tools.Options {
	return tools.Options{
		Name: cmp.Or(cfg.AgentName, rt.Name), Version: service.Version(), Traces: traces.Tracer(tracing.Scope),
		Heartbeat: cfg.Heartbeat.Duration(), MaxWaiting: maxWaiting,
		QuestionTimeout: cfg.QuestionTimeout.Duration(), TaskAfter: taskAfter, TaskDir: filepath.Join(cfg.Dir(), "tasks"),
	}
}
