package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

func pruneCommand(rt *service.Runtime) *cobra.Command {
	var olderThan string
	var request retention.Request
	cmd := &cobra.Command{
		Use:   "prune [AGENT...]",
		Short: "Remove old tasks and conversations, and the workspaces that the bridge made for them",
		Long: "Removes finished tasks, and conversations with their workspaces, whether or not the bridge runs.\n" +
			"A conversation with an open task stays, and so does ACP_CWD.\n" +
			"If all agents together take more than ACP_MAX_STORAGE_BYTES, newer work goes too, the oldest first.\n" +
			"With no AGENT it prunes every agent that the bridge serves. With ACP_DATABASE_URL, run it beside a running replica.",
		Example: "  acpbridge prune --older-than 7d --dry-run",
		RunE: withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, args []string) (err error) {
			request.OlderThan, request.MaxBytes = cfg.Retention.Duration(), int64(cfg.MaxStorageBytes)
			if cmd.Flags().Changed("older-than") {
				if request.OlderThan, err = parseAge(olderThan); err != nil {
					return err
				}
			}
			agents, err := chosenAgents(cfg, args...)
			faults := 0
			for _, own := range agents {
				if len(agents) > 1 {
					fmt.Fprintf(rt.Stdout, "%s:\n", own.Agent)
				}
				report, failure := pruneAgent(cmd.Context(), own, cfg.Each(), request)
				if err = errors.Join(err, failure); failure == nil {
					printPruned(rt.Stdout, report, request.DryRun)
				}
				for _, fault := range report.Faults {
					faults++
					rt.Narrate("Not pruned: %s", safetext.Line(fault))
				}
			}
			if err == nil && faults > 0 {
				return service.ErrReported
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&olderThan, "older-than", "", "age from which things go, such as 12h or 7d (default ACP_RETENTION_MS)")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "say what would go, and remove nothing")
	return cmd
}

// parseAge wants a unit. Read as milliseconds, like a setting, a "30" meant as days would remove everything.
func parseAge(text string) (time.Duration, error) {
	var age config.DurationOrZero
	if err := age.Decode(text); err != nil || age > 0 && strings.Trim(text, "0123456789") == "" {
		return 0, service.Usagef("--older-than must be an age with its unit, such as 12h or 7d, and %q is none", text)
	}
	return age.Duration(), nil
}

var errNoReplica = errors.New("no replica runs with this STATE_DIR, and only a replica prunes PostgreSQL: run this beside one, with its settings, or start one here")

func pruneAgent(ctx context.Context, own *settings.Config, served []*settings.Config, request retention.Request) (retention.Report, error) {
	if own.Replica() && sqlite.InUse(own.Dir()) { // the socket would lead to a lone bridge
		return retention.Report{}, errNoReplica
	}
	report, err := admin.NewClient(own.Dir()).Prune(ctx, request)
	switch {
	case !errors.Is(err, admin.ErrNotRunning):
		return report, err
	case own.Replica():
		return report, errNoReplica
	}
	return pruneAlone(ctx, own, served, request)
}

// pruneAlone does the work of a bridge that is not running. The served agents' folders count toward the limit, as far as they can be opened.
func pruneAlone(ctx context.Context, own *settings.Config, served []*settings.Config, request retention.Request) (retention.Report, error) {
	if !sqlite.Exists(own.Dir()) {
		return retention.Report{}, nil
	}
	limit := retention.NewLimit()
	pruner, store, err := openPruner(ctx, own, limit)
	if err != nil {
		return retention.Report{}, err
	}
	for _, other := range served {
		if other.Agent != own.Agent && sqlite.Exists(other.Dir()) {
			if _, store, err := openPruner(ctx, other, limit); err == nil {
				defer store.Close()
			}
		}
	}
	return pruner.Prune(ctx, "", request), store.Close()
}

// openPruner takes a folder's lock, which lasts until the store is closed.
func openPruner(ctx context.Context, cfg *settings.Config, limit *retention.Limit) (*retention.Pruner, *sqlite.Store, error) {
	spec, err := cfg.Spec(ctx) // its source may lie in an old workspace, which must then stay
	if err != nil {
		return nil, nil, service.Usagef("%w", err)
	}
	workspaces, err := workspace.New(workspace.Config{Dir: cfg.Dir(), Source: spec.Source, Cache: cfg.Cache()})
	if err != nil {
		return nil, nil, service.Usagef("%w", err)
	}
	store, err := sqlite.Open(ctx, cfg.Dir(), cfg.Agent)
	if err != nil {
		return nil, nil, err
	}
	pruner := &retention.Pruner{Store: store, Workspaces: workspaces, Events: telemetry.NewStream(telemetry.Secrets{}), Limit: limit}
	limit.Add(pruner)
	return pruner, store, nil
}

func printPruned(out io.Writer, report retention.Report, dryRun bool) {
	verb := "Removed"
	if dryRun {
		verb = "Would remove"
	}
	if e := report.Excess; e != nil {
		fmt.Fprintf(out, "The storage of all agents takes %s, more than ACP_MAX_STORAGE_BYTES (%s).\n", humanize.IBytes(uint64(e.Bytes)), humanize.IBytes(uint64(e.MaxBytes)))
		if !e.Cutoff.IsZero() {
			fmt.Fprintf(out, "So finished work from before %s has to go.\n", e.Cutoff.Local().Format(time.DateTime))
		}
		if e.Left > e.MaxBytes {
			fmt.Fprintf(out, "The limit leaves about %s, which is in use, is too recent, or was stored by a version with no limit.\n", humanize.IBytes(uint64(e.Left)))
		}
	}
	for _, c := range report.Conversations {
		fmt.Fprintf(out, "%s context %s, last used %s", verb, shownID(c.ContextID), c.LastUsed.Local().Format(time.DateTime))
		if c.Workspace != "" {
			fmt.Fprintf(out, ", with %s", safetext.Line(c.Workspace))
		}
		fmt.Fprintln(out)
	}
	if report.Repositories > 0 {
		fmt.Fprintf(out, "%s %s.\n", verb, english.Plural(report.Repositories, "fetched repository", "fetched repositories"))
	}
	fmt.Fprintf(out, "%s %d conversation(s), %d task(s) and %d stray workspace(s).\n", verb, len(report.Conversations), report.Tasks, report.Strays)
}
