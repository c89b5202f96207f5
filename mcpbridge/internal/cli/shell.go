package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/serve"
	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

// exitCode tells a script the outcome. 2 is bad usage, as in every service.
type exitCode int

const (
	exitDone        exitCode = 0
	exitFailed      exitCode = 1
	exitInterrupted exitCode = 3
	exitRunning     exitCode = 4
	exitTruncated   exitCode = 5
)

const exitHelp = `Exit codes: 0 completed, 1 failed, rejected or cancelled, 2 bad usage,
3 waits for a reply, 4 still running, 5 contact lost.`

func exitCodeOf(report *result.Report) exitCode {
	switch {
	case report.Outcome == result.Truncated:
		return exitTruncated
	case report.Failed():
		return exitFailed
	case report.Outcome == result.Interrupted:
		return exitInterrupted
	case report.Outcome == result.Running:
		return exitRunning
	default:
		return exitDone
	}
}

// shell is what the four commands share. They speak to the agents themselves,
// so no mcpbridge server need be running.
type shell struct {
	rt   *service.Runtime
	exit *exitCode

	agent    string
	agents   []string // if --agent names several
	json     bool
	artifact string
}

func (sh *shell) commonFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&sh.agent, "agent", "a", "", "the agent's `alias`: a name in ACP_AGENTS or A2A_AGENTS")
	cmd.Flags().BoolVar(&sh.json, "json", false, "print the whole result as JSON")
}

func (sh *shell) taskFlags(cmd *cobra.Command) {
	sh.commonFlags(cmd)
	cmd.Flags().StringVar(&sh.artifact, "artifact", "", "print only the artifact or file of this `name`, byte for byte")
	cmd.MarkFlagsMutuallyExclusive("json", "artifact")
}

// withRelay runs a command's work. The limits that protect a model's context
// and a client's timeout do not apply to a shell.
func (sh *shell) withRelay(work func(context.Context, *relay.Relay, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		var cfg settings.Config
		if err := sh.rt.Load(&cfg); err != nil {
			return err
		}
		ctx, end := sh.trace(cmd, cfg.Env)
		defer func() { end(err) }()
		cfg.MaxWait, cfg.MaxResultBytes = 0, 1<<30
		r := serve.NewRelay(sh.rt, &cfg, zerolog.Nop())
		defer r.Close(sh.rt.Grace())
		switch aliases, err := sh.chooseAgents(r); {
		case err != nil:
			return err
		case len(aliases) == 1:
			sh.agent = aliases[0]
		case len(aliases) > 1 && cmd.Name() != "ask":
			return service.Usagef("only ask takes several agents; name one, or none")
		default:
			sh.agents = aliases
		}
		return work(ctx, r, args)
	}
}

func (sh *shell) taskCommand() *cobra.Command {
	var (
		requestID string
		wait      waitFlag
		list      relay.ListQuery
	)
	cmd := &cobra.Command{
		Use:     "task [ID]",
		Short:   "Read a task or wait for it; with no ID, list recent tasks",
		Long:    "Read a task or wait for it; with no ID, list recent tasks. Stopping this\ncommand never cancels the task.\n\n" + exitHelp,
		Example: "  mcpbridge task --context ID\n  mcpbridge task ID --wait 10m\n  mcpbridge task ID --artifact changes.patch | git apply",
		Args:    cobra.MaximumNArgs(1),
		RunE: sh.withRelay(func(ctx context.Context, r *relay.Relay, args []string) error {
			call := relay.Call{IDs: result.IDs{Agent: sh.agent, RequestID: requestID}, Wait: time.Duration(wait)}
			switch {
			case (len(args) == 1 || requestID != "") && (list.ContextID != "" || list.Limit != relay.ListLength):
				return service.Usagef("--context and --limit are for the list, so leave the task's ID out")
			case len(args) == 1 && args[0] != "":
				call.TaskID = a2a.TaskID(args[0])
			case requestID != "":
			case len(args) == 1 || sh.artifact != "" || wait != 0:
				return service.Usagef("name a task, by its ID or with --request-id")
			case list.Limit < 1:
				return service.Usagef("--limit must be at least 1")
			default:
				list.Agent = sh.agent
				return sh.printListing(r.List(ctx, list))
			}
			out := sh.newPrinter()
			call.Watch = out.watch
			return out.finish(r.Task(ctx, call))
		}),
	}
	sh.taskFlags(cmd)
	cmd.Flags().StringVar(&requestID, "request-id", "", "find the task by the `id` that was given to ask")
	cmd.Flags().StringVarP(&list.ContextID, "context", "c", "", "list only the tasks of the conversation with this `id`")
	cmd.Flags().IntVarP(&list.Limit, "limit", "n", relay.ListLength, "list at most this `number` of tasks")
	cmd.Flags().Var(&wait, "wait", "wait this long for the task to end: 90s, 10m or forever")
	return cmd
}

func (sh *shell) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel ID",
		Short: "Cancel a task and show it",
		Args:  cobra.ExactArgs(1),
		RunE: sh.withRelay(func(ctx context.Context, r *relay.Relay, args []string) error {
			return sh.newPrinter().finish(r.Cancel(ctx, result.IDs{Agent: sh.agent, TaskID: a2a.TaskID(args[0])}))
		}),
	}
	sh.taskFlags(cmd)
	return cmd
}

func (sh *shell) cardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "card [ALIAS]",
		Short: "Show an agent's card, or a line for each agent",
		Args:  cobra.MaximumNArgs(1),
		RunE: sh.withRelay(func(ctx context.Context, r *relay.Relay, args []string) error {
			if len(args) == 1 {
				sh.agent = args[0]
			}
			cards := r.Card(ctx, sh.agent)
			if cards.Failed() {
				*sh.exit = exitFailed
			}
			switch {
			case sh.json:
				return sh.printJSON(cards)
			case cards.Error != "":
				return errors.New(safetext.Line(cards.Error))
			case cards.Card != nil:
				cards.Card, _ = json.MarshalIndent(cards.Card, "", "  ") // it has been parsed before
			}
			_, err := fmt.Fprintln(sh.rt.Stdout, safetext.Block(cards.Text()))
			return err
		}),
	}
	sh.commonFlags(cmd)
	return cmd
}

func (sh *shell) printJSON(value any) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(sh.rt.Stdout, sh.forStdout(string(encoded)))
	return err
}

// forStdout disarms an agent's text for a terminal, and leaves it exact for a pipe.
func (sh *shell) forStdout(text string) string {
	if isTerminal(sh.rt.Stdout) {
		return safetext.Block(text)
	}
	return text
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// waitFlag is a duration, a number of seconds, or "forever".
type waitFlag time.Duration

func (w *waitFlag) Type() string { return "duration" }

func (w *waitFlag) String() string {
	if time.Duration(*w) == relay.Forever {
		return "forever"
	}
	return time.Duration(*w).String()
}

func (w *waitFlag) Set(text string) error {
	if text == "forever" {
		*w = waitFlag(relay.Forever)
		return nil
	}
	withUnit, unitErr := time.ParseDuration(text)
	seconds, secondsErr := time.ParseDuration(text + "s")
	if unitErr != nil && secondsErr != nil || withUnit < 0 || seconds < 0 {
		return errors.New("want seconds, a duration such as 10m, or forever")
	}
	*w = waitFlag(cmp.Or(withUnit, seconds))
	return nil
}
