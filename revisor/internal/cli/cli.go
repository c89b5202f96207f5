// Package cli puts revisor together: settings, log, agent and server.
package cli

import (
	"cmp"
	"context"

	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/revisor/internal/agent"
	"github.com/ambassy/ambassy/revisor/internal/settings"
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/jsonlog"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

// Definition describes revisor to package service.
func Definition() service.Definition[settings.Config] {
	return service.Definition[settings.Config]{
		Name:     "revisor",
		Summary:  "An A2A agent with no model: it counts the words of a text.",
		Serve:    serve,
		ReadyURL: (*settings.Config).ReadyURL,
	}
}

func serve(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	report := func(err error) { rt.Narrate("%s: %s", rt.Name, safetext.Block(err.Error())) }
	level, err := zerolog.ParseLevel(cfg.LogLevel)
	if err != nil {
		return err
	}
	log := jsonlog.Open(jsonlog.Options{
		Dir: string(cfg.LogDir), Service: rt.Name,
		MaxBytes: int64(cfg.LogMaxBytes), MaxFiles: int(cfg.LogMaxFiles), Level: level, Report: report,
	})
	defer log.Close()

	revisor := &agent.Agent{StepDelay: cfg.StepDelay.Duration(), Calls: log.Channel("calls")}
	server, err := a2aserver.New(ctx, a2aserver.Options{
		Settings:  cfg.Settings,
		Card:      agent.Card(cmp.Or(cfg.AgentName, "Revisor"), service.Version()),
		Executor:  revisor,
		OnOutcome: revisor.LogOutcome,
		Report:    report,
	})
	if err != nil {
		return err
	}
	return server.Run(ctx, rt)
}
