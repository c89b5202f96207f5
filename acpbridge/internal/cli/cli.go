// Package cli is acpbridge's command line: serving, and the operator's commands.
package cli

import (
	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/app"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/service"
)

// Definition describes acpbridge to package service.
func Definition() service.Definition[settings.Config] {
	return service.Definition[settings.Config]{
		Name:     "acpbridge",
		Summary:  "Serves Claude, Codex or any other ACP coding agent over A2A.",
		Serve:    app.Serve,
		ReadyURL: (*settings.Config).ReadyURL,
		Commands: commands,

		// Garbage may reach 8 MiB and a quarter of what is in use.
		HeapReserve: 32 << 20, GCPercent: 25,
	}
}

func commands(rt *service.Runtime) []*cobra.Command {
	return []*cobra.Command{
		setupCommand(rt), stopCommand(rt),
		doctorCommand(rt),
		consoleCommand(rt),
		conversationsCommand(rt), transcriptCommand(rt),
		pruneCommand(rt), migrateCommand(rt),
		installAdapterCommand(rt),
		loginCommand(rt),
		approvalsCommand(rt), approveCommand(rt), denyCommand(rt),
	}
}

// withSettings loads the settings for a command.
func withSettings(rt *service.Runtime, run func(*cobra.Command, *settings.Config, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		var cfg settings.Config
		if err := rt.Load(&cfg); err != nil {
			return err
		}
		return run(cmd, &cfg, args)
	}
}

func doctorCommand(rt *service.Runtime) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check everything that the bridge needs, and say how to mend what is wrong",
		Long: "Checks the settings, folders, ports, adapter, Node.js, confinement, login, handshake and asking mode.\n" +
			"It starts each agent's adapter once and sends it no prompt, so it costs nothing.",
		Args: cobra.NoArgs,
		RunE: withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, _ []string) error {
			if !app.Doctor(cmd.Context(), cfg, rt.Stdout) {
				return service.ErrReported
			}
			return nil
		}),
	}
}
