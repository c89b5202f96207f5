package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/mcpbridge/internal/apply"
	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

// applier is one run of the apply command.
type applier struct {
	*shell
	branch  string
	allowed []string
}

// stopError ends apply with an exit code other than 1.
type stopError struct {
	error
	code exitCode
}

func (sh *shell) applyCommand() *cobra.Command {
	a := &applier{shell: sh}
	cmd := &cobra.Command{
		Use:   "apply ID",
		Short: "Bring the work of a task or a conversation into this repository",
		Long: "Bring an agent's work into the repository around the working directory. ID is a\n" +
			"task, with all that came before it, or a whole conversation. The work is merged\n" +
			"with your files, all of it or none. Your index is left as it is.\n\n" +
			"Exit codes: 0 applied or nothing to do, 1 conflict or refusal, 2 bad usage,\n" +
			"3 waits for your consent or reply, 4 still running.",
		Example: "  mcpbridge apply ID\n  mcpbridge apply ID --branch fix-flaky-test",
		Args:    cobra.ExactArgs(1),
	}
	cmd.RunE = sh.withRelay(func(ctx context.Context, r *relay.Relay, args []string) error {
		id := strings.TrimSpace(args[0])
		if id == "" {
			return service.Usagef("name a task or a conversation; \"mcpbridge task\" lists them")
		}
		repository, err := apply.Open(ctx, "")
		if err != nil {
			return errors.New(safetext.Line(err.Error()))
		}
		defer repository.Close()
		if cmd.Flags().Changed("branch") && !repository.ValidBranch(ctx, a.branch) {
			return service.Usagef("--branch: git does not take %q as the name of a branch", a.branch)
		}
		if err := a.run(ctx, r, repository, id); err != nil {
			a.explain(err)
		}
		return nil
	})
	cmd.Flags().StringVarP(&sh.agent, "agent", "a", "", "the agent's `alias`, if two agents know the ID")
	cmd.Flags().StringVarP(&a.branch, "branch", "b", "", "make a branch of this `name` with the agent's commits, and leave the work tree alone")
	cmd.Flags().StringArrayVar(&a.allowed, "allow", nil, "accept a change to the protected file at this `path` (may be repeated)")
	return cmd
}

func (a *applier) run(ctx context.Context, r *relay.Relay, repository *apply.Repository, id string) error {
	work, err := a.findWork(ctx, r, id)
	if err != nil {
		return err
	}
	if !work.Turn.HasPatch() {
		a.say("Nothing to apply: the agent returned no patch.")
		return nil
	}
	var plan *apply.Plan
	if a.branch != "" {
		plan, err = repository.PlanBranch(ctx, work.Turn, a.branch)
	} else {
		plan, err = repository.PlanMerge(ctx, work)
	}
	if err != nil {
		return err
	}
	if err := a.getConsent(ctx, plan.Protected, work); err != nil {
		return err
	}
	if err := plan.Write(ctx); err != nil {
		return err
	}
	a.report(plan, repository.Top)
	if plan.Remember != nil {
		if err := plan.Remember(ctx); err != nil {
			a.say("This could not be noted for the next apply: %v", err)
		}
	}
	return nil
}

// getConsent asks a person. Anybody else must name each file, which takes having read the list.
func (a *applier) getConsent(ctx context.Context, protected []apply.Change, work apply.Work) error {
	if len(protected) == 0 {
		return nil
	}
	a.say("This work changes protected files. Git or an agent runs commands from them, outside any sandbox:")
	var flags []string
	for _, change := range protected {
		a.say("  %s", changeLine(change))
		if !slices.Contains(a.allowed, safetext.Line(change.Path)) {
			flags = append(flags, "--allow", quoteArgument(change.Path))
		}
	}
	if flags == nil {
		return nil
	}
	a.say("To read the changes: mcpbridge task %s --artifact changes.patch", quoteArgument(string(work.Turn.Task)))
	if !isTerminal(a.rt.Stdin) || !isTerminal(a.rt.Stderr) {
		return stopError{fmt.Errorf("the owner of this repository must agree to that; once they have, add %s", strings.Join(flags, " ")), exitInterrupted}
	}
	_, _ = fmt.Fprint(a.rt.Stderr, "Apply them? [y/N] ")
	answer, _ := interruptible(ctx, func() (string, error) { return bufio.NewReader(a.rt.Stdin).ReadString('\n') })
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("you did not agree")
	}
	return nil
}

func (a *applier) report(plan *apply.Plan, top string) {
	for _, change := range plan.Changes {
		_, _ = fmt.Fprintln(a.rt.Stdout, safetext.Line(changeLine(change)))
	}
	switch {
	case plan.Commits > 0:
		a.say("Made the branch %s with %s. The work tree is as it was.", a.branch, english.Plural(plan.Commits, "commit", ""))
		a.list("The branch also has your uncommitted work in:", plan.Carried)
	case len(plan.Changes) > 0:
		a.say("Applied to %s: %s changed, none staged.", top, english.Plural(len(plan.Changes), "file", ""))
	case plan.Empty:
		a.say("Nothing to apply: the agent's files are as they were at its start.")
	default:
		a.say("Already applied. Nothing was changed.")
	}
	a.list("These had the work already, and keep what you have changed in them:", plan.Edited)
}

func changeLine(change apply.Change) string {
	line := fmt.Sprintf("%-8s  %s", change.Status, change.Path)
	if change.Untracked {
		line += " (untracked)"
	}
	return line
}

func (a *applier) explain(err error) {
	*a.exit = exitFailed
	if stop, ok := errors.AsType[stopError](err); ok {
		*a.exit = stop.code
	}
	closing := "Nothing was changed."
	if refusal, ok := errors.AsType[*apply.PathsError](err); ok {
		a.say("%s: %s:", a.rt.Name, refusal.Problem)
		for _, path := range refusal.Paths {
			a.say("  %s", path)
		}
		closing += " " + refusal.Advice
	} else {
		a.say("%s: %s", a.rt.Name, inShellWords.Replace(err.Error()))
	}
	if !errors.Is(err, apply.ErrHalfWritten) {
		a.say("%s", closing)
	}
}

func (a *applier) list(heading string, paths []string) {
	if len(paths) > 0 {
		a.say("%s", heading)
	}
	for _, path := range paths {
		a.say("  %s", path)
	}
}

// say writes one line, whatever an agent has put into it.
func (a *applier) say(format string, args ...any) {
	a.rt.Narrate("%s", safetext.Line(fmt.Sprintf(format, args...)))
}
