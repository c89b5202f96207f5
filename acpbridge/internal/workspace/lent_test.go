package workspace

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyNamedIgnoredFilesAreCopiedAndNoPatchHoldsThem(t *testing.T) {
	repo := repository(t, ".gitignore", "*.local\n.env\n", ".worktreeinclude", "a.local\n.env\nlink.local\ndraft\n")
	write(t, repo, "deep/a.local", "lent", "b.local", "x", ".env", "the bridge's", "draft", "not ignored")
	shell(t, repo, "ln -s b.local link.local")
	source, err := Resolve(t.Context(), "", repo)
	must(t, err)
	m, err := New(Config{Dir: t.TempDir(), Source: source, MaxFileBytes: 1 << 20, Hidden: []string{filepath.Dir(repo), filepath.Join(repo, ".env")}})
	must(t, err)
	w, err := m.Create(t.Context(), source)
	must(t, err)
	equal(t, "copied", shell(t, w.Dir, "git ls-files --others"), "deep/a.local\n")

	shell(t, w.Dir, "rm .gitignore; git add --all")
	w, err = m.Open(w.Name, w.Source)
	must(t, err)
	if patch := string(collect(t, w).Patch.Text); strings.Contains(patch, "lent") || !strings.Contains(patch, ".gitignore") {
		t.Errorf("the patch is:\n%s", patch)
	}
}

func TestDependenciesAreTheIgnoredFoldersOfThirdPartyCode(t *testing.T) {
	repo := repository(t, ".gitignore", "node_modules/\ndist/\n", "app/main.js", "", "tracked/node_modules/a", "")
	write(t, repo, "app/node_modules/a/node_modules/b", "", "node_modules/a", "", "dist/a", "", ".venv/.gitignore", "*", ".venv/lib/a", "", "venv/a", "")
	equal(t, "folders", fresh(t, config{Repo: repo}).Dependencies(t.Context()), []string{".venv", "node_modules", "app/node_modules"})
}
