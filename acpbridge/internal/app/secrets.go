package app

import (
	"context"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/localtoken"
)

// Secrets returns those that a bridge would know of an agent, for a command that shows what was stored unmasked.
// It starts no adapter. What a start could not read, it does without.
func Secrets(ctx context.Context, cfg *settings.Config) telemetry.Secrets {
	a := &agent{cfg: cfg}
	if a.launcher, _ = launch.New(cfg.Launch(), nil); a.launcher != nil {
		_, _ = a.loadMCPServers(ctx)
		_, _ = a.findCredential(ctx)
		a.launchable.Store(true)
	}
	secrets := a.secrets()
	secrets.Masker = secrets.Masker.With(localtoken.Folder(cfg.StateDir).Read())
	return secrets
}
