package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// failer is what testing.TB and rapid.T have in common.
type failer interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t failer, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func manager(t testing.TB, cfg Config) *Manager {
	t.Helper()
	if cfg.Dir == "" {
		cfg.Dir = t.TempDir()
	}
	if cfg.MaxFileBytes == 0 {
		cfg.MaxFileBytes = 1 << 20
	}
	m, err := New(t.Context(), cfg)
	must(t, err)
	return m
}

func fresh(t testing.TB, cfg Config) *Workspace {
	t.Helper()
	w, err := manager(t, cfg).Create(t.Context())
	must(t, err)
	return w
}

// reopen is the workspace as a restarted bridge would find it.
func reopen(t testing.TB, w *Workspace) *Workspace {
	t.Helper()
	again, err := w.manager.Open(w.Record())
	must(t, err)
	return again
}

// write takes names and contents in turn.
func write(t failer, dir string, files ...string) {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(files[i+1]), 0o600))
	}
}

// shell does what an agent's command would, and returns its output.
func shell(t failer, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, testEnv()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func testEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@localhost", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@localhost",
		// In newer git a commit leaves maintenance running in the background, with a lock file that comes and goes.
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=maintenance.auto", "GIT_CONFIG_VALUE_0=false",
	}
}

func nothingLost(context.Context, a2a.TaskID, a2a.ArtifactID) (bool, error) { return false, nil }

func collect(t testing.TB, w *Workspace) map[string]*a2a.Artifact {
	t.Helper()
	out, err := w.Collect(t.Context(), "task", nothingLost)
	must(t, err)
	byName := map[string]*a2a.Artifact{}
	for _, artifact := range out.Artifacts {
		byName[artifact.Name] = artifact
	}
	return byName
}

func notes(artifact *a2a.Artifact) map[string]any {
	data, _ := artifact.Parts[len(artifact.Parts)-1].Data().(map[string]any)
	return data
}

func leftOut(artifact *a2a.Artifact) map[string]string {
	reasons := map[string]string{}
	listed, _ := notes(artifact)["leftOut"].([]any)
	for _, item := range listed {
		item := item.(map[string]any)
		reasons[item["path"].(string)] = item["reason"].(string)
	}
	return reasons
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func TestAWorkspaceIsFoundAgainAndLeavesNothingWhenRemoved(t *testing.T) {
	w := fresh(t, Config{})
	again := reopen(t, w)
	if again.Dir != w.Dir || again.Private != w.Private || !again.Made || within(w.Dir, w.Private) {
		t.Fatalf("made %+v, found %+v", w, again)
	}
	must(t, w.Remove())
	if entries, _ := os.ReadDir(w.manager.parent.Dir()); len(entries) != 0 {
		t.Errorf("left behind: %v", entries)
	}
	if _, err := w.manager.Open(w.Record()); !errors.Is(err, ErrGone) {
		t.Errorf("Open after Remove = %v; want ErrGone", err)
	}
}

func TestAFolderReplacedByASymlinkIsNeitherUsedNorFollowed(t *testing.T) {
	for _, name := range []string{".", workName, privateName} {
		w, outside := fresh(t, Config{}), t.TempDir()
		write(t, outside, "work/secret", "x", "private/secret", "x")
		must(t, os.RemoveAll(filepath.Join(w.home, name)))
		must(t, os.Symlink(outside, filepath.Join(w.home, name)))

		if _, err := w.manager.Open(w.Record()); !errors.Is(err, ErrGone) {
			t.Errorf("%s: Open = %v; want ErrGone", name, err)
		}
		if out, _ := w.Collect(t.Context(), "task", nothingLost); len(out.Artifacts) > 0 {
			t.Errorf("%s: Collect read through the symlink", name)
		}
		must(t, w.Remove())
		if !exists(filepath.Join(outside, "work/secret")) {
			t.Errorf("%s: Remove went through the symlink", name)
		}
	}
}

func TestTheOperatorsFolderIsUsedButNeverCollectedOrRemoved(t *testing.T) {
	state, cwd := t.TempDir(), t.TempDir()
	w := fresh(t, Config{Dir: state, Cwd: cwd})
	write(t, w.Dir, "result.txt", "x")
	if w.Made || len(collect(t, w)) != 0 {
		t.Errorf("ACP_CWD is treated as disposable: %+v", w)
	}
	if _, err := manager(t, Config{Dir: state}).Open(w.Record()); !errors.Is(err, ErrGone) {
		t.Errorf("with ACP_CWD unset, Open = %v; want ErrGone", err)
	}
	must(t, w.Remove())
	if !exists(filepath.Join(cwd, "result.txt")) || exists(w.Private) {
		t.Error("Remove should take the private folder, and nothing else")
	}
}

func TestAnOldWorkspaceThatBecameACPCWDIsKept(t *testing.T) {
	state := t.TempDir()
	old := fresh(t, Config{Dir: state})
	m := manager(t, Config{Dir: state, Cwd: old.Dir})
	if err := m.Remove(old.Record()); err == nil || !exists(old.Dir) {
		t.Errorf("ACP_CWD was removed, or said to be: %v", err)
	}
	strays, err := m.Strays(nil, time.Now())
	equal(t, "the strays", []any{len(strays), err}, []any{0, nil})
}

func TestStraysAreWhatAnEarlierProcessLeftUnrecorded(t *testing.T) {
	cfg := Config{Dir: t.TempDir()}
	spare, recorded, used := fresh(t, cfg), fresh(t, cfg), fresh(t, cfg)
	write(t, used.Dir, "work.txt", "x")
	collect(t, used)
	m := fresh(t, cfg).manager // its own spare is no stray

	strays, err := m.Strays([]Record{recorded.Record()}, time.Now().Add(-time.Hour))
	must(t, err)
	equal(t, "the strays", strays, []Record{{Name: spare.record.Name}})
	strays, err = m.Strays([]Record{recorded.Record(), spare.Record()}, time.Now().Add(time.Hour))
	must(t, err)
	equal(t, "the strays once their work is old", strays, []Record{{Name: used.record.Name}})
}

func TestBadPlacesAreRefusedWithAdvice(t *testing.T) {
	repo, unborn := repository(t, "sub/a", "a"), t.TempDir()
	shell(t, unborn, "git init -q")
	for advice, cfg := range map[string]Config{
		"unset one":              {Repo: repo, Cwd: repo},
		"use ACP_CWD":            {Repo: t.TempDir()},
		"name its top folder":    {Repo: filepath.Join(repo, "sub")},
		"commit something first": {Repo: unborn},
	} {
		cfg.Dir = t.TempDir()
		if _, err := New(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), advice) || !strings.Contains(err.Error(), "ACP_REPO") {
			t.Errorf("New = %v; want ACP_REPO and %q", err, advice)
		}
	}
}
