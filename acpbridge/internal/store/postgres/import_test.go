//go:build cluster

package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/acpbridge/internal/store/transfer"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// eitherStore is what the import's tests use of both.
type eitherStore interface {
	taskstore.Reliable
	SaveConversation(context.Context, domain.Conversation) error
	Conversations(context.Context) ([]domain.Conversation, error)
	Checkpoint(context.Context, a2a.TaskID) (domain.Checkpoint, error)
	Spend(ctx context.Context, first, last string) ([]domain.Spend, error)
	Transcript(context.Context, domain.Key, domain.TranscriptQuery) (domain.Transcript, bool, error)
	Untranscribed(context.Context, domain.Key) ([]a2a.TaskID, error)
}

func wantSame(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func inSQLite(t *testing.T, dir string, use func(*sqlite.Store)) {
	s, err := sqlite.Open(t.Context(), dir, "claude")
	must(t, err)
	use(s)
	must(t, s.Close())
}

func addTurn(t *testing.T, s eitherStore, contextID string, id a2a.TaskID, state a2a.TaskState) {
	t.Helper()
	message := &a2a.Message{ID: "m-" + string(id), Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{a2a.NewTextPart("do \x00 it")}}
	must(t, s.CreateWith(t.Context(), "", &a2a.Task{
		ID: id, ContextID: contextID, Status: a2a.TaskStatus{State: state, Timestamp: new(time.Now().Add(-time.Minute))}, History: []*a2a.Message{message},
	}, taskstore.Opening{Receipt: &taskstore.Receipt{MessageID: message.ID, Digest: "sum"}}))
}

// importFolder returns the outcome of each context.
func importFolder(t *testing.T, dir string, target transfer.Target, adjust ...func(*transfer.Run)) (map[string]transfer.Outcome, error) {
	t.Helper()
	source, err := sqlite.OpenExport(t.Context(), dir, "claude")
	must(t, err)
	defer source.Close()
	outcomes := map[string]transfer.Outcome{}
	run := &transfer.Run{
		Source: source, Target: target, Installation: dir,
		Upload: func(_ context.Context, c domain.Conversation, _ domain.Save) (domain.Save, error) {
			return domain.Save{Workspace: c.Workspace, Root: "root"}, nil
		},
		Tell: func(c *transfer.Context, outcome transfer.Outcome, cause error) {
			if outcomes[c.Key.ContextID] = outcome; cause != nil {
				t.Log(cause)
			}
		},
	}
	for _, change := range adjust {
		change(run)
	}
	return outcomes, run.Copy(t.Context())
}

func wantImport(t *testing.T, dir string, target transfer.Target, want map[string]transfer.Outcome, adjust ...func(*transfer.Run)) {
	t.Helper()
	outcomes, err := importFolder(t, dir, target, adjust...)
	must(t, err)
	wantSame(t, "the outcomes", outcomes, want)
}

// everything is what the store's own methods give of a caller's work.
func everything(t *testing.T, s eitherStore, owner string) (all []any) {
	ctx := t.Context()
	keep := func(value any, err error) { must(t, err); all = append(all, value) }
	keep(s.Conversations(ctx))
	keep(s.Spend(ctx, "", "9999"))
	keep(s.Undelivered(ctx))
	page, err := s.List(ctx, owner, taskstore.Query{Limit: 100})
	keep(page, err)
	for _, task := range page.Tasks {
		key := domain.Key{Owner: owner, ContextID: task.ContextID}
		keep(s.PushConfigs(ctx, owner, task.ID))
		keep(s.Receipts(ctx, owner, task.History[0].ID))
		keep(s.Untranscribed(ctx, key))
		checkpoint, err := s.Checkpoint(ctx, task.ID)
		checkpoint.Arrival = 0
		keep(checkpoint, err)
		transcript, _, err := s.Transcript(ctx, key, domain.TranscriptQuery{})
		keep(transcript, err)
	}
	return all
}

func TestEverySQLiteSchemaIsImportedAndLeftAsItWas(t *testing.T) {
	fixtures, _ := filepath.Glob("../sqlite/testdata/schema-*.db")
	wantSame(t, "whether there are fixtures", len(fixtures) >= 5, true)
	url := newDatabase(t)
	db, _ := join(t, url, time.Hour)
	for _, fixture := range fixtures {
		before, err := os.ReadFile(fixture)
		must(t, err)
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "acpbridge.db"), before, 0o600))
		must(t, db.exec(t.Context(), "TRUNCATE tasks, conversations, imports, spend, transcripts CASCADE"))
		wantImport(t, dir, db.Store("claude"), map[string]transfer.Outcome{"c": transfer.Copied})
		after, err := os.ReadFile(filepath.Join(dir, "acpbridge.db"))
		wantSame(t, "whether "+fixture+" is as it was", []any{string(after) == string(before), err}, []any{true, nil})
		inSQLite(t, dir, func(s *sqlite.Store) {
			want := everything(t, s, "alice")
			wantSame(t, "the number of tasks", want[3].(taskstore.Page).Total, 3)
			wantSame(t, fixture, everything(t, db.Store("claude"), "alice"), want)
		})
		wantImport(t, dir, db.Store("claude"), map[string]transfer.Outcome{"c": transfer.Unchanged}) // SQLite's own migration is no news
	}
}

func TestAnImportKeepsEverythingInOrder(t *testing.T) {
	ctx, dir, target, key := t.Context(), t.TempDir(), openLone(t, t.TempDir()), domain.Key{ContextID: "c\x00"}
	var want []any
	var waiting taskstore.Notification
	inSQLite(t, dir, func(s *sqlite.Store) {
		addTurn(t, s, key.ContextID, "replied", a2a.TaskStateInputRequired)
		addTurn(t, s, key.ContextID, "queued", a2a.TaskStateSubmitted)
		addTurn(t, s, "no record", "rejected", a2a.TaskStateRejected)
		must(t, s.SaveConversation(ctx, domain.Conversation{Key: key, Workspace: "ws-1", SessionID: "session", Budget: domain.Budget{Turns: 2}}))
		must(t, s.SaveCheckpoint(ctx, "replied", domain.Checkpoint{Delivered: 1, SpentUSD: 0.5}))
		must(t, s.SetPushConfig(ctx, "", taskstore.PushConfig{Version: a2a.Version, PushConfig: a2a.PushConfig{TaskID: "replied", ID: "hook", URL: "https://example.com/"}}))
		must(t, s.Apply(ctx, "", "replied", taskstore.Update{
			History:  []*a2a.Message{{ID: "reply", Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{a2a.NewTextPart("green")}}},
			Artifact: &a2a.Artifact{ID: "large", Parts: a2a.ContentParts{a2a.NewTextPart(strings.Repeat("é", sendBytes))}},
			Status:   &a2a.TaskStatus{State: a2a.TaskStateFailed, Timestamp: new(time.Now())},
			Notifications: []taskstore.Notification{
				{ID: "z", ConfigID: "hook", Kind: taskstore.KindState, Created: time.Now(), Body: []byte("1")},
				{ID: "a", ConfigID: "hook", Kind: taskstore.KindState, Created: time.Now(), Body: []byte("2")},
			},
		}))
		s.SaveTranscriptSoon(domain.TranscriptWrite{Key: key, Done: func([]int64, error) {}, Take: func() domain.TranscriptChange {
			return domain.TranscriptChange{Entries: []domain.Entry{{Text: "a"}, {Text: "b", Open: true}}, Spent: domain.Budget{CostUSD: 1}}
		}})
		s.SaveSpentSoon(ctx, "", "2026-01-31", domain.Budget{CostUSD: 2})
		s.AddReportedSoon(ctx, "", "2026-01-31", domain.Budget{Turns: 1, CostUSD: 3})
		want = everything(t, s, "")
		waiting, _, _ = s.NextNotification(ctx, "replied", "hook")
	})

	copied := map[string]transfer.Outcome{key.ContextID: transfer.Copied, "no record": transfer.Copied}
	empty := everything(t, target, "")
	wantImport(t, dir, target, copied, func(r *transfer.Run) { r.DryRun, r.Upload = true, nil })
	wantSame(t, "the target after a dry run", everything(t, target, ""), empty)
	wantImport(t, dir, target, copied)
	wantImport(t, dir, target, map[string]transfer.Outcome{key.ContextID: transfer.Unchanged, "no record": transfer.Unchanged})
	wantSame(t, "the content", everything(t, target, ""), want)

	first, more, err := target.NextNotification(ctx, "replied", "hook")
	wantSame(t, "the first notification", []any{first, more, err}, []any{waiting, true, nil})
	replied, _ := target.Checkpoint(ctx, "replied")
	queued, _ := target.Checkpoint(ctx, "queued")
	lacks, err := target.EndedWithout(ctx, "replied", "large")
	wantSame(t, "whether the reply comes last, and its task lacks its artifact", []any{replied.Arrival > queued.Arrival, lacks, err}, []any{true, false, nil})
}

func TestALaterImportTakesOnlyWhatIsSafe(t *testing.T) {
	ctx, dir, target := t.Context(), t.TempDir(), openLone(t, t.TempDir())
	want := map[string]transfer.Outcome{
		"neither": transfer.Unchanged, "here": transfer.Unchanged, "there": transfer.Updated, "both": transfer.Diverged,
		"pruned": transfer.Pruned, "pruned, there": transfer.BroughtBack, "held, there": transfer.Held,
	}
	inSQLite(t, dir, func(s *sqlite.Store) {
		for id := range want {
			addTurn(t, s, id, a2a.TaskID(id), a2a.TaskStateCompleted)
		}
		s.SaveSpentSoon(ctx, "", "2026-01-31", domain.Budget{CostUSD: 2})
	})
	_, err := importFolder(t, dir, target)
	must(t, err)

	for _, id := range []string{"here", "both"} {
		addTurn(t, target, id, a2a.TaskID(id+" in PostgreSQL"), a2a.TaskStateCompleted)
		must(t, target.db.Release(domain.Ref{Agent: "claude", Key: domain.Key{ContextID: id}}))
	}
	target.claim(domain.Key{ContextID: "held, there"})
	target.SaveSpentSoon(ctx, "", "2026-01-31", domain.Budget{CostUSD: 10})
	must(t, target.db.exec(ctx, "DELETE FROM tasks WHERE id LIKE 'pruned%'"))
	inSQLite(t, dir, func(s *sqlite.Store) {
		for _, id := range []string{"there", "both", "pruned, there", "held, there", "new"} {
			addTurn(t, s, id, a2a.TaskID(id+" in SQLite"), a2a.TaskStateCompleted)
		}
		s.SaveSpentSoon(ctx, "", "2026-01-31", domain.Budget{CostUSD: 3})
	})
	want["new"] = transfer.Copied
	wantImport(t, dir, target, want)

	var ids string
	must(t, target.db.one(ctx, "SELECT string_agg(id, '|' ORDER BY id) FROM tasks", nil, &ids))
	wantSame(t, "the tasks", ids, "both|both in PostgreSQL|held, there|here|here in PostgreSQL|neither|new in SQLite|pruned, there|pruned, there in SQLite|there|there in SQLite")
	spent, err := target.Spent(ctx, "", "2026-01-31")
	wantSame(t, "the spend", []any{spent.CostUSD, err}, []any{13.0, nil})
}

func TestTwoInstallationsAreNeverMerged(t *testing.T) {
	ctx, target := t.Context(), openLone(t, t.TempDir())
	alice, bob := t.TempDir(), t.TempDir()
	for i, dir := range []string{alice, bob} {
		inSQLite(t, dir, func(s *sqlite.Store) {
			addTurn(t, s, "main", a2a.TaskID(fmt.Sprint("main ", i)), a2a.TaskStateCompleted)
			must(t, s.CreateWith(ctx, "", &a2a.Task{ID: a2a.TaskID(dir), ContextID: dir}, taskstore.Opening{Receipt: &taskstore.Receipt{MessageID: "1", Digest: "sum"}}))
			s.SaveSpentSoon(ctx, "", "2026-01-31", domain.Budget{CostUSD: 2})
		})
	}
	wantImport(t, alice, target, map[string]transfer.Outcome{"main": transfer.Copied, alice: transfer.Copied})
	wantImport(t, bob, target, map[string]transfer.Outcome{"main": transfer.Clash, bob: transfer.Copied})
	spent, err := target.Spent(ctx, "", "2026-01-31")
	wantSame(t, "the spend", []any{spent.CostUSD, err}, []any{4.0, nil})

	// What is there under one caller is not copied a second time under another.
	wantImport(t, bob, target, map[string]transfer.Outcome{"main": transfer.Copied, bob: transfer.Failed}, func(r *transfer.Run) { r.Caller = "bob" })
	_, err = target.Get(ctx, "bob", "main 1", taskstore.View{})
	must(t, err)
}

// meddling runs a function in the middle of each context's transaction.
type meddling struct {
	transfer.Target
	meddle func(*transfer.Context) error
}

func (m meddling) Import(ctx context.Context, installation string, contexts []*transfer.Context) error {
	var wrapped []*transfer.Context
	for _, c := range contexts {
		with := *c
		with.Rows = func(ctx context.Context, visit func(any) error) error {
			return errors.Join(c.Rows(ctx, visit), m.meddle(c))
		}
		wrapped = append(wrapped, &with)
	}
	return m.Target.Import(ctx, installation, wrapped)
}

func TestAnImportIsWholeOrAbsent(t *testing.T) {
	ctx, dir, target := t.Context(), t.TempDir(), openLone(t, t.TempDir())
	inSQLite(t, dir, func(s *sqlite.Store) {
		for _, id := range []string{"sound", "altered"} {
			addTurn(t, s, id, a2a.TaskID(id), a2a.TaskStateWorking)
			must(t, s.Apply(ctx, "", a2a.TaskID(id), taskstore.Update{Metadata: map[string]any{"large": strings.Repeat("x", sendBytes)}})) // so it is sent at once
		}
	})
	_, err := importFolder(t, dir, meddling{target, func(*transfer.Context) error {
		open, err := target.Unfinished(ctx)
		wantSame(t, "what a replica sees meanwhile", []any{len(open), err}, []any{0, nil})
		return target.db.exec(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'")
	}})
	wantSame(t, "whether a lost connection stops the run", errors.Is(err, taskstore.ErrUnavailable), true)

	must(t, target.db.exec(ctx, `CREATE FUNCTION damage() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.body = new.body || ' '; RETURN new; END $$;
		CREATE TRIGGER damage BEFORE INSERT ON pieces FOR EACH ROW WHEN (new.task = 'altered') EXECUTE FUNCTION damage()`))
	wantImport(t, dir, target, map[string]transfer.Outcome{"sound": transfer.Copied, "altered": transfer.Failed})
	must(t, target.db.exec(ctx, "DROP TRIGGER damage ON pieces"))
	wantImport(t, dir, target, map[string]transfer.Outcome{"sound": transfer.Unchanged, "altered": transfer.Copied})
}

func TestARevokedLoginIsNotImportedAgain(t *testing.T) {
	db := openLone(t, t.TempDir()).db
	for _, step := range []struct{ dryRun, added bool }{{true, true}, {false, true}, {true, false}, {false, false}} {
		added, err := db.ImportLogin(t.Context(), "id", []byte("{}"), step.dryRun)
		wantSame(t, fmt.Sprint("the step ", step), []any{added, err}, []any{step.added, nil})
		must(t, db.exec(t.Context(), "DELETE FROM logins"))
	}
}
