// Package cli puts revisor together: settings, log, traces, agent and server.
package cli

import (
	"cmp"
	"context"

	"github.com/ambassy/ambassy/revisor/internal/agent"
	"github.com/ambassy/ambassy/revisor/internal/settings"
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/shared/tracing/export"
)

// Definition describes revisor to package service.
func Definition() service.Definition[settings.Config] {
	return service.Definition[settings.Config]{
		Name:     "revisor",
		Summary:  "An A2A agent with no model: it counts the words of a text.",
		Serve:    serve,
		ReadyURL: (*settings.Config).ReadyURL,

		HeapReserve: 16 << 20,
	}
}

func serve(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	log := rt.OpenLog(cfg)
	defer log.Close()
	traces, flush := export.Start(ctx, rt.Name, cfg.Env, rt.Report)
	defer flush()

	revisor := &agent.Agent{StepDelay: cfg.StepDelay.Duration(), Calls: log.Channel("calls")}
	server, err := a2aserver.New(ctx, a2aserver.Options{
		Settings:  cfg.Settings,
		Card:      agent.Card(cmp.Or(cfg.AgentName, "Revisor"), service.Version()),
		Executor:  revisor,
		OnOutcome: revisor.LogOutcome,
		Report:    rt.Report,

		TracerProvider: traces,
	})
	if err != nil {
		return err
	}
	return server.Run(ctx, rt)
}
