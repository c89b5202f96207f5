package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/service"
)

func approvalsCommand(rt *service.Runtime) *cobra.Command {
	var watch, asJSON bool
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List the requests that wait for your approval",
		Args:  cobra.NoArgs,
		RunE: withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, _ []string) error {
			bridge := admin.NewClient(cfg.Dirs()...)
			switch {
			case watch && asJSON:
				return streamApprovals(cmd.Context(), bridge, rt.Stdout)
			case watch:
				stdin, isFile := rt.Stdin.(*os.File)
				typed := isFile && term.IsTerminal(int(stdin.Fd()))
				return watchApprovals(cmd.Context(), bridge, terminal{In: rt.Stdin, Out: rt.Stdout, Typed: typed})
			}
			queue, err := bridge.Approvals(cmd.Context(), 0)
			switch {
			case err != nil:
				return err
			case asJSON:
				return writeJSON(rt.Stdout, queue.Waiting)
			case len(queue.Waiting) == 0:
				fmt.Fprintln(rt.Stdout, "Nothing waits for approval. Requests come here only with ACP_APPROVAL=ask.")
				return nil
			}
			for _, request := range queue.Waiting {
				fmt.Fprintln(rt.Stdout, request.Describe(time.Now()))
			}
			fmt.Fprintln(rt.Stdout, "Answer with `acpbridge approve ID` or `acpbridge deny ID --reason TEXT`.")
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "prompt for each request as it arrives")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON; with --watch, a line for each request and no prompt")
	return cmd
}

func approveCommand(rt *service.Runtime) *cobra.Command {
	return answerCommand(rt, "approve ID", "Let a waiting request go ahead, once", "Approved", &approval.Answer{Approve: true})
}

func denyCommand(rt *service.Runtime) *cobra.Command {
	var answer approval.Answer
	cmd := answerCommand(rt, "deny ID", "Refuse a waiting request", "Denied", &answer)
	cmd.Flags().StringVar(&answer.Reason, "reason", "", "why, for the caller to read")
	return cmd
}

func answerCommand(rt *service.Runtime, use, short, done string, answer *approval.Answer) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: waitingIDs(rt),
		RunE: withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, args []string) error {
			answer.ID = args[0]
			request, err := admin.NewClient(cfg.Dirs()...).Answer(cmd.Context(), *answer)
			if err == nil {
				fmt.Fprintf(rt.Stdout, "%s %s: %s\n", done, request.ID, request.Summary())
			}
			return err
		}),
	}
}

// waitingIDs completes the ID of a request in a shell.
func waitingIDs(rt *service.Runtime) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		var cfg settings.Config
		if len(args) == 0 && rt.Load(&cfg) == nil {
			queue, _ := admin.NewClient(cfg.Dirs()...).Approvals(cmd.Context(), 0) // with no bridge there is nothing to offer
			for _, request := range queue.Waiting {
				ids = append(ids, request.ID)
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}
