package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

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
		RunE: withDesk(rt, func(cmd *cobra.Command, desk *approval.Client, _ []string) error {
			switch {
			case watch && asJSON:
				return desk.Stream(cmd.Context(), rt.Stdout)
			case watch:
				stdin, isFile := rt.Stdin.(*os.File)
				typed := isFile && term.IsTerminal(int(stdin.Fd()))
				return desk.Watch(cmd.Context(), approval.Console{In: rt.Stdin, Out: rt.Stdout, Typed: typed})
			}
			queue, err := desk.Queue(cmd.Context(), 0)
			switch {
			case err != nil:
				return err
			case asJSON:
				return approval.WriteJSON(rt.Stdout, queue.Waiting)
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
	return &cobra.Command{
		Use:               "approve ID",
		Short:             "Let a waiting request go ahead, once",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: waitingIDs(rt),
		RunE: withDesk(rt, func(cmd *cobra.Command, desk *approval.Client, args []string) error {
			request, err := desk.Approve(cmd.Context(), args[0])
			if err == nil {
				fmt.Fprintf(rt.Stdout, "Approved %s: %s\n", request.ID, request.Summary())
			}
			return err
		}),
	}
}

func denyCommand(rt *service.Runtime) *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:               "deny ID",
		Short:             "Refuse a waiting request",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: waitingIDs(rt),
		RunE: withDesk(rt, func(cmd *cobra.Command, desk *approval.Client, args []string) error {
			request, err := desk.Deny(cmd.Context(), args[0], reason)
			if err == nil {
				fmt.Fprintf(rt.Stdout, "Denied %s: %s\n", request.ID, request.Summary())
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the caller to read")
	return cmd
}

// withDesk runs a command against the desk of the bridge that the settings name.
func withDesk(rt *service.Runtime, run func(*cobra.Command, *approval.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		var cfg settings.Config
		if err := rt.Load(&cfg); err != nil {
			return err
		}
		return run(cmd, approval.NewClient(cfg.Dir()), args)
	}
}

// waitingIDs completes the ID of a request in a shell.
func waitingIDs(rt *service.Runtime) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		var cfg settings.Config
		if len(args) == 0 && rt.Load(&cfg) == nil {
			queue, _ := approval.NewClient(cfg.Dir()).Queue(cmd.Context(), 0) // with no bridge there is nothing to offer
			for _, request := range queue.Waiting {
				ids = append(ids, request.ID)
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}
