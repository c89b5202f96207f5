package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

// listedConversation is one element of `conversations --json`.
type listedConversation struct {
	ContextID     string            `json:"contextId"`
	Owner         string            `json:"owner"`
	State         domain.State      `json:"state"`
	Workspace     string            `json:"workspace"`
	WorkspaceKind domain.SourceKind `json:"workspaceKind"`
	Spec          domain.Spec       `json:"spec"`
	SessionID     string            `json:"sessionId"`
	Budget        domain.Budget     `json:"budget"`
	Created       time.Time         `json:"created"`
	LastUsed      time.Time         `json:"lastUsed"`
}

func conversationsCommand(rt *service.Runtime) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "conversations",
		Short: "List the conversations, with their workspaces and what they have used",
		Long:  "Lists the conversations of ACP_AGENT, the last used first. It only reads, whether or not the bridge runs.",
		Args:  cobra.NoArgs,
		RunE: withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, _ []string) error {
			stored, err := sqlite.ReadConversations(cmd.Context(), cfg.Dir())
			if err != nil {
				return err
			}
			list := make([]listedConversation, len(stored))
			for i, c := range stored {
				list[i] = listedConversation{
					ContextID: c.Key.ContextID, Owner: c.Key.Owner, State: c.State,
					Workspace: workspace.Path(cfg.Dir(), c.Workspace, c.Spec.Source), WorkspaceKind: c.Spec.Source.Kind,
					Spec:      c.Spec,
					SessionID: c.SessionID, Budget: c.Budget, Created: c.Created, LastUsed: c.LastUsed,
				}
			}
			switch {
			case asJSON:
				encoder := json.NewEncoder(rt.Stdout)
				encoder.SetIndent("", "  ")
				return encoder.Encode(list)
			case len(list) == 0:
				rt.Narrate("No conversations in %s.", cfg.Dir())
				return nil
			}
			return printConversations(rt.Stdout, list)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}

func printConversations(out io.Writer, list []listedConversation) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CONTEXT\tCALLER\tSTATE\tTURNS\tTOKENS\tLAST USE\tWORKSPACE")
	for _, c := range list {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%s\t%s\n", shownID(c.ContextID), shownID(cmp.Or(c.Owner, "-")), c.State,
			c.Budget.Turns, c.Budget.TotalTokens, c.LastUsed.Local().Format(time.DateTime), safetext.Line(c.Workspace))
	}
	return table.Flush()
}

// shownID fits an id that a caller chose into a line of the operator's terminal.
func shownID(id string) string { return safetext.Line(safetext.Shorten(id, 60)) }
