package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/service"
)

func loginCommand(rt *service.Runtime) *cobra.Command {
	var forget bool
	cmd := &cobra.Command{
		Use:   "login [AGENT] [-- ARGUMENTS]",
		Short: "Give an agent a login of its own, apart from yours",
		Long: "Runs the login command of AGENT, or else of ACP_AGENT, with any ARGUMENTS, and keeps the login\n" +
			"under STATE_DIR. Adapters that start afterwards use it. Your own login is neither read nor changed.",
		Example: "  acpbridge login\n  acpbridge login codex -- --device-auth\n  acpbridge login --forget",
		RunE: withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, names []string) error {
			var args []string
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				names, args = names[:dash], names[dash:]
			}
			if len(names) > 1 || len(args) > 0 && forget {
				return service.Usagef("arguments for the agent's login command go after --, and not with --forget")
			}
			agents, err := chosenAgents(cfg, cmp.Or(strings.Join(names, ""), cfg.Agent))
			if err != nil {
				return fmt.Errorf("%w; arguments for the agent's login command go after --", err)
			}
			if len(agents) > 1 {
				return service.Usagef("log in to one agent at a time")
			}
			cfg = agents[0]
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
			rt.Narrate("%s: credential that will be billed: %s", cfg.Agent, credential.Kind)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&forget, "forget", false, "remove the bridge's login, and go back to your own")
	return cmd
}
