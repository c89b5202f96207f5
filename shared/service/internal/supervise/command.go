// Package supervise is the "service" command: it hands a service to systemd,
// launchd or supervisord, and asks after it. The units are the files in units/.
//
// kardianos/service v1.3.0 does not fit. It cannot print a unit or install over one,
// knows no supervisord, ignores XDG_CONFIG_HOME, and leaves % and $ in a path for
// systemd to expand.
package supervise

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/shared/config"
)

// Service is the program to be supervised.
type Service struct {
	Name    string
	Environ []string
	// EnvFile points to the value of --env-file.
	EnvFile *string
	// Load reads the service's settings from env.
	Load func(env *config.Env) (Settings, error)
}

// Settings is what supervising needs to know of a service's settings.
type Settings struct {
	*config.Common
	All      []config.Setting
	ReadyURL string
}

// host is the machine, as far as a test must replace it.
type host struct {
	goos       string
	uid        int
	executable func() (string, error)
	run        runner
	// readyTimeout is how long start waits for the port once the manager is done.
	readyTimeout time.Duration
}

// Command returns the "service" command and its subcommands.
func Command(service Service) *cobra.Command {
	return command(service, host{
		goos: runtime.GOOS, uid: os.Getuid(), executable: os.Executable,
		run: programRunner(service.Environ), readyTimeout: time.Minute,
	})
}

func command(service Service, h host) *cobra.Command {
	in := &instance{service: service, host: h}
	root := &cobra.Command{
		Use:   "service",
		Short: "Run under systemd, launchd or supervisord",
		Long: "Manages a systemd user unit on Linux, or a launchd agent on macOS.\n" +
			"For supervisord, use \"print --format supervisord\".",
	}
	root.PersistentFlags().StringVar(&in.name, "name", "", "act on the instance of this `name`, which has its own env file")

	add := func(use, short string, do func(context.Context) error) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
		cmd.RunE = func(cmd *cobra.Command, _ []string) error {
			in.out, in.stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
			if err := in.locate(); err != nil {
				return err
			}
			return do(cmd.Context())
		}
		root.AddCommand(cmd)
		return cmd
	}
	add("install", "Write the unit and have it start at login", in.install)
	add("uninstall", "Stop the service and remove the unit, keeping settings and state", in.uninstall)
	add("start", "Start the service and wait until it is ready", func(ctx context.Context) error {
		return in.start(ctx, in.manager.start)
	})
	add("stop", "Stop the service", in.stop)
	add("restart", "Restart the service and wait until it is ready", func(ctx context.Context) error {
		return in.start(ctx, in.manager.stop, in.manager.start)
	})
	add("status", "Show what the manager believes beside what the port answers", in.status)

	logs := add("logs", "Show what the service has narrated", in.logs)
	logs.Flags().UintVarP(&in.lines, "lines", "n", 100, "how many of the last lines to show")
	logs.Flags().BoolVarP(&in.follow, "follow", "f", false, "keep showing new lines")

	printer := add("print", "Write the unit to standard output and change nothing", in.print)
	printer.Flags().StringVar(&in.format, "format", "", "the unit's `format`: systemd, launchd or supervisord (default: this system's)")
	_ = printer.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return root
}
