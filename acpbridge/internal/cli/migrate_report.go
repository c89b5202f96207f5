package cli

import (
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/store/transfer"
	"github.com/ambassy/ambassy/shared/safetext"
)

// progressEvery is how many conversations pass between two signs of life.
const progressEvery = 10_000

// migrationReport prints what becomes of one agent's folder. It names a conversation only if there is something to know.
type migrationReport struct {
	dryRun bool

	mu  sync.Mutex // for out, since uploads run side by side
	out io.Writer

	seen, copied, tasks, workspaces, logins int
	unchanged, pruned, losses               int
	bytes                                   int64
}

func newMigrationReport(out io.Writer, agent *settings.Config, dryRun bool) *migrationReport {
	fmt.Fprintf(out, "%s, from %s:\n", agent.Agent, safetext.Line(agent.Dir()))
	return &migrationReport{out: out, dryRun: dryRun}
}

var migrationRemarks = map[transfer.Outcome]string{
	transfer.Updated:     "has gone on in SQLite since the last run",
	transfer.BroughtBack: "has gone on in SQLite since the last run, so what was pruned of it in PostgreSQL comes back",
	transfer.Clash:       "PostgreSQL has another conversation with this id and caller; --caller can give this one another caller",
	transfer.Diverged:    "it has gone on in both SQLite and PostgreSQL since the last run, and PostgreSQL keeps its own",
	transfer.Held:        "a replica holds it; run this again once that has let go of it, or with the replicas stopped",
}

func (r *migrationReport) add(c *transfer.Context, outcome transfer.Outcome, cause error) {
	remark := migrationRemarks[outcome]
	if cause != nil {
		remark = safetext.Line(cause.Error())
	}
	switch {
	case outcome.Loses():
		r.losses++
		r.name("NOT COPIED: context %s of caller %s: %s", c.Key, remark)
	case outcome == transfer.Unchanged:
		r.unchanged++
	case outcome == transfer.Pruned:
		r.pruned++
	default:
		r.copied, r.tasks, r.bytes = r.copied+1, r.tasks+len(c.TaskIDs), r.bytes+c.Bytes+c.Save.Bytes
		if c.Save.Root != "" || r.dryRun && c.Record != nil {
			r.workspaces++
		}
		if remark != "" {
			r.name("Context %s of caller %s %s", c.Key, remark)
		}
	}
	if r.seen++; r.seen%progressEvery == 0 {
		fmt.Fprintf(r.out, "  %d conversations so far\n", r.seen)
	}
}

func (r *migrationReport) lacksWorkspace(key domain.Key) {
	r.name("Context %s of caller %s %s", key, "has already lost its workspace, and will get a new one")
}

func (r *migrationReport) name(format string, key domain.Key, remark string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.out, "  "+format+".\n", shownID(key.ContextID), shownID(cmp.Or(key.Owner, unnamedCaller)), remark)
}

func (r *migrationReport) sumUp() {
	count := func(n int, of string) string { return english.Plural(n, of, "") }
	what := fmt.Sprintf("%s, %s, %s and %s", count(r.copied, "conversation"), count(r.tasks, "task"), count(r.workspaces, "workspace"), count(r.logins, "console login"))
	if r.dryRun {
		fmt.Fprintf(r.out, "  Would copy %s.\n", what)
	} else {
		fmt.Fprintf(r.out, "  Copied and read back %s (%s).\n", what, humanize.IBytes(uint64(r.bytes)))
	}
	if r.unchanged > 0 {
		fmt.Fprintf(r.out, "  Copied before, with nothing new in SQLite: %s.\n", count(r.unchanged, "conversation"))
	}
	if r.pruned > 0 {
		fmt.Fprintf(r.out, "  Copied before, pruned since in whole or in part, and not brought back: %s.\n", count(r.pruned, "conversation"))
	}
	if r.losses > 0 {
		fmt.Fprintf(r.out, "  NOT COPIED: %s.\n", count(r.losses, "conversation"))
	}
}
