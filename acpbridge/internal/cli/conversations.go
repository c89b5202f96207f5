package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

// listedConversation is one element of `conversations --json`.
type listedConversation struct {
	Agent         string            `json:"agent"`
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
		Use:   "conversations [AGENT...]",
		Short: "List the conversations, with their workspaces and what they have used",
		Long:  "Lists the conversations of each AGENT, or of every agent that the bridge serves, the last used first.\nIt only reads, whether or not the bridge runs.",
		RunE: withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, args []string) error {
			agents, err := chosenAgents(cfg, args...)
			if err != nil {
				return err
			}
			store, err := openStored(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			defer store.close()
			list := []listedConversation{}
			for _, own := range agents {
				found, unread := readConversations(cmd.Context(), store, own)
				list, err = append(list, found...), errors.Join(err, unread)
			}
			slices.SortStableFunc(list, func(a, b listedConversation) int { return b.LastUsed.Compare(a.LastUsed) })
			switch {
			case len(list) == 0 && err != nil:
				return err
			case asJSON:
				encoder := json.NewEncoder(rt.Stdout)
				encoder.SetIndent("", "  ")
				return errors.Join(encoder.Encode(list), err)
			case len(list) == 0:
				rt.Narrate("No conversations in %s.", storedIn(agents))
				return nil
			}
			return errors.Join(printConversations(rt.Stdout, list, len(agents) > 1), err)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}

func readConversations(ctx context.Context, store stored, cfg *settings.Config) (list []listedConversation, err error) {
	all, err := store.conversations(ctx, cfg)
	for _, c := range all {
		place := workspace.Path(cfg.Dir(), c.Workspace, c.Spec.Source)
		if cfg.Replica() { // its folder among the blobs, since it has a path only at the replica that holds it
			place = c.Workspace
		}
		list = append(list, listedConversation{
			Agent: cfg.Agent, ContextID: c.Key.ContextID, Owner: c.Key.Owner, State: c.State,
			Workspace: place, WorkspaceKind: c.Spec.Source.Kind,
			Spec:      c.Spec,
			SessionID: c.SessionID, Budget: c.Budget, Created: c.Created, LastUsed: c.LastUsed,
		})
	}
	return list, err
}

func printConversations(out io.Writer, list []listedConversation, withAgent bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if withAgent {
		fmt.Fprint(table, "AGENT\t")
	}
	fmt.Fprintln(table, "CONTEXT\tCALLER\tSTATE\tTURNS\tTOKENS\tLAST USE\tWORKSPACE")
	for _, c := range list {
		if withAgent {
			fmt.Fprint(table, c.Agent, "\t")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%s\t%s\n", shownID(c.ContextID), shownID(cmp.Or(c.Owner, "-")), c.State,
			c.Budget.Turns, c.Budget.TotalTokens, c.LastUsed.Local().Format(time.DateTime), safetext.Line(c.Workspace))
	}
	return table.Flush()
}

// shownID fits an id that a caller chose into a line of the operator's terminal.
func shownID(id string) string { return safetext.Line(safetext.Shorten(id, 60)) }
