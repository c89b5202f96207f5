package workspace

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func needGit(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
}

// repository makes one commit of the names and contents given.
func repository(t testing.TB, files ...string) string {
	t.Helper()
	needGit(t)
	dir := t.TempDir()
	write(t, dir, files...)
	shell(t, dir, "git init -q; git add --all --force; git commit -qm first")
	return dir
}

func walk(t testing.TB, dir string, visit func(name string, info fs.FileInfo)) {
	t.Helper()
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(strings.TrimPrefix(path, dir+"/"), info)
		}
		return err
	}))
}

func TestTheOperatorsCheckoutIsNeverWrittenOrShared(t *testing.T) {
	repo := repository(t, "a", "a\n")
	// The touch leaves the index out of date, which tempts `git status` to rewrite it.
	shell(t, repo, "echo private >a; git stash -q; touch -t 200101010000 a")
	stash := strings.TrimSpace(shell(t, repo, "git rev-parse stash"))
	stamps := func() map[string]int64 {
		found := map[string]int64{}
		walk(t, repo, func(name string, info fs.FileInfo) { found[name] = describe(info).Changed })
		return found
	}
	before := stamps()

	w := fresh(t, config{Repo: repo})
	equal(t, "the notice", w.Notice(t.Context()), "")
	shell(t, w.Dir, "echo b >a; git commit -qam second; git push origin HEAD:refs/heads/pushed || true")
	collect(t, w)

	equal(t, "the checkout's change times", stamps(), before)
	walk(t, w.home, func(name string, info fs.FileInfo) {
		if info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink > 1 || info.Name() == "alternates" {
			t.Errorf("%s is shared", name)
		}
	})
	equal(t, "the stash in the clone", shell(t, w.Dir, "git cat-file -e "+stash+" 2>/dev/null || echo absent"), "absent\n")
}

func TestUncommittedChangesAreToldAndANewCommitMakesACloneStale(t *testing.T) {
	repo := repository(t, "a", "a\n")
	w := fresh(t, config{Repo: repo})
	for _, script := range []string{"echo b >a", "git checkout -q a; echo new >b"} {
		shell(t, repo, script)
		if notice := w.Notice(t.Context()); !strings.Contains(notice, "has uncommitted changes") || w.Stale(t.Context()) {
			t.Errorf("after %q the notice is %q, and stale is %v", script, notice, w.Stale(t.Context()))
		}
	}
	shell(t, repo, "git add b; git commit -qm second")
	if !w.Stale(t.Context()) {
		t.Error("the repository moved on, and the clone is not stale")
	}
}

func TestEveryKindOfRepositoryCanBeCloned(t *testing.T) {
	for name, script := range map[string]string{
		"detached": "git clone -q $src repo; git -C repo checkout -q --detach; echo x >repo/x; git -C repo add x; git -C repo commit -qm x",
		"bare":     "git clone -q --bare $src repo",
		"shallow":  "git clone -q --depth=1 file://$src repo",
		"worktree": "git -C $src worktree add -q -b side $PWD/repo",
		"sha256":   "git init -q --object-format=sha256 repo; cd repo; echo a >a; git add a; git commit -qm a",
	} {
		t.Run(name, func(t *testing.T) {
			src, top := repository(t, "a", "a\n"), t.TempDir()
			shell(t, top, "src='"+src+"'; "+script)
			w := fresh(t, config{Repo: filepath.Join(top, "repo")})
			equal(t, "the starting commit", w.Source.Commit+"\n", shell(t, top, "git -C repo rev-parse HEAD"))
			equal(t, "the notice", w.Notice(t.Context()), "")
			unchanged(t, w)

			// A conversation does not depend on the repository once it has begun.
			must(t, os.RemoveAll(top))
			write(t, w.Dir, "a", "b\n")
			equal(t, "the summary", collect(t, w).Patch.Summary, "1 file changed, 1 insertion(+), 1 deletion(-)")
		})
	}
}

func TestAFailedCloneLeavesNoFolder(t *testing.T) {
	repo := repository(t, "a", "a\n")
	m := manager(t, config{Repo: repo})
	must(t, os.RemoveAll(filepath.Join(repo, ".git", "objects")))
	if _, err := m.Create(t.Context(), m.cfg.Source); err == nil || !strings.Contains(err.Error(), "not a git repository") {
		t.Errorf("Create = %v", err)
	}
	if names, _ := m.parent.Names(); len(names) != 0 {
		t.Errorf("left behind: %v", names)
	}
}
