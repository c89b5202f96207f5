package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/app"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/service"
)

// setupMark ends each line that setup writes into the env file.
const setupMark = "by acpbridge setup"

type setup struct {
	rt        *service.Runtime
	repos     []string
	yes, undo bool
}

func setupCommand(rt *service.Runtime) *cobra.Command {
	s := &setup{rt: rt}
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Find your agents, write the env file, install the adapters and check them",
		Long: "Serves each agent that has a login or a key, and has the first call through mcpbridge start the bridge.\n" +
			"It shows what it will change, and asks. Your own lines in the env file are kept.\n" +
			"Run it again after an upgrade, a new login or a change to the env file.",
		Example: "  acpbridge setup --repos ~/src\n  acpbridge setup --undo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := config.NewDraft(rt.Env().File(), setupMark)
			switch {
			case err != nil:
				return err
			case s.undo:
				return s.remove(cmd.Context(), file)
			}
			return s.run(cmd.Context(), file)
		},
	}
	cmd.Flags().StringArrayVar(&s.repos, "repos", nil, "let callers name the repositories in this `folder`, or under this URL; may be repeated")
	cmd.Flags().BoolVarP(&s.yes, "yes", "y", false, "ask nothing")
	cmd.Flags().BoolVar(&s.undo, "undo", false, "take the lines that setup wrote out of the env file")
	cmd.MarkFlagsMutuallyExclusive("undo", "repos")
	return cmd
}

func (s *setup) run(ctx context.Context, file *config.Draft) error {
	plan, err := newPlan(file, s.rt.Environ())
	if err != nil {
		return err
	}
	s.show("Agents:", plan.agents)
	if len(plan.cfg.Agents) == 0 {
		return service.Usagef("no agent has a login or a key, so nothing was changed.\n" +
			"Log in to one, or export its key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, and run this again.\n" +
			"For a login of the bridge's own: `acpbridge install-adapter claude`, then `acpbridge login claude`")
	}
	if err := s.chooseRepos(ctx, plan); err != nil {
		return err
	}
	if plan.changes != nil {
		s.show("To write in "+plan.short(plan.cfg.Env.File())+":", plan.changes)
	}
	missing := plan.missingAdapters()
	if missing != nil {
		var packages []string
		for _, agent := range missing {
			packages = append(packages, agent.Profile().Package+" "+agent.Profile().Version)
		}
		s.show("To install with npm, in "+plan.short(string(plan.cfg.StateDir))+":", packages)
	}
	if plan.changes == nil && missing == nil {
		s.rt.Narrate("The env file and the adapters need no change.")
	} else if err := s.confirm(ctx); err != nil {
		return err
	}

	if plan.changes != nil {
		if err := file.Save(); err != nil {
			return fmt.Errorf("cannot write the env file: %w", err)
		}
	}
	var faults []error
	for _, agent := range missing {
		p := agent.Profile()
		faults = append(faults, launch.Install(ctx, launch.InstallDir(string(agent.StateDir), p), p, s.rt.Stderr))
	}
	if !app.Doctor(ctx, plan.cfg, s.rt.Stdout) {
		faults = append(faults, errors.New("mend what the lines with FAIL say, and run `acpbridge setup` again"))
	}
	faults = append(faults, refresh(ctx, s.rt, plan.cfg))
	if len(plan.cfg.Repos) == 0 {
		s.rt.Narrate("Callers can name no repository yet. Allow yours with `acpbridge setup --repos FOLDER`.")
	}
	return errors.Join(faults...)
}

// chooseRepos offers the usual folders for source code, if neither a flag nor the env file names any.
func (s *setup) chooseRepos(ctx context.Context, plan *plan) error {
	if s.repos != nil || len(plan.cfg.Repos) > 0 {
		return plan.addRepos(s.repos)
	}
	folders := plan.usualRepoFolders()
	if !s.yes && s.rt.Interactive() {
		answer, err := s.rt.Ask(ctx, fmt.Sprintf("Which folders hold the repositories that agents may work on? [%s]", cmp.Or(strings.Join(folders, ","), noRepos)))
		switch {
		case err != nil:
			return err
		case strings.EqualFold(answer, noRepos):
			folders = nil
		case answer != "":
			folders = []string{answer}
		}
	}
	return plan.addRepos(folders)
}

const noRepos = "none"

func (s *setup) remove(ctx context.Context, file *config.Draft) error {
	// These settings find the running bridge, whatever else is wrong with them.
	var before settings.Config
	env := file.Env(s.rt.Environ()...)
	_, _ = env.Load(&before)
	names := file.RemoveMarked()
	if names == nil {
		s.rt.Narrate("%s has no line that setup wrote.", env.File())
		return nil
	}
	s.show("To take out of "+env.File()+":", names)
	if err := s.confirm(ctx); err != nil {
		return err
	}
	if err := file.Save(); err != nil {
		return fmt.Errorf("cannot write the env file: %w", err)
	}
	s.rt.Narrate("Tasks and adapters stay in %s. `mcpbridge connect --uninstall` disconnects your MCP clients.", before.StateDir)
	return refresh(ctx, s.rt, &before)
}

func (s *setup) show(heading string, lines []string) {
	s.rt.Narrate("%s\n  %s", heading, strings.Join(lines, "\n  "))
}

func (s *setup) confirm(ctx context.Context) error {
	switch {
	case s.yes:
		return nil
	case !s.rt.Interactive():
		return service.Usagef("there is no terminal to ask on, so nothing was changed; to go ahead, add --yes (to make: YES=1)")
	}
	return s.rt.Confirm(ctx)
}
