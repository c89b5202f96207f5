package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/mcpbridge/internal/autostart"
	"github.com/ambassy/ambassy/mcpbridge/internal/serve"
	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/service"
)

const onlyEnvFlag = "only-env"

// sessionVariables are no settings, and MCP_START_COMMAND may need them to find a program or a supervisor.
var sessionVariables = []string{"PATH", "USER", "LOGNAME", "LANG", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "USERPROFILE"}

func stdioCommand(rt *service.Runtime) *cobra.Command {
	var (
		only    []string
		maxWait time.Duration
	)
	cmd := &cobra.Command{
		Use:   "stdio",
		Short: "Serve MCP on standard input and output",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed(onlyEnvFlag) {
				rt.KeepVariables(append(only, sessionVariables...)...)
			}
			var cfg settings.Config
			if err := rt.Load(&cfg); err != nil {
				return err
			}
			if cfg.MaxWait == 0 {
				cfg.MaxWait = config.Duration(max(maxWait, 0))
			}
			return serve.Stdio(cmd.Context(), rt, &cfg)
		},
	}
	cmd.Flags().StringSliceVar(&only, onlyEnvFlag, nil, "heed only the variables of these `names`: a client may pass on those of a project's .env")
	cmd.Flags().DurationVar(&maxWait, "max-wait", 0, "MCP_MAX_WAIT_MS for this client, unless that is set")
	return cmd
}

func starterCommand(rt *service.Runtime) *cobra.Command {
	return &cobra.Command{
		Use: autostart.StarterCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return autostart.RunStarter(cmd.Context(), rt.Stdin, rt.Stdout)
		},
	}
}
