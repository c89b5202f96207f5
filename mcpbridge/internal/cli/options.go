package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/service"
)

// optionFlags are the options of a conversation, as they are typed.
type optionFlags struct {
	cmd     *cobra.Command
	typed   options.Options
	here    bool
	noWrite bool
	maxCost string
}

func addOptionFlags(cmd *cobra.Command) *optionFlags {
	f, flags := &optionFlags{cmd: cmd}, cmd.Flags()
	flags.StringVar(&f.typed.Repo, "repo", "", "work on a copy of the repository at this `path` or URL, or of this name on the agent's card")
	flags.BoolVar(&f.here, "here", false, "work on a copy of the repository around the working directory, uncommitted work included")
	flags.StringVar(&f.typed.Ref, "ref", "", "start from this `branch`, tag or commit, with no uncommitted work")
	flags.BoolVar(&f.noWrite, "read-only", false, "let the agent change nothing; --read-only=false lifts that in a later turn")
	flags.StringVar(&f.typed.Model, "model", "", "use the model of this `name`; the card lists them")
	flags.StringVar(&f.typed.Effort, "effort", "", "think at this `level`; the card lists them")
	flags.StringVar(&f.maxCost, "max-cost", "", "stop a task that has spent this many US `dollars`")
	flags.BoolVar(&f.typed.Update, "update", false, "with --context: first take your newer work into the conversation")
	return f
}

// options returns what the flags ask for. home is what a leading ~ stands for.
func (f *optionFlags) options(home string) (chosen options.Options, err error) {
	chosen, flags := f.typed, f.cmd.Flags()
	// An empty value is most often a shell variable that was not set.
	for _, name := range []string{"repo", "ref", "model", "effort", "max-cost"} {
		if flag := flags.Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return chosen, service.Usagef("--%s is empty", name)
		}
	}
	if flags.Changed("read-only") {
		chosen.ReadOnly = &f.noWrite
	}
	if f.maxCost != "" {
		cost, err := strconv.ParseFloat(strings.Trim(f.maxCost, "$ "), 64)
		if chosen.MaxCostUSD = &cost; err != nil {
			return chosen, service.Usagef("--max-cost must be an amount of dollars, such as 2.50")
		}
	}
	switch {
	case f.here && chosen.Repo != "":
		return chosen, service.Usagef("--here and --repo both name the repository; give one")
	case f.here:
		chosen.Repo, err = os.Getwd()
	case chosen.Repo != "":
		chosen.Repo, err = absoluteRepo(chosen.Repo, home)
	}
	if err != nil {
		return chosen, service.Usagef("the repository: %v", err)
	}
	if err := chosen.Check(); err != nil {
		return chosen, service.Usagef("%s", inShellWords.Replace(err.Error()))
	}
	return chosen, nil
}

// absoluteRepo spells a path out, since the agent has another working directory.
// What is no folder here may be a name or a URL that the agent knows.
func absoluteRepo(typed, home string) (string, error) {
	first, rest, _ := strings.Cut(filepath.ToSlash(typed), "/")
	switch info, err := os.Stat(typed); {
	case first == "~" && home == "":
		return "", errors.New("HOME is not set, so write ~ out")
	case first == "~":
		return filepath.Join(home, rest), nil
	case filepath.IsAbs(typed):
		return typed, nil
	case err == nil && info.IsDir():
		// From the real folder, .. leads where it does for the shell's other commands.
		dir, err := os.Getwd()
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		return filepath.Join(dir, typed), err
	case first == "." || first == "..":
		return "", errors.New(typed + " is not a folder")
	default:
		return typed, nil
	}
}
