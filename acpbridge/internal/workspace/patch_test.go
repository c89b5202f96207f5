package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

// applied returns a fresh checkout of repo, with the patches applied in turn.
func applied(t *testing.T, repo string, patches ...*git.Patch) string {
	t.Helper()
	dir := t.TempDir()
	shell(t, dir, "git clone -q '"+repo+"' .")
	for _, patch := range patches {
		cmd := exec.Command("git", "apply")
		cmd.Dir, cmd.Env, cmd.Stdin = dir, testEnv(), bytes.NewReader(patch.Text)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git apply: %v\n%s\n%s", err, out, patch.Text)
		}
	}
	return dir
}

// tree returns the mode and content of each file outside .git.
func tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	walk(t, dir, func(name string, info fs.FileInfo) {
		mode := describe(info).Mode
		if mode == "" || slices.Contains(strings.Split(name, "/"), ".git") {
			return
		}
		content, err := os.Readlink(filepath.Join(dir, name))
		if mode != modeSymlink {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, name))
			content = string(data)
		}
		must(t, err)
		found[name] = mode + " " + content
	})
	return found
}

func TestAPatchReproducesTheWorkspaceByteForByte(t *testing.T) {
	long := strings.Repeat("a line that makes a rename plain\n", 20)
	repo := repository(t, "a.txt", "a\n", "long.txt", long, "dir/b.txt", "b\n", "image.png", png, "run.sh", "true\n")
	for name, script := range map[string]string{
		"edited, new and deleted": "echo more >>a.txt; mkdir -p x/y; echo new >x/y/z; : >empty; rm dir/b.txt",
		"committed and not":       "echo one >>a.txt; git commit -qam one; git checkout -qb side; echo two >two; git add two; echo three >three",
		"renamed":                 "mv long.txt dir/moved.txt",
		"binary":                  `printf '\0\377' >>image.png; printf '\0\1\2' >new.bin`,
		"not UTF-8":               `printf 'caf\351\n' >a.txt`,
		"line endings":            `printf 'a\r\nb \t\r\nno end' >a.txt`,
		"modes and symlinks":      "chmod +x run.sh; ln -s /nowhere link; rm a.txt; ln -s long.txt a.txt",
		"file and folder swapped": "rm -r a.txt dir; mkdir a.txt; echo x >a.txt/x; echo y >dir",
		"awkward names":           "echo 1 >'a b'; echo 2 >':(top)x'; echo 3 >'語\"'; echo 4 >'new\nline'; echo 5 >./-x; echo 6 >'*'",
		"nested repositories":     "mkdir n e; git -C e init -q; echo e >e/e; cd n; git init -q; echo n >n; git add n; git commit -qm n",
		"the agent's .git gone":   "rm -rf .git; echo b >a.txt",
		"attributes of diffs":     `printf '*.png diff\n*.txt -diff\n' >.gitattributes; printf '\0' >>image.png; echo b >>a.txt`,
		"nested twice":            "git init -q n; git init -q n/m; echo m >n/m/m; git init -q dir; echo c >dir/c",
		"a repository for a file": "rm a.txt; git init -q a.txt; cd a.txt; echo n >n; git add n; git commit -qm n",
		"a link for a folder":     "mv dir other; ln -s other dir",
		"hidden from its own git": "git update-index --assume-unchanged a.txt; echo b >a.txt; echo new >new; mkdir -p .git/info; echo new >.git/info/exclude",
	} {
		t.Run(name, func(t *testing.T) {
			w := fresh(t, config{Repo: repo})
			shell(t, w.Dir, script)
			changes := collect(t, w)
			equal(t, "the first turn's own patch", changes.TurnPatch, (*git.Patch)(nil))
			equal(t, "the patched checkout", tree(t, applied(t, repo, changes.Patch)), tree(t, w.Dir))
			if name == "renamed" && !bytes.Contains(changes.Patch.Text, []byte("rename from long.txt")) {
				t.Error("the rename is a deletion and a new file")
			}
		})
	}
}

func TestLaterTurnsAlsoReturnTheirOwnChanges(t *testing.T) {
	repo := repository(t, "a", "a\n")
	w := fresh(t, config{Repo: repo})
	write(t, w.Dir, "a", "one\n")
	first := collect(t, w)
	unchanged(t, w)

	w = reopen(t, w)
	write(t, w.Dir, "b", "two\n")
	second := collect(t, w)
	equal(t, "the whole patch", tree(t, applied(t, repo, second.Patch)), tree(t, w.Dir))
	equal(t, "one patch after the other", tree(t, applied(t, repo, first.Patch, second.TurnPatch)), tree(t, w.Dir))
	equal(t, "the turn's summary", second.TurnPatch.Summary, "1 file changed, 1 insertion(+)")

	shell(t, w.Dir, "git checkout -q a; rm b")
	third := collect(t, w)
	equal(t, "the patch once all is undone", third.Patch, &git.Patch{Base: w.Source.Commit, Result: w.Source.Commit})
	equal(t, "the undoing", tree(t, applied(t, repo, second.Patch, third.TurnPatch)), tree(t, repo))
}

func TestIgnoredFilesStayOutUnlessTrackedOrAdded(t *testing.T) {
	repo := repository(t, ".gitignore", "*.log\nbuild/\nout/*\n!out/keep\n", "tracked.log", "a\n", "build/tracked", "a\n")
	w := fresh(t, config{Repo: repo})
	write(t, w.Dir, "junk.log", "x", "build/junk", "x", "sub/build/junk", "x", "out/junk", "x", "sub/local", "x")
	equal(t, "the summary of a turn that made only junk, but for one file", collect(t, w).Patch.Summary, "1 file changed, 1 insertion(+)")

	write(t, w.Dir, "sub/.gitignore", "local\n!wanted.log\n", "sub/wanted.log", "x", "out/keep", "x", "other/build", "a file",
		"tracked.log", "b\n", "build/tracked", "b\n", "build/deep/forced", "x")
	shell(t, w.Dir, "git add --force build/deep/forced; git commit -qm forced")
	want := tree(t, w.Dir)
	for _, junk := range []string{"junk.log", "build/junk", "sub/build/junk", "out/junk", "sub/local"} {
		delete(want, junk)
	}
	equal(t, "the patched checkout", tree(t, applied(t, repo, collect(t, w).Patch)), want)
}

func TestGitConfigurationThatTheAgentWroteNeverRuns(t *testing.T) {
	repo := repository(t, "a", "a\n", ".gitignore", "junk\n")
	w, marks := fresh(t, config{Repo: repo}), t.TempDir()
	trap := filepath.Join(w.Private, "trap")
	must(t, os.WriteFile(trap, []byte("#!/bin/sh\ntouch '"+marks+"/ran'\ncat\n"), 0o700))
	shell(t, w.Dir, `trap='`+trap+`'; git init -q nested
		for dir in . nested; do (cd $dir
			for key in core.fsmonitor core.pager diff.external diff.x.textconv diff.x.command filter.x.clean filter.x.smudge; do git config $key "$trap"; done
			mkdir -p .git/hooks
			for hook in post-index-change pre-commit reference-transaction; do cp "$trap" .git/hooks/$hook; done
			rm -f .git/info/attributes; echo '* filter=x diff=x' >.gitattributes; echo b >a; echo x >junk
		) done`)

	patch := collect(t, w).Patch
	w.Stale(t.Context())
	w.Notice(t.Context())
	if exists(filepath.Join(marks, "ran")) {
		t.Fatal("the agent's program ran")
	}
	equal(t, "the nested file", tree(t, applied(t, repo, patch))["nested/a"], modeFile+" b\n")

	shell(t, w.Dir, "git -c core.fsmonitor=false add a </dev/null")
	if !exists(filepath.Join(marks, "ran")) {
		t.Error("the trap does not work, so the test shows nothing")
	}
}

func TestFIFOsWhereGitWouldReadHoldNothingUp(t *testing.T) {
	w := fresh(t, config{Repo: repository(t, "a", "a\n", ".gitignore", "junk\n")})
	shell(t, w.Dir, "mkdir d; echo x >d/x; echo x >junk; rm .git/index .git/config; mkfifo d/.gitignore .gitattributes .git/index .git/config")
	changes := collect(t, w)
	equal(t, "the summary", changes.Patch.Summary, "1 file changed, 1 insertion(+)")
	equal(t, "what was left out", leftOut(changes), map[string]string{"d/.gitignore": "not a regular file", ".gitattributes": "not a regular file"})
}

func TestAGitThatIsHeldUpEndsAtTheDeadlineAndLosesNothing(t *testing.T) {
	w := fresh(t, config{Repo: repository(t, "a", "a\n")})
	shell(t, w.Dir, "echo b >a; mkdir -p n/.git; mkfifo n/.git/HEAD")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := w.Collect(ctx, Receipt{}, nothingLost); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Collect = %v", err)
	}
	shell(t, w.Dir, "rm -r n")
	equal(t, "the next patch's files", touched(collect(t, w).Patch), "a")
}

func TestWhatAPatchLeavesOutIsToldAndNotDeleted(t *testing.T) {
	long := strings.Repeat("x", 100)
	repo := repository(t, "grows", "a\n", "large", long+" as it always was\n", "edited-large", long+" before\n")
	shell(t, repo, "mkdir used unused; for m in used unused; do git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$m; done; git commit -qm submodules")
	w := fresh(t, config{Repo: repo, MaxFileBytes: 100})
	unchanged(t, w)

	write(t, w.Dir, "grows", long+"x", "edited-large", long+" after!\n", "used/x", "x", "git~1", "x", "small", "x")
	changes := collect(t, w)
	equal(t, "what was left out", leftOut(changes), map[string]string{
		"grows": tooLarge, "edited-large": tooLarge, "used": "a submodule that was not checked out", "git~1": "a name that git refuses",
	})
	want := tree(t, repo)
	want["small"] = modeFile + " x"
	equal(t, "the patched checkout", tree(t, applied(t, repo, changes.Patch)), want)
	equal(t, "the summary", changes.Patch.Summary, "1 file changed, 1 insertion(+)")
}

func BenchmarkCollectAPatchAmong1000Files(b *testing.B) {
	var content []string
	for i := range 1000 {
		content = append(content, fmt.Sprintf("d%d/f%d", i%50, i), strings.Repeat(fmt.Sprintln(i), 1000))
	}
	w := fresh(b, config{Repo: repository(b, content...)})
	for i := 0; b.Loop(); i++ {
		write(b, w.Dir, "d0/f0", fmt.Sprintln(i))
		collect(b, w)
	}
}

// A parked task keeps its Workspace while a later adapter of the conversation opens another.
func TestTwoHandlesOnOneWorkspaceAgreeOnWhatWasReported(t *testing.T) {
	older := fresh(t, config{Repo: repository(t, "a", "a\n")})
	collect(t, older)
	write(t, older.Dir, "b", "b\n")
	collect(t, reopen(t, older))
	unchanged(t, older)
}

func TestAPathTooLongToOpenIsLeftOut(t *testing.T) {
	w := fresh(t, config{Repo: repository(t, "a", "a\n")})
	root, err := w.openRoot()
	must(t, err)
	defer root.Close()
	deep := strings.Repeat(strings.Repeat("n", 250)+"/", 20)
	must(t, root.MkdirAll(deep, 0o700))
	must(t, root.WriteFile(deep+"x", nil, 0o600))
	equal(t, "what was left out", leftOut(collect(t, w)), map[string]string{deep[:4*251-1]: tooDeep})
}

// countingGit counts the looks that git takes at a clone from now on.
func countingGit(w *Workspace) (looks *int) {
	looks = new(int)
	w.manager.cfg.ConfineGit = func(_, _ []string) []string {
		*looks++
		return nil
	}
	return looks
}

func TestAnUntouchedCloneNeedsNoGitAndEachChangeIsStillSeen(t *testing.T) {
	w := fresh(t, config{Repo: repository(t, "dir/a", "a\n", ".gitignore", "junk\n")})
	looks := countingGit(w)
	shell(t, w.Dir, "echo x >junk")
	for _, change := range []struct{ script, files, undo string }{
		{"touch -r dir/a ../time; echo b >dir/a; touch -r ../time dir/a", "dir/a", "echo a >dir/a"},
		{"chmod +x dir/a", "dir/a", "chmod -x dir/a"},
		{"echo new >dir/new", "dir/new", "rm dir/new"},
		{"git add --force junk", "junk", "git rm -q --cached junk"},
		{"rm dir/a", "dir/a", "echo a >dir/a"},
	} {
		// The file system's clock must tick before a stamp counts.
		for deadline, before := time.Now().Add(10*time.Second), -1; before != *looks; {
			if before = *looks; time.Now().After(deadline) {
				t.Fatalf("before %q, git looks at a clone that nobody has touched", change.script)
			}
			unchanged(t, w)
		}
		for _, script := range []string{change.script, change.undo} {
			shell(t, w.Dir, script)
			changes := collect(t, w)
			if changes == nil {
				t.Fatalf("%q was not seen", script)
			}
			equal(t, script, touched(changes.TurnPatch), change.files)
		}
	}
}

// Only the first write to a mapped page moves the file's times.
func TestALaterWriteToAMappedFileIsSeen(t *testing.T) {
	w := fresh(t, config{Repo: repository(t, "a", "a\n")})
	shell(t, w.Dir, "echo 0 >mapped")
	file, err := os.OpenFile(filepath.Join(w.Dir, "mapped"), os.O_RDWR, 0)
	must(t, err)
	defer file.Close()
	memory, err := unix.Mmap(int(file.Fd()), 0, 2, unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	defer func() { must(t, unix.Munmap(memory)) }()

	memory[0] = '1'
	collect(t, w)
	unchanged(t, w) // by now the file system's clock has ticked
	memory[0] = '2'
	if changes := collect(t, w); changes == nil || !bytes.Contains(changes.TurnPatch.Text, []byte("-1\n+2\n")) {
		t.Errorf("the changes are %+v", changes)
	}
}

func TestAFIFOIsFoundBelowFoldersThatHaveNotChanged(t *testing.T) {
	w := fresh(t, config{Repo: repository(t, "outer/inner/a", "a\n", "other/b", "b\n")})
	shell(t, w.Dir, "mkfifo outer/inner/pipe")
	equal(t, "what was left out", leftOut(collect(t, w)), map[string]string{"outer/inner/pipe": notRegular})
}

func TestAStampCountsOnlyOnceTheClockHasPassedIt(t *testing.T) {
	w := fresh(t, config{Repo: repository(t, "a", "a\n")})
	equal(t, "settled", []bool{w.settled(stamp{newest: 1}), w.settled(stamp{newest: time.Now().Add(time.Hour).UnixNano()})}, []bool{true, false})
}

func BenchmarkCollectNothing(b *testing.B) {
	var content []string
	for i := range 100 {
		content = append(content, fmt.Sprintf("d%d/f%d", i%5, i), fmt.Sprintln(i))
	}
	for name, cfg := range map[string]config{"empty folder": {}, "clone of 100 files": {Repo: repository(b, content...)}} {
		b.Run(name, func(b *testing.B) {
			for w := fresh(b, cfg); b.Loop(); {
				collect(b, w)
			}
		})
	}
}
