package cli

import (
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/safetext"
)

func (sh *shell) printListing(listing *result.Listing) error {
	listing.NextCursor, listing.Next = "", "" // a shell has --limit
	if listing.Error != "" {
		*sh.exit = exitFailed
	}
	switch {
	case sh.json:
		return sh.printJSON(listing)
	case listing.Error != "":
		return errors.New(safetext.Line(listing.Error))
	case listing.Note != "":
		sh.rt.Narrate("%s", safetext.Line(listing.Note))
	case len(listing.Tasks) == 0:
		sh.rt.Narrate("no agent lists any such task")
		return nil
	}
	table := tabwriter.NewWriter(sh.rt.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "AGENT\tTASK\tCONTEXT\tSTATE\tUPDATED\tASKED")
	for _, task := range listing.Tasks {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", task.Agent, safetext.Line(string(task.TaskID)), safetext.Line(task.ContextID),
			safetext.Line(stateWords(task.State)), task.Updated, safetext.Line(task.Asked))
	}
	err := table.Flush()
	if listing.More {
		sh.rt.Narrate("These are the latest %d. There are more: --limit %d shows further ones.", len(listing.Tasks), 5*len(listing.Tasks))
	}
	return err
}
