package app

import (
	"context"
	"maps"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/localtoken"
	"github.com/ambassy/ambassy/shared/options"
)

// callers are those for whom the operator may start a task. The one with no name comes
// first: mcpbridge, which reads the same A2A_TOKEN, is that caller.
func (b *bridge) callers() []string {
	names := slices.Sorted(maps.Keys(b.cfg.Tokens))
	if localtoken.Given(b.cfg.Token) != "" || len(names) == 0 {
		return append([]string{""}, names...)
	}
	return names
}

// mcpbridgeCommand starts an mcpbridge that has this bridge's settings.
func (b *bridge) mcpbridgeCommand() string {
	if env := b.cfg.Env; !env.UsualFile() {
		return settings.Words{"mcpbridge", "--env-file", env.File()}.String()
	}
	return "mcpbridge"
}

func (a *agent) offer() admin.Offer {
	can := a.can()
	return admin.Offer{
		Models: can.offer.Models, Efforts: can.offer.Efforts, Repos: a.workspaces.Paths(), AnyRepo: len(a.cfg.Repos) > 0,
		Default: a.spec.Source, ReadOnly: a.cfg.Confine != launch.Off,
	}
}

func (a *agent) checkOptions(ctx context.Context, o options.Options) error {
	if o.MaxCostUSD != nil && a.launchable.Load() && !a.credential.Metered {
		return options.Refuse("maxCostUsd", "%s uses no API key whose cost the bridge can count", a.cfg.Agent)
	}
	return a.conversations.CheckOptions(ctx, o)
}
