package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/service"
)

func consoleCommand(rt *service.Runtime) *cobra.Command {
	var name string
	var linkOnly bool
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a one-time link to the console, and a QR code for a phone",
		Long: "Prints a link that signs in the first browser which opens it within ten minutes.\n" +
			"The link alone goes to standard output. If another device can reach the console, a QR code follows.",
		Args: cobra.NoArgs,
		RunE: withBridge(rt, func(cmd *cobra.Command, bridge *admin.Client, _ []string) error {
			link, err := bridge.ConsoleLink(cmd.Context(), name)
			if err != nil {
				return err
			}
			fmt.Fprintln(rt.Stdout, link.URL)
			if linkOnly {
				return nil
			}
			rt.Narrate("This link signs in one browser, within %.0f minutes.", access.LinkLifetime.Minutes())
			if !link.Remote {
				rt.Narrate("It works on this machine only. For a phone, run `tailscale serve --bg %d` or another TLS proxy,\n"+
					"set ACP_CONSOLE_URL to its address, and restart acpbridge (docs/operate/console-access.md).", link.Port)
				return nil
			}
			return writeQR(rt.Stderr, link.URL)
		}),
	}
	cmd.Flags().StringVar(&name, "name", "", "name of the login, such as phone (default: that of its browser)")
	cmd.Flags().BoolVar(&linkOnly, "link", false, "print the link and nothing else")
	cmd.AddCommand(loginsCommand(rt), revokeCommand(rt))
	return cmd
}

func loginsCommand(rt *service.Runtime) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "logins", Aliases: []string{"list"}, Short: "List the browsers that are signed in", Args: cobra.NoArgs,
		RunE: withBridge(rt, func(cmd *cobra.Command, bridge *admin.Client, _ []string) error {
			logins, err := bridge.Logins(cmd.Context())
			switch {
			case err != nil:
				return err
			case asJSON:
				return writeJSON(rt.Stdout, logins)
			case len(logins) == 0:
				fmt.Fprintln(rt.Stdout, "No browser is signed in. `acpbridge console` prints a link.")
				return nil
			}
			when := func(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }
			table := tabwriter.NewWriter(rt.Stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "ID\tSIGNED IN\tLAST USED\tEXPIRES\tNAME")
			for _, login := range logins {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", login.ID, when(login.Created), when(login.LastUsed), when(login.Expires), login.Name)
			}
			return table.Flush()
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func revokeCommand(rt *service.Runtime) *cobra.Command {
	var which access.Revocation
	cmd := &cobra.Command{
		Use: "revoke ID|NAME", Short: "Sign a browser out, at once", Args: cobra.MaximumNArgs(1),
		RunE: withBridge(rt, func(cmd *cobra.Command, bridge *admin.Client, args []string) error {
			if which.All == (len(args) == 1) {
				return service.Usagef("give either a login's id or name, or --all; `acpbridge console logins` lists them")
			} else if !which.All {
				which.Login = args[0]
			}
			revoked, err := bridge.Revoke(cmd.Context(), which)
			for _, login := range revoked {
				fmt.Fprintf(rt.Stdout, "Revoked %s: %s\n", login.ID, login.Name)
			}
			if err == nil && len(revoked) == 0 {
				fmt.Fprintln(rt.Stdout, "No browser was signed in.")
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&which.All, "all", false, "sign every browser out, and end the links that are not yet used")
	return cmd
}

// withBridge starts the bridge if none is running and the set-up has it start on demand.
func withBridge(rt *service.Runtime, run func(*cobra.Command, *admin.Client, []string) error) func(*cobra.Command, []string) error {
	return withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, args []string) error {
		bridge := admin.NewClient(cfg.Dirs()...)
		err := run(cmd, bridge, args)
		if !errors.Is(err, admin.ErrNotRunning) || cfg.Env.Get("MCP_START_COMMAND") == "" {
			return err
		}
		rt.Narrate("Starting acpbridge.")
		startErr := startOnDemand(cmd, rt)
		if err = run(cmd, bridge, args); errors.Is(err, admin.ErrNotRunning) {
			return errors.Join(err, startErr)
		}
		return err
	})
}

// startOnDemand has the mcpbridge beside this program ask for a card. That runs
// MCP_START_COMMAND under the lock which keeps two clients from both doing so.
func startOnDemand(cmd *cobra.Command, rt *service.Runtime) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	card := exec.CommandContext(cmd.Context(), filepath.Join(filepath.Dir(program), "mcpbridge"), "card", "--env-file="+cmd.Flag("env-file").Value.String())
	card.Env = rt.Environ()
	if output, err := card.CombinedOutput(); err != nil {
		return fmt.Errorf("`mcpbridge card` did not start it: %s", cmp.Or(strings.TrimSpace(string(output)), err.Error()))
	}
	return nil
}
