package workspace

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// patchOf returns a patch as a caller would get it: after a trip through JSON.
func patchOf(artifact *a2a.Artifact) []byte {
	var received a2a.Artifact
	if wire, _ := json.Marshal(artifact); json.Unmarshal(wire, &received) != nil || len(received.Parts) == 0 {
		return nil
	}
	return append(received.Parts[0].Raw(), received.Parts[0].Text()...)
}

// applied returns a fresh checkout of repo, with the patches applied in turn.
func applied(t *testing.T, repo string, patches ...*a2a.Artifact) string {
	t.Helper()
	dir := t.TempDir()
	shell(t, dir, "git clone -q '"+repo+"' .")
	for _, patch := range patches {
		cmd := exec.Command("git", "apply")
		cmd.Dir, cmd.Env, cmd.Stdin = dir, testEnv(), bytes.NewReader(patchOf(patch))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git apply: %v\n%s\n%s", err, out, patchOf(patch))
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
		"attributes":              `printf '* text=auto ident\n*.png diff\n' >z; printf 'x\r\n$Id: y $\r\n' >crlf; printf '\0' >>image.png; mkdir q; mv crlf q; mv z q/.gitattributes`,
	} {
		t.Run(name, func(t *testing.T) {
			w := fresh(t, Config{Repo: repo})
			shell(t, w.Dir, script)
			artifacts := collect(t, w)
			equal(t, "the first turn's artifacts", len(artifacts), 1)
			equal(t, "the patched checkout", tree(t, applied(t, repo, artifacts["changes.patch"])), tree(t, w.Dir))
			if name == "renamed" && !bytes.Contains(patchOf(artifacts["changes.patch"]), []byte("rename from long.txt")) {
				t.Error("the rename is a deletion and a new file")
			}
		})
	}
}

func TestLaterTurnsAlsoReturnTheirOwnChanges(t *testing.T) {
	repo := repository(t, "a", "a\n")
	w := fresh(t, Config{Repo: repo})
	write(t, w.Dir, "a", "one\n")
	first := collect(t, w)
	equal(t, "an idle turn's artifacts", len(collect(t, w)), 0)

	w = reopen(t, w)
	write(t, w.Dir, "b", "two\n")
	second := collect(t, w)
	equal(t, "the whole patch", tree(t, applied(t, repo, second["changes.patch"])), tree(t, w.Dir))
	equal(t, "one patch after the other", tree(t, applied(t, repo, first["changes.patch"], second["turn.patch"])), tree(t, w.Dir))
	equal(t, "the turn's data part", notes(second["turn.patch"]), map[string]any{
		"summary": "1 file changed, 1 insertion(+)", "baseCommit": w.Record().Base,
	})

	shell(t, w.Dir, "git checkout -q a; rm b")
	third := collect(t, w)
	equal(t, "the summary once all is undone", third["changes.patch"].Description, "no changes")
	equal(t, "the undoing", tree(t, applied(t, repo, second["changes.patch"], third["turn.patch"])), tree(t, repo))
}

func TestIgnoredFilesStayOutUnlessTrackedOrAdded(t *testing.T) {
	repo := repository(t, ".gitignore", "*.log\nbuild/\nout/*\n!out/keep\n", "tracked.log", "a\n", "build/tracked", "a\n")
	w := fresh(t, Config{Repo: repo})
	write(t, w.Dir, "junk.log", "x", "build/junk", "x", "sub/build/junk", "x", "out/junk", "x", "sub/local", "x")
	equal(t, "the artifacts of a turn that made only junk, but for one file", collect(t, w)["changes.patch"].Description, "1 file changed, 1 insertion(+)")

	write(t, w.Dir, "sub/.gitignore", "local\n!wanted.log\n", "sub/wanted.log", "x", "out/keep", "x", "other/build", "a file",
		"tracked.log", "b\n", "build/tracked", "b\n", "build/deep/forced", "x")
	shell(t, w.Dir, "git add --force build/deep/forced; git commit -qm forced")
	want := tree(t, w.Dir)
	for _, junk := range []string{"junk.log", "build/junk", "sub/build/junk", "out/junk", "sub/local"} {
		delete(want, junk)
	}
	equal(t, "the patched checkout", tree(t, applied(t, repo, collect(t, w)["changes.patch"])), want)
}

func TestTheRepositorysOwnAttributesChangeNothing(t *testing.T) {
	repo := repository(t, ".gitattributes", "*.bat text eol=crlf\n*.c ident\n", "a.bat", "one\r\n", "a.c", "$Id$\n")
	w := fresh(t, Config{Repo: repo})
	equal(t, "an idle turn's artifacts", len(collect(t, w)), 0)
	equal(t, "the agent's git status", shell(t, w.Dir, "git status --porcelain"), "")
	shell(t, w.Dir, "echo two >>a.bat")
	equal(t, "the operator's file", tree(t, applied(t, repo, collect(t, w)["changes.patch"]))["a.bat"], modeFile+" one\r\ntwo\r\n")
}

func TestGitConfigurationThatTheAgentWroteNeverRuns(t *testing.T) {
	repo := repository(t, "a", "a\n", ".gitignore", "junk\n")
	w, marks := fresh(t, Config{Repo: repo}), t.TempDir()
	trap := filepath.Join(w.Private, "trap")
	must(t, os.WriteFile(trap, []byte("#!/bin/sh\ntouch '"+marks+"/ran'\ncat\n"), 0o700))
	shell(t, w.Dir, `trap='`+trap+`'; git init -q nested
		for dir in . nested; do (cd $dir
			for key in core.fsmonitor core.pager diff.external diff.x.textconv diff.x.command filter.x.clean filter.x.smudge; do git config $key "$trap"; done
			mkdir -p .git/hooks
			for hook in post-index-change pre-commit reference-transaction; do cp "$trap" .git/hooks/$hook; done
			rm -f .git/info/attributes; echo '* filter=x diff=x' >.gitattributes; echo b >a; echo x >junk
		) done`)

	patch := collect(t, w)["changes.patch"]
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
	w := fresh(t, Config{Repo: repository(t, "a", "a\n", ".gitignore", "junk\n")})
	shell(t, w.Dir, "mkdir d; echo x >d/x; echo x >junk; rm .git/index .git/config; mkfifo d/.gitignore .gitattributes .git/index .git/config")
	patch := collect(t, w)["changes.patch"]
	equal(t, "the summary", patch.Description, "1 file changed, 1 insertion(+)")
	equal(t, "what was left out", leftOut(patch), map[string]string{"d/.gitignore": "not a regular file", ".gitattributes": "not a regular file"})
}

func TestWhatAPatchLeavesOutIsToldAndNotDeleted(t *testing.T) {
	repo := repository(t, "grows", "a\n", "large", "0123456789 as it always was\n", "edited-large", "0123456789 before\n")
	shell(t, repo, "mkdir used unused; for m in used unused; do git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$m; done; git commit -qm submodules")
	w := fresh(t, Config{Repo: repo, MaxFileBytes: 10})
	w.manager.limits.total = 1000
	equal(t, "an idle turn's artifacts", len(collect(t, w)), 0)

	write(t, w.Dir, "grows", "0123456789x", "edited-large", "0123456789 after!\n", "used/x", "x", "git~1", "x", "small", "x")
	out, err := w.Collect(t.Context(), "task", nothingLost)
	must(t, err)
	equal(t, "the notice", out.Notice, "The patch is incomplete: it leaves out 4 paths, listed in its data part.")
	equal(t, "what was left out", leftOut(out.Artifacts[0]), map[string]string{
		"grows": tooLarge, "edited-large": tooLarge, "used": "a submodule", "git~1": "a name that git refuses",
	})
	want := tree(t, repo)
	want["small"] = modeFile + " x"
	equal(t, "the patched checkout", tree(t, applied(t, repo, out.Artifacts[0])), want)
	equal(t, "the summary", out.Artifacts[0].Description, "1 file changed, 1 insertion(+)")
}

func TestAPatchOverTheLimitIsWithheldNotCut(t *testing.T) {
	noise := make([]byte, 4096)
	_, _ = rand.Read(noise)
	w := fresh(t, Config{Repo: repository(t, "noise", "\x00"+string(noise)), MaxFileBytes: 100})
	must(t, os.Remove(filepath.Join(w.Dir, "noise")))
	out, err := w.Collect(t.Context(), "task", nothingLost)
	must(t, err)
	if !strings.Contains(out.Notice, "changes.patch is withheld") || len(patchOf(out.Artifacts[0])) != 0 {
		t.Errorf("the notice is %q, with a patch of %d bytes", out.Notice, len(patchOf(out.Artifacts[0])))
	}
}

func BenchmarkCollectAPatchAmong1000Files(b *testing.B) {
	var content []string
	for i := range 1000 {
		content = append(content, fmt.Sprintf("d%d/f%d", i%50, i), strings.Repeat(fmt.Sprintln(i), 1000))
	}
	w := fresh(b, Config{Repo: repository(b, content...)})
	for i := 0; b.Loop(); i++ {
		write(b, w.Dir, "d0/f0", fmt.Sprintln(i))
		collect(b, w)
	}
}

// A parked task keeps its Workspace while a later adapter of the conversation opens another.
func TestTwoHandlesOnOneWorkspaceAgreeOnWhatWasReported(t *testing.T) {
	older := fresh(t, Config{Repo: repository(t, "a", "a\n")})
	collect(t, older)
	write(t, older.Dir, "b", "b\n")
	collect(t, reopen(t, older))
	equal(t, "the artifacts of the older handle", len(collect(t, older)), 0)
}

func TestAPathTooLongToOpenIsLeftOut(t *testing.T) {
	w := fresh(t, Config{Repo: repository(t, "a", "a\n")})
	root, err := w.openRoot()
	must(t, err)
	defer root.Close()
	deep := strings.Repeat(strings.Repeat("n", 250)+"/", 20)
	must(t, root.MkdirAll(deep, 0o700))
	must(t, root.WriteFile(deep+"x", nil, 0o600))
	equal(t, "what was left out", leftOut(collect(t, w)["changes.patch"]), map[string]string{deep[:4*251-1]: tooDeep})
}

// Each folder above a listed name is remembered, so a few long names could cost gigabytes, or hours.
func TestNamesInTheAgentsIndexCostLittle(t *testing.T) {
	w := fresh(t, Config{Repo: repository(t, "a.txt", "a\n")})
	collect(t, w)
	shell(t, w.Dir, `blob=$(git rev-parse HEAD:a.txt); git update-index --add --cacheinfo 100644,$blob,`+strings.Repeat("d/", 2000)+"f")
	root, err := w.openRoot()
	must(t, err)
	defer root.Close()
	filter, err := newIgnoreFilter(w.ledger, root)
	must(t, err)
	staged := filter.readIndex(t.Context())
	equal(t, "whether a.txt is staged, and how many are", []any{staged["a.txt"], len(staged)}, []any{true, 1})
}

// Without the lost changes, the next turn.patch would apply to nothing that the caller has.
func TestWorkThatItsTaskNeverStoredComesBackAgain(t *testing.T) {
	repo := repository(t, "a.txt", "a\n")
	w := fresh(t, Config{Repo: repo})
	shell(t, w.Dir, "echo one >>a.txt")
	first := collect(t, w)["changes.patch"]
	shell(t, w.Dir, "echo two >>a.txt")
	dropped := collect(t, w)["turn.patch"]

	shell(t, w.Dir, "echo three >>a.txt")
	out, err := reopen(t, w).Collect(t.Context(), "next", func(_ context.Context, task a2a.TaskID, artifact a2a.ArtifactID) (bool, error) {
		return task == "task" && artifact == dropped.ID, nil
	})
	must(t, err)
	equal(t, "the caller's tree", tree(t, applied(t, repo, first, out.Artifacts[1])), tree(t, w.Dir))
}
