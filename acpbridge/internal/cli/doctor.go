package cli

import (
	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/app"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/service"
)

func doctorCommand(rt *service.Runtime) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check everything that the bridge needs, and say how to mend what is wrong",
		Long: "Checks the settings, folders, ports, adapter, Node.js, confinement, login, handshake and asking mode.\n" +
			"It starts the adapter once and sends it no prompt, so it costs nothing.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var cfg settings.Config
			if err := rt.Load(&cfg); err != nil {
				return err
			}
			if !app.Examine(cmd.Context(), &cfg, rt.Stdout) {
				return service.ErrReported
			}
			return nil
		},
	}
}
