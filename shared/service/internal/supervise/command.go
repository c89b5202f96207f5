// Package supervise is the "service" command: it hands a service to systemd,
// launchd or supervisord, and asks after it.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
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
	All             []config.Setting
	ShutdownTimeout time.Duration
	LogDir          string
	ReadyURL        string
}

// host is the machine, as far as a test must replace it.
type host struct {
	goos       string
	uid        int
	executable func() (string, error)
	run        runner
	// patience is how long start waits for the port once the manager is done.
	patience time.Duration
}

// Command returns the "service" command and its subcommands.
func Command(service Service) *cobra.Command {
	return command(service, host{
		goos: runtime.GOOS, uid: os.Getuid(), executable: os.Executable,
		run: programRunner(service.Environ), patience: time.Minute,
	})
}

func command(service Service, h host) *cobra.Command {
	var name instanceName
	root := &cobra.Command{
		Use:   "service",
		Short: "Run under systemd, launchd or supervisord",
		Long: "Manages a systemd user unit on Linux, or a launchd agent on macOS.\n" +
			"For supervisord, use \"print --format supervisord\".",
	}
	root.PersistentFlags().Var(&name, "name", "act on a named instance, which has its own env file")

	add := func(use, short string, do func(*instance, context.Context) error) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
		cmd.RunE = func(cmd *cobra.Command, _ []string) error {
			in, err := newInstance(service, h, string(name), cmd.OutOrStdout(), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return do(in, cmd.Context())
		}
		root.AddCommand(cmd)
		return cmd
	}
	add("install", "Write the unit and have it start at login", (*instance).install)
	add("uninstall", "Stop the service and remove the unit, keeping settings and state", (*instance).uninstall)
	add("start", "Start the service and wait until it is ready", (*instance).start)
	add("stop", "Stop the service", (*instance).stop)
	add("restart", "Restart the service and wait until it is ready", (*instance).restart)
	add("status", "Show what the manager believes beside what the port answers", (*instance).status)

	var (
		lines  uint
		follow bool
	)
	logs := add("logs", "Show what the service has narrated", func(in *instance, ctx context.Context) error {
		return in.logs(ctx, lines, follow)
	})
	logs.Flags().UintVarP(&lines, "lines", "n", 100, "how many of the last lines to show")
	logs.Flags().BoolVarP(&follow, "follow", "f", false, "keep showing new lines")

	chosen := formatSystemd
	if h.goos == "darwin" {
		chosen = formatLaunchd
	}
	printer := add("print", "Write the unit to standard output and change nothing", func(in *instance, _ context.Context) error {
		return in.print(chosen)
	})
	printer.Flags().Var(&chosen, "format", "systemd, launchd or supervisord")
	_ = printer.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return root
}

// instanceName becomes part of file names, unit names and labels.
type instanceName string

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,39}$`)

func (n *instanceName) String() string { return string(*n) }
func (n *instanceName) Type() string   { return "name" }
func (n *instanceName) Set(value string) error {
	if !validName.MatchString(value) {
		return errors.New("use up to 40 lower-case letters, digits, - and _, such as codex")
	}
	*n = instanceName(value)
	return nil
}

type format string

const (
	formatSystemd     format = "systemd"
	formatLaunchd     format = "launchd"
	formatSupervisord format = "supervisord"
)

var formats = []string{string(formatSystemd), string(formatLaunchd), string(formatSupervisord)}

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }
func (f *format) Set(value string) error {
	if !slices.Contains(formats, value) {
		return errors.New("use one of " + strings.Join(formats, ", "))
	}
	*f = format(value)
	return nil
}

func say(w io.Writer, format string, args ...any) {
	fmt.Fprintf(w, format+"\n", args...)
}
