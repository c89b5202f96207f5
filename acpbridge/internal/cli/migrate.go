package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/store/blobs"
	"github.com/ambassy/ambassy/acpbridge/internal/store/postgres"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/acpbridge/internal/store/transfer"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/saved"
	"github.com/ambassy/ambassy/shared/service"
)

func migrateCommand(rt *service.Runtime) *cobra.Command {
	m := &migration{rt: rt}
	cmd := &cobra.Command{
		Use:   "migrate [AGENT...]",
		Short: "Copy the SQLite installation under STATE_DIR to ACP_DATABASE_URL and ACP_BLOB_URL",
		Long: "Copies tasks, conversations, workspaces, transcripts, spend and the console's logins, and reads them back.\n" +
			"With no AGENT it copies every agent's folder under STATE_DIR. Stop the bridge that uses them; replicas may run.\n" +
			"The installation stays usable. Run it again to finish after a fault, or to copy what has been done since.",
		Example: "  acpbridge migrate --dry-run\n  acpbridge migrate --caller alice",
		RunE: withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, args []string) error {
			if !cfg.Replica() {
				return service.Usagef("set ACP_DATABASE_URL and ACP_BLOB_URL to say where to copy to")
			}
			m.caller = strings.TrimSpace(m.caller)
			agents, err := storedAgents(cfg, args)
			if err != nil {
				return err
			}
			return m.run(cmd.Context(), cfg, agents)
		}),
	}
	cmd.Flags().BoolVar(&m.dryRun, "dry-run", false, "say what would be copied, and copy nothing")
	cmd.Flags().StringVar(&m.caller, "caller", "", "give the work of the caller with no name to this one, as the replicas name it")
	return cmd
}

// storedAgents returns those that args name, or else all that have a database, whether or not they are served.
func storedAgents(cfg *settings.Config, args []string) ([]*settings.Config, error) {
	parent := filepath.Dir(cfg.Dir())
	if len(args) == 0 {
		folders, err := os.ReadDir(parent)
		for _, folder := range folders {
			if info, err := os.Stat(filepath.Join(parent, folder.Name())); err == nil && info.IsDir() && sqlite.Exists(filepath.Join(parent, folder.Name())) {
				args = append(args, folder.Name())
			}
		}
		if len(args) == 0 {
			return nil, errors.Join(fmt.Errorf("no folder in %s has a SQLite database; check STATE_DIR", parent), err)
		}
	}
	agents, err := chosenAgents(cfg, args...)
	for _, agent := range agents {
		if !sqlite.Exists(agent.Dir()) {
			return nil, fmt.Errorf("%s has no SQLite database; check STATE_DIR, and the agent's name", agent.Dir())
		}
	}
	slices.SortFunc(agents, func(a, b *settings.Config) int { return cmp.Compare(a.Agent, b.Agent) })
	return slices.CompactFunc(agents, func(a, b *settings.Config) bool { return a.Agent == b.Agent }), err
}

type migration struct {
	rt     *service.Runtime
	dryRun bool
	caller string

	db     *postgres.DB
	bucket saved.Bucket
}

// run opens everything first, so that a refusal comes before anything is copied.
func (m *migration) run(ctx context.Context, cfg *settings.Config, agents []*settings.Config) (err error) {
	var sources []*sqlite.Export
	for _, agent := range agents {
		source, err := sqlite.OpenExport(ctx, agent.Dir(), agent.Agent)
		if err != nil {
			return err
		}
		defer source.Close()
		sources = append(sources, source)
	}
	if m.bucket, err = blobs.Open(string(cfg.BlobURL), cfg.Env.Get); err != nil {
		return service.Usagef("%w", err)
	}
	if m.db, err = postgres.Open(ctx, string(cfg.DatabaseURL)); err != nil {
		return databaseFault(err)
	}
	defer m.db.Close()
	if !m.dryRun {
		if err := saved.Check(ctx, m.bucket); err != nil {
			return fmt.Errorf("check ACP_BLOB_URL: %w", err)
		}
		// A dead replica's leases would keep a conversation from being copied, and a late sweep would take the blobs of one that comes back.
		_, err := m.db.Expire(ctx)
		if err = cmp.Or(err, saved.Sweep(ctx, m.bucket, m.db)); err != nil {
			return err
		}
	}

	whole := true
	for i, agent := range agents {
		report := newMigrationReport(m.rt.Stdout, agent, m.dryRun)
		err := m.copyAgent(ctx, agent, sources[i], report)
		report.sumUp()
		if err != nil {
			return fmt.Errorf("stopped before the end: %w\nRun it again to copy the rest", postgres.Detailed(err))
		}
		whole = whole && report.losses == 0
		if !slices.ContainsFunc(cfg.Each(), func(served *settings.Config) bool { return served.Agent == agent.Agent }) {
			m.rt.Narrate("%s is not served with these settings. Its tasks wait for a replica that has it in ACP_AGENTS.", agent.Agent)
		}
	}
	if !whole {
		return errors.New("not everything is in PostgreSQL; the lines that begin with NOT COPIED say what is missing")
	}
	return nil
}

func (m *migration) copyAgent(ctx context.Context, agent *settings.Config, source *sqlite.Export, report *migrationReport) (err error) {
	run := &transfer.Run{
		Source: source, Target: m.db.Store(agent.Agent), Installation: sqlite.Installation(agent.Dir()), Caller: m.caller, DryRun: m.dryRun,
		Tell: report.add,
		Upload: func(ctx context.Context, c domain.Conversation, earlier domain.Save) (domain.Save, error) {
			save, leftOut, err := workspace.Upload(ctx, m.bucket, agent.Dir(), c, earlier, launch.Saved)
			if errors.Is(err, workspace.ErrGone) {
				report.lacksWorkspace(c.Key)
				return domain.Save{}, nil
			} else if err == nil && len(leftOut) > 0 {
				err = fmt.Errorf("%d of the paths in %s cannot be read, such as %q; make them readable, or delete them", len(leftOut), c.Workspace, leftOut[0])
			}
			return save, err
		},
	}
	if run.Installation == "" && !m.dryRun { // the folder may be a backup of one that has been copied
		if run.Installation, err = run.Recognize(ctx); err != nil {
			return err
		}
		run.Installation = cmp.Or(run.Installation, rand.Text())
		if err := source.SetInstallation(run.Installation); err != nil {
			return err
		}
	}
	if err := run.Copy(ctx); err != nil {
		return err
	}
	if report.logins, err = m.copyLogins(ctx, agent); err != nil || m.dryRun {
		return err
	}
	return m.db.MarkImported(ctx, run.Installation)
}

func (m *migration) copyLogins(ctx context.Context, agent *settings.Config) (copied int, _ error) {
	logins, err := access.Folder(agent.LoginsDir()).List()
	for _, login := range logins {
		record, _ := json.Marshal(login) // it has just been decoded
		if added, err := m.db.ImportLogin(ctx, login.ID, record, m.dryRun); err != nil {
			return copied, err
		} else if added {
			copied++
		}
	}
	return copied, err
}
