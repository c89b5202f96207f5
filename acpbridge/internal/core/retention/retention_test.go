package retention_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/taskstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const day = 24 * time.Hour

// folder is a state folder on a fake clock.
type folder struct {
	*retention.Pruner
	Store  *sqlite.Store
	source domain.Source
	t      *testing.T
	dir    string
}

func inFolder(t *testing.T, cwd string, test func(folder)) {
	synctest.Test(t, func(t *testing.T) { test(newFolder(t, cwd, retention.NewLimit())) })
}

func newFolder(t *testing.T, cwd string, limit *retention.Limit) folder {
	f := folder{Pruner: &retention.Pruner{Events: telemetry.NewStream(telemetry.Secrets{}), Limit: limit}, t: t, dir: t.TempDir()}
	var err error
	f.Store, err = sqlite.Open(t.Context(), f.dir, "custom")
	f.must(err)
	f.Pruner.Store = f.Store
	t.Cleanup(func() { f.must(f.Store.Close()) })
	f.source, err = workspace.Resolve(t.Context(), cwd, "")
	f.must(err)
	f.Workspaces, err = workspace.New(workspace.Config{Dir: f.dir, Source: f.source})
	f.must(err)
	limit.Add(f.Pruner)
	return f
}

func (f folder) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f folder) equal(what string, got, want any) {
	f.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// converse records a conversation with one task, which has the same id.
func (f folder) converse(id string, state a2a.TaskState) *workspace.Workspace {
	w, err := f.Workspaces.Create(f.t.Context(), f.source)
	f.must(err)
	f.must(f.Store.SaveConversation(f.t.Context(), domain.Conversation{Key: domain.Key{ContextID: id}, Workspace: w.Name, Spec: domain.Spec{Source: w.Source}}))
	f.task(id, id, state)
	return w
}

func (f folder) task(id, contextID string, state a2a.TaskState) {
	f.must(f.Store.Create(f.t.Context(), "", &a2a.Task{
		ID: a2a.TaskID(id), ContextID: contextID, Status: a2a.TaskStatus{State: state, Timestamp: new(time.Now())},
	}))
}

// left returns the ids of the conversations, then of the tasks, then the number of workspaces.
func (f folder) left() []any {
	conversations, tasks := []string{}, []string{}
	all, err := f.Store.Conversations(f.t.Context())
	f.must(err)
	for _, c := range all {
		conversations = append(conversations, c.Key.ContextID)
	}
	page, err := f.Store.List(f.t.Context(), "", taskstore.Query{Limit: 100})
	f.must(err)
	for _, task := range page.Tasks {
		tasks = append(tasks, string(task.ID))
	}
	slices.Sort(conversations)
	slices.Sort(tasks)
	entries, err := os.ReadDir(filepath.Join(f.dir, "workspaces"))
	f.must(err)
	return []any{conversations, tasks, len(entries)}
}

func (f folder) prune(dryRun bool) retention.Report {
	return f.Prune(f.t.Context(), "", retention.Request{OlderThan: day, DryRun: dryRun})
}

func TestOnlyWhatIsOldAndFinishedGoesAndADryRunSaysTheSame(t *testing.T) {
	inFolder(t, "", func(f folder) {
		began := time.Now().UTC()
		old := f.converse("old", a2a.TaskStateCompleted)
		f.converse("parked", a2a.TaskStateInputRequired)
		f.converse("working", a2a.TaskStateWorking)
		f.converse("revisited", a2a.TaskStateFailed)
		f.must(os.Mkdir(filepath.Join(f.dir, "workspaces", "ws-0123456789abcdef"), 0o700))
		time.Sleep(day + time.Second)
		f.converse("recent", a2a.TaskStateCompleted)
		f.task("revisit", "revisited", a2a.TaskStateRejected)

		want := retention.Report{
			Conversations: []retention.Conversation{{ContextID: "old", Workspace: old.Dir, LastUsed: began}},
			Tasks:         2, Strays: 1,
		}
		before := f.left()
		f.equal("the dry run", f.prune(true), want)
		f.equal("what the dry run left", f.left(), before)
		f.equal("the report", f.prune(false), want)
		f.equal("what is left", f.left(), []any{
			[]string{"parked", "recent", "revisited", "working"}, []string{"parked", "recent", "revisit", "working"}, 4,
		})
	})
}

func TestTheOperatorsFolderAndASymlinksTargetStay(t *testing.T) {
	cwd := t.TempDir()
	inFolder(t, cwd, func(f folder) {
		precious := filepath.Join(cwd, "precious")
		f.must(os.WriteFile(precious, nil, 0o600))
		f.must(os.Symlink(cwd, filepath.Join(f.converse("link-inside", a2a.TaskStateCompleted).Private, "link")))
		home := filepath.Dir(f.converse("link-instead", a2a.TaskStateCompleted).Private)
		f.must(errors.Join(os.RemoveAll(home), os.Symlink(cwd, home)))
		time.Sleep(2 * day)

		f.equal("the workspace that is said to be removed", f.prune(false).Conversations[0].Workspace, "")
		f.equal("what is left", f.left(), []any{[]string{}, []string{}, 0})
		_, err := os.Stat(precious)
		f.must(err)
	})
}

func TestAConversationThatComesToLifeDuringASweepIsSpared(t *testing.T) {
	inFolder(t, "", func(f folder) {
		f.converse("busy", a2a.TaskStateCompleted)
		f.converse("raced", a2a.TaskStateCompleted)
		time.Sleep(2 * day)
		f.Retire = func(_ context.Context, key domain.Key, remove func() error) error {
			if key.ContextID == "busy" {
				return errors.New("busy")
			}
			f.task("new", "raced", a2a.TaskStateSubmitted)
			err := remove()
			f.equal("whether the bridge is told to keep it", err != nil, true)
			return err
		}
		f.equal("the report", f.prune(false), retention.Report{Tasks: 2})
		f.equal("what is left", f.left(), []any{[]string{"busy", "raced"}, []string{"new"}, 2})
	})
}

func TestTheBridgeSweepsByItself(t *testing.T) {
	inFolder(t, "", func(f folder) {
		began := time.Now()
		f.converse("c", a2a.TaskStateCompleted)
		ctx, stop := context.WithCancel(f.t.Context())
		defer stop()
		f.Events = telemetry.NewStream(telemetry.Secrets{}, func(telemetry.IDs, telemetry.Event) { stop() })
		f.Run(ctx, day)
		f.equal("when the first sweep found something", time.Since(began), day+time.Hour)
		f.equal("what is left", f.left(), []any{[]string{}, []string{}, 0})
	})
}
