package sqlite

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const owner = "alice"

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func status(state a2a.TaskState) *a2a.TaskStatus {
	return &a2a.TaskStatus{State: state, Timestamp: new(time.Now().UTC().Truncate(time.Millisecond))}
}

func newTask(id a2a.TaskID, contextID string, state a2a.TaskState) *a2a.Task {
	return &a2a.Task{
		ID: id, ContextID: contextID, Status: *status(state),
		History: []*a2a.Message{{ID: "m-" + string(id), Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{a2a.NewTextPart("do it")}}},
	}
}

func create(t testing.TB, s *Store, id a2a.TaskID, contextID string, state a2a.TaskState) {
	t.Helper()
	must(t, s.Create(t.Context(), owner, newTask(id, contextID, state)))
}

func chunk(text string) taskstore.Update {
	return taskstore.Update{Append: true, Artifact: &a2a.Artifact{ID: "answer", Parts: a2a.ContentParts{a2a.NewTextPart(text)}}}
}

func become(state a2a.TaskState) taskstore.Update { return taskstore.Update{Status: status(state)} }

func apply(t testing.TB, s *Store, id a2a.TaskID, updates ...taskstore.Update) {
	t.Helper()
	for _, update := range updates {
		must(t, s.Apply(t.Context(), owner, id, update))
	}
}

// outcome returns a task's state and answer, on one line.
func outcome(t testing.TB, s *Store, id a2a.TaskID) string {
	t.Helper()
	task, err := s.Get(t.Context(), owner, id, taskstore.View{})
	must(t, err)
	words := []string{strings.TrimPrefix(string(task.Status.State), "TASK_STATE_")}
	for _, artifact := range task.Artifacts {
		words = append(words, artifact.Parts[0].Text())
	}
	return strings.Join(words, " ")
}

// execute runs SQL on a folder's database while no store has it open.
func execute(t *testing.T, dir, script string) {
	t.Helper()
	p, err := openPool(filepath.Join(dir, databaseName), "rwc", 1)
	must(t, err)
	_, err = p.db.ExecContext(t.Context(), script)
	must(t, errors.Join(err, p.close()))
}

func TestASecondProcessIsRefusedWithTheSettingToChange(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	if _, err := Open(t.Context(), dir, "claude"); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), "STATE_DIR") {
		t.Fatalf("a second Open = %v", err)
	}
	must(t, first.Close())
	open(t, dir)
}

func TestTheFilesAreTheOwnersAloneWhateverTheFoldersName(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b?mode=memory#%41")
	create(t, open(t, dir), "t", "c", a2a.TaskStateSubmitted)
	for _, name := range []string{".", databaseName, databaseName + "-wal"} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		equal(t, "what others may do with "+name, info.Mode().Perm()&0o077, fs.FileMode(0))
	}
}

func TestAnUnusableDatabaseIsRefusedAndLeftUntouched(t *testing.T) {
	overwrite := func(edit func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			data, err := os.ReadFile(filepath.Join(dir, databaseName))
			must(t, err)
			must(t, os.WriteFile(filepath.Join(dir, databaseName), edit(data), 0o600))
		}
	}
	for name, c := range map[string]struct {
		spoil func(*testing.T, string)
		want  string
	}{
		"newer":      {func(t *testing.T, dir string) { execute(t, dir, "PRAGMA user_version = 999") }, "schema version 999"},
		"foreign":    {func(t *testing.T, dir string) { execute(t, dir, "PRAGMA application_id = 0") }, "not an acpbridge database"},
		"not SQLite": {overwrite(func([]byte) []byte { return bytes.Repeat([]byte("text\n"), 100) }), "is damaged"},
		"cut short":  {overwrite(func(data []byte) []byte { return data[:len(data)/2] }), "is damaged"},
		"a bad page": {overwrite(func(data []byte) []byte { clear(data[3*4096 : 4*4096]); return data }), "is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir)
			create(t, s, "t", "c", a2a.TaskStateCompleted)
			must(t, s.Close())
			c.spoil(t, dir)
			path := filepath.Join(dir, databaseName)
			before, err := os.ReadFile(path)
			must(t, err)

			for range 2 { // the second time shows that the lock was given back
				_, err = Open(t.Context(), dir, "claude")
				if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
					t.Fatalf("Open = %v; want the path and %q", err, c.want)
				}
			}
			if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestAFailedMigrationLosesNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	create(t, s, "t", "c", a2a.TaskStateCompleted)
	must(t, s.Close())
	p, err := openPool(filepath.Join(dir, databaseName), "rw", 1)
	must(t, err)
	files := fstest.MapFS{
		"1_applied.sql": {Data: []byte("-- +goose Up\nDROP TABLE pieces;")},
		"2_bad.sql":     {Data: []byte("-- +goose Up\nDELETE FROM tasks;\nPRAGMA user_version = 99;\nnonsense;")},
	}
	if err := migrate(t.Context(), p.db, files, 1, "claude"); err == nil || !strings.Contains(err.Error(), "nonsense") {
		t.Fatalf("migrate = %v", err)
	}
	must(t, p.close())
	equal(t, "the task", outcome(t, open(t, dir), "t"), "COMPLETED")
}

func TestANewDatabaseHasTheLastMigrationsVersion(t *testing.T) {
	files, err := fs.ReadDir(migrations, ".")
	must(t, err)
	version, err := readVersion(t.Context(), open(t, t.TempDir()).reader, "")
	must(t, err)
	equal(t, "user_version and the number of migrations", []int{version, len(files)}, []int{schemaVersion, schemaVersion})
}

func TestAClosedStoreReturnsErrors(t *testing.T) {
	s := open(t, t.TempDir())
	create(t, s, "t", "c", a2a.TaskStateWorking)
	must(t, s.Ping(t.Context()))
	must(t, s.Close())
	if s.Ping(t.Context()) == nil || s.Apply(t.Context(), owner, "t", chunk("x")) == nil || s.SaveConversation(t.Context(), domain.Conversation{}) == nil {
		t.Error("a call succeeded after Close")
	}
}

// A hundred tasks with their files would not fit in memory.
func TestAPageOfLargeTasksEndsEarly(t *testing.T) {
	s := open(t, t.TempDir())
	for _, id := range []a2a.TaskID{"a", "b", "c"} {
		create(t, s, id, "", a2a.TaskStateWorking)
		apply(t, s, id, chunk(strings.Repeat("x", maxPageBytes/2)), become(a2a.TaskStateCompleted))
	}
	var sizes []int
	for query := (taskstore.Query{Limit: 100}); ; {
		page, err := s.List(t.Context(), owner, query)
		must(t, err)
		sizes = append(sizes, len(page.Tasks))
		if query.After = page.Next; page.Next.IsZero() {
			break
		}
	}
	equal(t, "the sizes of the pages", sizes, []int{2, 1})
}
