package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service/internal/supervise"
)

func rootCommand[C any, P Schema[C]](def Definition[C], rt *Runtime) *cobra.Command {
	root := &cobra.Command{
		Use:   def.Name,
		Short: def.Summary,
		Long: def.Summary + "\n\nWith no command it serves in the foreground. Settings come from the environment\n" +
			"and the env file; \"" + def.Name + " config\" lists them.",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// cobra's own --version reads "name version 1.2.3", and changing that takes a template.
	showVersion := root.Flags().Bool("version", false, "print the version")
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if *showVersion {
			_, err := fmt.Fprintln(rt.Stdout, def.Name, Version())
			return err
		}
		cfg := new(C)
		if err := rt.Load(P(cfg)); err != nil {
			return err
		}
		err := def.Serve(cmd.Context(), rt, cfg)
		if cmd.Context().Err() != nil && errors.Is(err, context.Canceled) {
			return nil // stopped while starting
		}
		return err
	}
	root.PersistentFlags().StringVar(&rt.envFile, "env-file", "", "read settings from this `file` (or set ENV_FILE)")
	if def.Flags != nil {
		def.Flags(root.Flags())
	}
	root.SetIn(rt.Stdin)
	root.SetOut(rt.Stdout)
	root.SetErr(rt.Stderr)

	root.Flags().BoolVar(&rt.underLaunchd, supervise.LaunchdFlag, false, "exit with 0 on bad settings, so that launchd does not restart")
	_ = root.Flags().MarkHidden(supervise.LaunchdFlag)

	root.AddCommand(configCommand(rt, P(new(C))), serviceCommand[C, P](def, rt))
	if def.Commands != nil {
		root.AddCommand(def.Commands(rt)...)
	}
	root.InitDefaultCompletionCmd()
	return root
}

// execute runs the command line. An error from before a command's own RunE is
// cobra's complaint about the arguments, and so a usage error.
func execute(ctx context.Context, root *cobra.Command) error {
	ran := false
	var watch func(*cobra.Command)
	watch = func(cmd *cobra.Command) {
		run := cmd.RunE
		if !cmd.Runnable() {
			// Left to cobra, a group answers an unknown subcommand with help and success.
			cmd.Args = cobra.NoArgs
			run = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		if run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				ran = true
				return run(cmd, args)
			}
		}
		for _, sub := range cmd.Commands() {
			watch(sub)
		}
	}
	watch(root)

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !ran {
		return Usagef("%s\nSee \"%s --help\".", strings.TrimSpace(err.Error()), cmd.CommandPath())
	}
	return err
}

func serviceCommand[C any, P Schema[C]](def Definition[C], rt *Runtime) *cobra.Command {
	load := func(env *config.Env) (supervise.Settings, error) {
		cfg := new(C)
		all, err := env.Load(P(cfg))
		settings := supervise.Settings{Common: P(cfg).Shared(), All: all}
		if err == nil && def.ReadyURL != nil {
			settings.ReadyURL = def.ReadyURL(cfg)
		}
		return settings, err
	}
	return supervise.Command(supervise.Service{Name: def.Name, Environ: rt.environ, EnvFile: &rt.envFile, Load: load})
}

func configCommand(rt *Runtime, schema config.Schema) *cobra.Command {
	var describe bool
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Show the settings in effect and where each came from",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			env := rt.Env()
			settings, err := env.Load(schema)
			if err != nil {
				return err
			}
			settings = append(settings, env.OTelSettings()...)
			if err := printSettings(rt.Stdout, env.File(), settings, describe); err != nil {
				return err
			}
			// The file serves all the services, so another name is no fault; but a
			// misspelt setting would otherwise go unnoticed.
			if others := otherNames(env, config.NewEnv(rt.environ...), settings); others != nil {
				fmt.Fprintf(rt.Stdout, "\nIn the env file, but no setting of %s: %s\n", rt.Name, strings.Join(others, ", "))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&describe, "describe", false, "say what each setting is for")
	cmd.AddCommand(&cobra.Command{
		Use:   "init",
		Short: "Create the env file with a new A2A_TOKEN, unless it exists",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return initEnvFile(rt) },
	})
	return cmd
}

// otherNames lists the variables that only the env file sets and that are not settings.
func otherNames(env, process *config.Env, settings []config.Setting) []string {
	var names []string
	for _, pair := range env.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if process.Get(name) == "" && !slices.ContainsFunc(settings, func(s config.Setting) bool { return s.Name == name }) {
			names = append(names, name)
		}
	}
	return names
}

func initEnvFile(rt *Runtime) error {
	env := rt.Env()
	created, err := config.CreateFile(env.File())
	switch {
	case err != nil:
		return err
	case created:
		rt.Narrate("created %s with a new A2A_TOKEN", env.File())
	case env.Get("A2A_TOKEN") == "" && env.Get("A2A_TOKENS") == "":
		rt.Narrate("kept %s, which sets no A2A_TOKEN: acpbridge makes one under STATE_DIR, and revisor asks for none", env.File())
	default:
		rt.Narrate("kept %s", env.File())
	}
	return nil
}

func printSettings(out io.Writer, file string, settings []config.Setting, describe bool) error {
	if _, err := os.Stat(file); err != nil {
		file += " (not there)"
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "env file: %s\n\nSETTING\tFROM\tVALUE\n", file)
	for _, s := range settings {
		fmt.Fprintf(w, "%s\t%s\t%s\n", s.Name, s.Origin, safetext.Line(cmp.Or(s.Value, "(unset)")))
		if !describe {
			continue
		}
		if s.Choices != nil {
			s.Description += " One of: " + strings.Join(s.Choices, ", ") + "."
		}
		fmt.Fprintf(w, "\t\t# %s\n", s.Description)
	}
	return w.Flush()
}
