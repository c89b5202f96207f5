package cli

import (
	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/service"
)

func installAdapterCommand(rt *service.Runtime) *cobra.Command {
	return &cobra.Command{
		Use:   "install-adapter",
		Short: "Install the pinned adapter of ACP_AGENT under STATE_DIR, with npm",
		Args:  cobra.NoArgs,
		RunE: withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, _ []string) error {
			if len(cfg.Command) > 0 {
				rt.Narrate("ACP_COMMAND names the adapter, so there is none to install")
				return nil
			}
			p := cfg.Profile()
			dir := launch.InstallDir(string(cfg.StateDir), p)
			if !launch.Installed(dir, p) {
				rt.Narrate("installing %s %s with npm", p.Package, p.Version)
				if err := launch.Install(cmd.Context(), dir, p, rt.Stderr); err != nil {
					return err
				}
			}
			rt.Narrate("%s %s is in %s", p.Package, p.Version, dir)
			return nil
		}),
	}
}
