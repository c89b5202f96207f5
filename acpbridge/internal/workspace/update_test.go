package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// takeIn updates a clone. Then its patch, applied to the owner's files, must give the agent's.
func takeIn(t *testing.T, w *Workspace, app string) (Updated, *Changes) {
	t.Helper()
	before := contents(t, app)
	updated, err := w.Update(t.Context(), nil)
	must(t, err)
	equal(t, "the owner's folder", contents(t, app), before)
	equal(t, "behind", w.Behind(t.Context(), nil), "")
	equal(t, "the commit", reopen(t, w).Source.Commit+"\n", shell(t, app, "git rev-parse HEAD"))
	changes := collect(t, w)

	applied := t.TempDir()
	write(t, applied, "patch", string(changes.Patch.Text))
	const files = "find . -name .git -prune -o -type f -exec cksum {} + | sort -k3"
	equal(t, "the agent's files", shell(t, w.Dir, "git fsck --no-dangling >/dev/null 2>&1; "+files),
		shell(t, applied, "cp -R '"+app+"' app; cd app; git apply --allow-empty ../patch 2>/dev/null; "+files))
	return updated, changes
}

func TestAnUpdateMergesTheOwnersNewerWork(t *testing.T) {
	top, app := projects(t, "echo '*.log' >.gitignore; echo early >b")
	w := begin(t, offering(t, top), app, "")
	updated, err := w.Update(t.Context(), nil)
	equal(t, "with nothing new", []any{updated.Briefing, err}, []any{"", nil})
	shell(t, w.Dir, "sed -i s/^2$/agent/ a; git commit -qm 'Change a' a; git branch mine; git gc -q; echo new >new; echo x >forced.log; git add -f forced.log")
	collect(t, w)
	shell(t, app, "sed -i s/^19$/owner/ a; git rm -qr dir; echo file >dir; git add .; git commit -qm second; git tag v2; echo untracked >u")

	updated, changes := takeIn(t, w, app)
	equal(t, "the clone", shell(t, w.Dir, "grep '[a-z]' a; git log --format='%s %an'; git status --porcelain; git tag; git log -1 --format=%s mine"),
		"agent\nowner\nChange a Test\nsecond Test\nfirst Test\n A forced.log\n?? new\n?? u\nv2\nChange a\n")
	equal(t, "the turn's patch, and the commits", []any{len(changes.TurnPatch.Text), len(changes.History.Commits)}, []any{0, 1})
	if !strings.Contains(updated.Briefing, `"a", "dir", "dir/c", "u"`) {
		t.Errorf("the briefing is %q", updated.Briefing)
	}
}

func TestAnUpdateKnowsThePatchesThatTheOwnerHasApplied(t *testing.T) {
	for name, c := range map[string]struct{ agent, owner, want string }{
		"the agent changed its lines again": {"sed -i s/one/better/ a", "git commit -qam applied", "better two three"},
		"the agent took some back":          {"sed -i /three/d a", "echo owner >>a", "one two owner"},
		"the agent took all back":           {"git checkout -q a", "echo x >b", ""},
		"the owner changed the lines":       {"echo agent >>a", "sed -i s/one/mine/ a", "mine two three agent"},
	} {
		t.Run(name, func(t *testing.T) {
			top, app := projects(t, "")
			w := begin(t, offering(t, top), app, "")
			shell(t, w.Dir, `sed -i 's/^2$/one\ntwo\nthree/' a`)
			write(t, top, "patch", string(collect(t, w).Patch.Text))
			shell(t, w.Dir, c.agent)
			collect(t, w)
			shell(t, app, "git apply ../patch; "+c.owner)
			takeIn(t, w, app)
			equal(t, "the words", shell(t, w.Dir, "grep '[a-z]' a | xargs"), c.want+"\n")
		})
	}
}

func TestAnUpdateWithAConflictChangesNothing(t *testing.T) {
	top, app := projects(t, "")
	w := begin(t, offering(t, top), app, "")
	shell(t, w.Dir, "sed -i 1,9d a; echo agent >b")
	collect(t, w)
	refused := func(names string) {
		t.Helper()
		before := contents(t, w.Dir)
		if _, err := w.Update(t.Context(), nil); !errors.Is(err, ErrNotUpdated) || !strings.Contains(err.Error(), "in "+names+", so") {
			t.Errorf("Update = %v; want a conflict in %s", err, names)
		}
		equal(t, "the clone", contents(t, w.Dir), before)
		if w.Behind(t.Context(), nil) == "" {
			t.Error("the conversation passes for current")
		}
	}
	shell(t, app, "sed -i '1,9s/^/owner/' a; echo owner >b; echo owner >dir/c")
	refused(`"a", "b"`)
	shell(t, w.Dir, "git checkout -q .; head -c 2000000 /dev/zero >dir/c") // too large for a patch
	refused(`"dir/c"`)
}

func TestAnUpdateBringsEveryKindOfFile(t *testing.T) {
	for name, c := range map[string]struct{ first, agent, owner string }{
		"LFS":          {withLFS, "echo agent >one.bin", "echo owner >two.bin; git commit -qam two; echo new >new.bin"},
		"submodules":   {withSubmodules, "echo agent >lib/b", "echo owner >lib/dir/c; git -C lib commit -qam c; git -C lib submodule -q deinit --all; cd ..; add_submodule app inner more"},
		"sparse":       {"mkdir out; echo o >out/o; git add .; git commit -qm out; git sparse-checkout set none", "echo agent >b", "git sparse-checkout add dir"},
		"line endings": {"", "echo agent >b", "echo 'a eol=crlf' >.gitattributes; git add .; git commit -qm crlf; rm a; git checkout -q a"},
		"first commit": {"rm -rf .git; git init -q", "echo agent >new; git add new; git commit -qm new", "git add .; git commit -qm first"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "LFS" {
				needLFS(t)
			}
			top, app := projects(t, c.first)
			w := begin(t, offering(t, top), app, "")
			shell(t, w.Dir, c.agent)
			shell(t, app, helpers+c.owner)
			_, changes := takeIn(t, w, app)
			equal(t, "files in the patch, and left out", []any{len(changes.Patch.Files), len(changes.LeftOut)}, []any{1, 0})
		})
	}
}

func TestAnUpdateThatWasCutShortIsUndone(t *testing.T) {
	w, outside := fresh(t, config{Repo: repository(t, "a", "old", "b", "old", "gone", "old")}), t.TempDir()
	must(t, os.Symlink(outside, filepath.Join(w.Dir, "link")))
	const look = "ls -F; cat a b gone"
	before := shell(t, w.Dir, look)
	write(t, w.home, "next/work/a", "new", "next/work/b/c", "new", "next/work/link/d", "new")
	m, err := newMover(w.home)
	must(t, err)
	must(t, errors.Join(m.remove("work/gone"), m.put("work/a"), m.put("work/b/c"), m.put("work/link/d"), m.journal.Close()))
	equal(t, "half way", shell(t, w.Dir, "cat a b/c link/d; ls '"+outside+"'"), "newnewnew")

	equal(t, "after a restart", shell(t, reopen(t, w).Dir, look), before)
}

func TestAWorkspaceOfTheFirstReleaseCanBeUpdated(t *testing.T) {
	_, app := projects(t, "echo 'a eol=crlf' >.gitattributes; git add .; git commit -qm crlf; rm a; git checkout -q a")
	w := fresh(t, config{Repo: app})
	shell(t, w.home, `rm -rf work ledger start; git clone -q --no-local -n '`+app+`' work; git clone -q --no-local --bare --depth=1 work ledger
		mkdir -p work/.git/info ledger/info; echo '* -text !eol -ident !filter !working-tree-encoding !diff' | tee work/.git/info/attributes >ledger/info/attributes
		git -C work reset -q --hard; echo agent >work/b`)
	shell(t, app, "echo owner >dir/c; git commit -qam second")
	takeIn(t, reopen(t, w), app)
}

func TestAnUpdateDoesNotTakeAMovedFileForAnAppliedOne(t *testing.T) {
	for name, c := range map[string]struct{ agent, owner, conflict string }{
		"the owner renames what the agent changed": {"sed -i s/^2$/agent/ a", "mv a moved", ""},
		"the owner renames what the agent deleted": {"rm a", "mv a moved", `"moved"`},
		"the owner renames a new file's folder":    {"echo agent >dir/new", "mv dir moved", `"moved/new"`},
		"the owner has a folder in a file's place": {"echo agent >new", "mkdir new; echo owner >new/file", `"new"`},
	} {
		t.Run(name, func(t *testing.T) {
			top, app := projects(t, "")
			w := begin(t, offering(t, top), app, "")
			shell(t, w.Dir, c.agent)
			collect(t, w)
			shell(t, app, c.owner)
			if c.conflict == "" {
				takeIn(t, w, app)
				equal(t, "the second line", shell(t, w.Dir, "sed -n 2p moved"), "agent\n")
			} else if _, err := w.Update(t.Context(), nil); !errors.Is(err, ErrNotUpdated) || !strings.Contains(err.Error(), c.conflict) {
				t.Errorf("Update = %v; want a conflict in %s", err, c.conflict)
			}
		})
	}
}
