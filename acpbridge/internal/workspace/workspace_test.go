package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// config is what a test says of the settings.
type config struct {
	Dir, Cwd, Repo string
	MaxFileBytes   int64
}

func manager(t testing.TB, cfg config) *Manager {
	t.Helper()
	source, err := Resolve(t.Context(), cfg.Cwd, cfg.Repo)
	must(t, err)
	m, err := New(Config{Dir: cmp.Or(cfg.Dir, t.TempDir()), Source: source, MaxFileBytes: cmp.Or(cfg.MaxFileBytes, 1<<20)})
	must(t, err)
	return m
}

func fresh(t testing.TB, cfg config) *Workspace {
	t.Helper()
	m := manager(t, cfg)
	w, err := m.Create(t.Context(), m.cfg.Source)
	must(t, err)
	return w
}

// reopen is the workspace as a restarted bridge would find it.
func reopen(t testing.TB, w *Workspace) *Workspace {
	t.Helper()
	again, err := w.manager.Open(w.Name, w.Source)
	must(t, err)
	return again
}

// write takes names and contents in turn.
func write(t testing.TB, dir string, files ...string) {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(files[i+1]), 0o600))
	}
}

// shell does what an agent's command would, and returns its output.
func shell(t testing.TB, dir, script string) string {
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

func nothingLost(Receipt) (bool, error) { return false, nil }

func collect(t testing.TB, w *Workspace) *Changes {
	t.Helper()
	changes, err := w.Collect(t.Context(), Receipt{}, nothingLost)
	must(t, err)
	return changes
}

func unchanged(t testing.TB, w *Workspace) {
	t.Helper()
	equal(t, "the changes", collect(t, w), (*Changes)(nil))
}

func leftOut(changes *Changes) map[string]string {
	reasons := map[string]string{}
	for _, o := range changes.LeftOut {
		reasons[o.Path] = o.Reason
	}
	return reasons
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func TestAWorkspaceIsFoundAgainAndLeavesNothingWhenRemoved(t *testing.T) {
	w := fresh(t, config{})
	again := reopen(t, w)
	if again.Dir != w.Dir || again.Private != w.Private || strings.HasPrefix(w.Private, w.Dir) {
		t.Fatalf("made %+v, found %+v", w, again)
	}
	must(t, w.Remove())
	if entries, _ := os.ReadDir(w.manager.parent.Dir()); len(entries) != 0 {
		t.Errorf("left behind: %v", entries)
	}
	if _, err := w.manager.Open(w.Name, w.Source); !errors.Is(err, ErrGone) {
		t.Errorf("Open after Remove = %v; want ErrGone", err)
	}
}

func TestAFolderReplacedByASymlinkIsNeitherUsedNorFollowed(t *testing.T) {
	for _, name := range []string{".", workName, privateName} {
		w, outside := fresh(t, config{}), t.TempDir()
		write(t, outside, "work/secret", "x", "private/secret", "x")
		must(t, os.RemoveAll(filepath.Join(w.home, name)))
		must(t, os.Symlink(outside, filepath.Join(w.home, name)))

		if _, err := w.manager.Open(w.Name, w.Source); !errors.Is(err, ErrGone) {
			t.Errorf("%s: Open = %v; want ErrGone", name, err)
		}
		if changes, _ := w.Collect(t.Context(), Receipt{}, nothingLost); changes != nil {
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
	w := fresh(t, config{Dir: state, Cwd: cwd})
	write(t, w.Dir, "result.txt", "x")
	if w.Source.Made() || collect(t, w) != nil {
		t.Errorf("ACP_CWD is treated as disposable: %+v", w)
	}
	if _, err := manager(t, config{Dir: state}).Open(w.Name, w.Source); !errors.Is(err, ErrGone) {
		t.Errorf("with ACP_CWD unset, Open = %v; want ErrGone", err)
	}
	must(t, w.Remove())
	if !exists(filepath.Join(cwd, "result.txt")) || exists(w.Private) {
		t.Error("Remove should take the private folder, and nothing else")
	}
}

func TestAnOldWorkspaceThatBecameACPCWDIsKept(t *testing.T) {
	state := t.TempDir()
	old := fresh(t, config{Dir: state})
	m := manager(t, config{Dir: state, Cwd: old.Dir})
	if err := m.Remove(old.Name); err == nil || !exists(old.Dir) {
		t.Errorf("ACP_CWD was removed, or said to be: %v", err)
	}
	strays, err := m.Strays(nil, time.Now())
	equal(t, "the strays", []any{len(strays), err}, []any{0, nil})
}

func TestStraysAreWhatAnEarlierProcessLeftUnrecorded(t *testing.T) {
	cfg := config{Dir: t.TempDir()}
	spare, recorded, used := fresh(t, cfg), fresh(t, cfg), fresh(t, cfg)
	write(t, used.Dir, "work.txt", "x")
	collect(t, used)
	m := fresh(t, cfg).manager // its own spare is no stray

	strays, err := m.Strays([]string{recorded.Name}, time.Now().Add(-time.Hour))
	must(t, err)
	equal(t, "the strays", strays, []string{spare.Name})
	strays, err = m.Strays([]string{recorded.Name, spare.Name}, time.Now().Add(time.Hour))
	must(t, err)
	equal(t, "the strays once their work is old", strays, []string{used.Name})
}

func TestBadSourcesAreRefusedWithAdvice(t *testing.T) {
	repo := repository(t, "sub/a", "a")
	for advice, cfg := range map[string]config{
		"unset one":           {Repo: repo, Cwd: repo},
		"use ACP_CWD":         {Repo: t.TempDir()},
		"name its top folder": {Repo: filepath.Join(repo, "sub")},
	} {
		if _, err := Resolve(t.Context(), cfg.Cwd, cfg.Repo); err == nil || !strings.Contains(err.Error(), advice) || !strings.Contains(err.Error(), "ACP_REPO") {
			t.Errorf("Resolve = %v; want ACP_REPO and %q", err, advice)
		}
	}
}
