package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/service"
)

func installAdapterCommand(rt *service.Runtime) *cobra.Command {
	return &cobra.Command{
		Use:   "install-adapter [AGENT...]",
		Short: "Install the pinned adapters of the agents under STATE_DIR, with npm",
		Long:  "Installs the pinned adapter of each AGENT, or of every agent that the bridge serves.",
		RunE: withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, args []string) error {
			agents, err := chosenAgents(cfg, args...)
			for _, own := range agents {
				err = errors.Join(err, installAdapter(cmd.Context(), rt, own))
			}
			return err
		}),
	}
}

func installAdapter(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	p := cfg.Profile()
	if len(cfg.Command) > 0 || p.Package == "" {
		rt.Narrate("ACP_COMMAND names the adapter, so there is none to install for %s", p.Name)
		return nil
	}
	dir := launch.InstallDir(string(cfg.StateDir), p)
	if !launch.Installed(dir, p) {
		rt.Narrate("installing %s %s with npm", p.Package, p.Version)
		if err := launch.Install(ctx, dir, p, rt.Stderr); err != nil {
			return err
		}
	}
	rt.Narrate("%s %s is in %s", p.Package, p.Version, dir)
	return nil
}
