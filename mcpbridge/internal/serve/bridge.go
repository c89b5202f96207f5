// Package serve puts the tools on their two transports, Streamable HTTP and stdio.
package serve

import (
	"cmp"
	"path/filepath"

	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/mcpbridge/internal/ledger"
	"github.com/ambassy/ambassy/mcpbridge/internal/metrics"
	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/mcpbridge/internal/tools"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/jsonlog"
	"github.com/ambassy/ambassy/shared/service"
)

// NewRelay makes the relay that the settings describe.
func NewRelay(rt *service.Runtime, cfg *settings.Config, log zerolog.Logger) *relay.Relay {
	return relay.New(relay.Options{
		Agents:         upstream.NewDirectory(cfg.Targets(), upstream.Options{DiscoveryTimeout: cfg.DiscoveryTimeout.Duration()}),
		Ledger:         ledger.New(filepath.Join(cfg.Dir(), "requests"), rt.Report),
		Log:            log,
		Metrics:        metrics.New(),
		RequestTimeout: cfg.RequestTimeout.Duration(),
		Silence:        cfg.UpstreamSilence.Duration(),
		MaxWait:        cfg.MaxWait.Duration(),
		MaxResultBytes: int(cfg.MaxResultBytes),
	})
}

// open returns a relay and the log that it writes to.
func open(rt *service.Runtime, cfg *settings.Config) (*relay.Relay, *jsonlog.Log) {
	log := rt.OpenLog(cfg)
	return NewRelay(rt, cfg, log.Channel("calls")), log
}

func toolOptions(rt *service.Runtime, cfg *settings.Config, maxWaiting int) tools.Options {
	return tools.Options{
		Name: cmp.Or(cfg.AgentName, rt.Name), Version: service.Version(),
		Heartbeat: cfg.Heartbeat.Duration(), MaxWaiting: maxWaiting,
	}
}
