package workspace

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

// gitApply is the owner's `git apply`.
func gitApply(t *testing.T, dir string, patch *git.Patch) {
	t.Helper()
	aside := t.TempDir()
	write(t, aside, "patch", string(patch.Text))
	shell(t, dir, "git apply '"+aside+"/patch'")
}

func touched(patch *git.Patch) string {
	var names []string
	for _, file := range patch.Files {
		names = append(names, file.New.Path)
	}
	return strings.Join(names, " ")
}

// Each case has two turns. After each patch the owner's files are the agent's, and no patch names another file.
func TestPatchesAreRightForEveryKindOfRepository(t *testing.T) {
	const touchAll = "find . -name .git -prune -o -type f -exec touch -t 200101010000 {} +\n"
	for name, c := range map[string]struct{ owner, first, inFirst, second, inSecond string }{
		"line endings by attribute": {
			`printf 'x\r\n' >kept; git add kept; git commit -qm kept; printf '* text=auto\nb eol=crlf\n*.bat eol=crlf\n' >.gitattributes; git add .gitattributes; git commit -qm crlf; rm b; git checkout -q b`,
			`printf 'more\r\n' | tee -a b kept >new.bat`, "b kept new.bat",
			`printf 'again\r\n' >>new.bat`, "new.bat",
		},
		"core.autocrlf": {
			`git config core.autocrlf true; rm a b dir/c; git checkout -q .`,
			`printf 'more\r\n' | tee -a a >new`, "a new", `printf 'again\r\n' >>new`, "new",
		},
		"LFS": {
			withLFS + `seq 9000 >large.bin; git add .; git commit -qm large; echo uncommitted >two.bin`,
			`printf '\0\1' >one.bin; echo more >>two.bin; echo three >three.bin; mv large.bin moved.bin`, "moved.bin one.bin three.bin two.bin",
			`echo again >>three.bin; git add .; git commit -qm mine; echo one >one.bin`, "one.bin three.bin",
		},
		"submodules": {
			withSubmodules + `printf 'x\r\n' >lib/dos.txt; git -C lib add .; git -C lib commit -qm dos; echo '*.txt text' >.gitattributes; echo '*.out' >.gitignore; echo '*.tmp' >lib/.gitignore`,
			`echo x >lib/b; git -C lib commit -qam mine; echo y >lib/deep/inner/b; echo z >lib/new.out; echo junk | tee junk.out >lib/junk.tmp`, "lib/b lib/deep/inner/b lib/new.out",
			`rm lib/a; printf 'y\r\n' >>lib/dos.txt`, "lib/a lib/dos.txt",
		},
		"sparse without blobs": {
			partialClone + `git clone -q --filter=blob:none --sparse file://$PWD/up app`,
			`echo x >b; git commit -qam mine`, "b", `rm a .git/index`, "a",
		},
		"no commit yet": {`rm -rf .git; git init -q; git add a`, `echo x >b; git add .; git commit -qm mine`, "b", `rm a`, "a"},
		"a merge in progress": {
			`git checkout -qb side; echo side >b; git commit -qam side; git checkout -q main; echo main >b; git commit -qam main; git merge side || :`,
			`echo both >b`, "b", `git commit -qam merged; echo x >a`, "a",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "LFS" {
				needLFS(t)
			}
			top, app := projects(t, c.owner)
			w := begin(t, offering(t, top), app, "")
			w.MaxFileBytes = 10_000
			same := func(dir string, changes *Changes) {
				t.Helper()
				want := tree(t, w.Dir)
				maps.DeleteFunc(want, func(name, _ string) bool { return strings.HasPrefix(filepath.Base(name), "junk") })
				equal(t, "the owner's files, and those left out", []any{tree(t, dir), len(changes.LeftOut)}, []any{want, 0})
			}
			shell(t, top, "cp -a app later")

			shell(t, w.Dir, touchAll+c.first)
			changes := collect(t, w)
			equal(t, "the first patch's files", touched(changes.Patch), c.inFirst)
			gitApply(t, app, changes.Patch)
			same(app, changes)

			shell(t, w.Dir, c.second)
			changes = collect(t, w)
			equal(t, "the second patch's files", touched(changes.TurnPatch), c.inSecond)
			gitApply(t, app, changes.TurnPatch)
			same(app, changes)
			gitApply(t, top+"/later", changes.Patch)
			same(top+"/later", changes)
		})
	}
}

func TestWhatASparseCheckoutTakesAwayIsNotDeleted(t *testing.T) {
	top, app := projects(t, "mkdir in; echo i >in/i; git add .; git commit -qm in; git sparse-checkout set in")
	w := begin(t, offering(t, top), app, "")
	shell(t, w.Dir, "git sparse-checkout set dir; echo x >dir/c; test ! -e in/i")
	equal(t, "the patch's files", touched(collect(t, w).Patch), "dir/c")
}

func TestAFileThatGitCannotTakeCostsNoOther(t *testing.T) {
	top, app := projects(t, partialClone+"git clone -q --filter=blob:none --sparse file://$PWD/up app")
	w := begin(t, offering(t, top), app, "")
	write(t, w.Dir, ".gitattributes", "wide working-tree-encoding=UTF-16\n", "wide", "no byte order mark", "z", "z", "dir/c", "unseen", "shut/x", "x")
	shell(t, w.Dir, "chmod 0 shut")
	defer shell(t, w.Dir, "chmod 700 shut")
	changes := collect(t, w)
	equal(t, "the patch's files, and those left out", []any{touched(changes.Patch), leftOut(changes)}, []any{".gitattributes z", map[string]string{
		"wide": unreadable, "shut": unreadable, "dir/c": "a partial clone lacks its earlier content",
	}})
}

func TestTheAgentsCommitsComeBackAsABundle(t *testing.T) {
	for name, c := range map[string]struct{ owner, agent, want string }{
		"on uncommitted work": {"echo dirty >a", "echo x >b; git commit -qm 'one\n\nWhy.' b; git commit -q --allow-empty -m two; git pack-refs --all", "one\n\nWhy.|two"},
		"amended":             {"git commit -q --allow-empty -m second", "git checkout -q --detach; git commit -q --amend --allow-empty -m better", "better"},
		"a merge concluded":   {"git checkout -qb side; git commit -q --allow-empty -m side; git checkout -q main; git merge -q --no-ff --no-commit side", "git commit -qm merged", "merged"},
		"shallow":             {"git commit -q --allow-empty -m second; cd ..; mv app up; git clone -q --depth=1 file://$PWD/up app", "git commit -q --allow-empty -m one", "one"},
		"the first, sha256":   {"rm -rf .git; git init -q --object-format=sha256", "git add .; git commit -qm one", "one"},
	} {
		t.Run(name, func(t *testing.T) {
			top, app := projects(t, c.owner)
			w := begin(t, offering(t, top), app, "")
			shell(t, w.Dir, c.agent)
			history := collect(t, w).History
			var messages []string
			for _, commit := range history.Commits {
				messages = append(messages, commit.Message)
			}
			equal(t, "the messages", strings.Join(messages, "|"), c.want)
			write(t, top, "bundle", string(history.Bundle))
			equal(t, "what the owner fetches", shell(t, app, "git fetch -q ../bundle HEAD; git log --stat FETCH_HEAD"), shell(t, w.Dir, "git log --stat"))
			unchanged(t, w)
		})
	}
}

func TestCommitsThatMustNotLeaveCostNoPatch(t *testing.T) {
	top, app := projects(t, "echo .env | tee .gitignore >.worktreeinclude; git add .; git commit -qm env; echo private >.env")
	for script, want := range map[string]string{
		"git add --force .env; git commit -qm env":                                      ".worktreeinclude",
		"echo the-token >t; git add t; git commit -qm t; git rm -q t; git commit -qm u": "token",
		"git commit -qm lost --allow-empty; rm -rf .git/objects/??":                     "cannot be read",
	} {
		w := begin(t, offering(t, top), app, "")
		shell(t, w.Dir, script+"; echo x >b")
		changes, err := w.Collect(t.Context(), Receipt{}, nothingLost, "the-token")
		must(t, err)
		equal(t, "after "+script, []any{touched(changes.Patch), len(changes.History.Bundle), strings.Contains(changes.History.Withheld, want)}, []any{"b", 0, true})
	}
}

func TestARepositoryFromAFileSystemThatIgnoresCase(t *testing.T) {
	top, app := projects(t, "git config core.ignorecase true")
	if exists(filepath.Join(app, "A")) {
		t.Skip("the clone's file system ignores case too")
	}
	w := begin(t, offering(t, top), app, "")
	shell(t, w.Dir, "mv a A; echo new >B")
	equal(t, "the summary", collect(t, w).Patch.Summary, "2 files changed, 1 insertion(+)")
}
