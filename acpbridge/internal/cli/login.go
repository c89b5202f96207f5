package cli

import (
	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/service"
)

func loginCommand(rt *service.Runtime) *cobra.Command {
	var forget bool
	cmd := &cobra.Command{
		Use:   "login [-- ARGUMENTS]",
		Short: "Give the agent a login of its own, apart from yours",
		Long: "Runs the login command of ACP_AGENT, with any ARGUMENTS, and keeps the login under STATE_DIR.\n" +
			"Adapters that start afterwards use it. Your own login is neither read nor changed.",
		Example: "  acpbridge login\n  ACP_AGENT=codex acpbridge login -- --device-auth\n  acpbridge login --forget",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && (forget || cmd.ArgsLenAtDash() != 0) {
				return service.Usagef("arguments for the agent's login command go after --, and not with --forget")
			}
			var cfg settings.Config
			if err := rt.Load(&cfg); err != nil {
				return err
			}
			command, err := launch.FindAdapter(cmd.Context(), cfg.Launch())
			if err != nil {
				return err
			}
			launcher, err := launch.New(cfg.Launch(), command)
			if err != nil {
				return err
			}
			if forget {
				err = launcher.ForgetLogin()
			} else {
				err = launcher.Login(cmd.Context(), args, cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
			}
			if err != nil {
				return err
			}
			// A key in the env file may still come first.
			credential, err := launcher.Credential(cfg.Model)
			if err != nil {
				return err
			}
			rt.Narrate("credential that will be billed: %s", credential.Kind)
			return nil
		},
	}
	cmd.Flags().BoolVar(&forget, "forget", false, "remove the bridge's login, and go back to your own")
	return cmd
}
