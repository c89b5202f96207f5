package launch_test

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/keeper"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

func (w *world) missing(why string) {
	w.Helper()
	if os.Getenv("CI") == "true" && runtime.GOOS == "linux" {
		w.Fatal(why)
	}
	w.Skip(why)
}

func confinedWorld(t *testing.T, agent string) *world {
	w := newWorld(t, agent)
	w.Confine = launch.Auto
	if err := exec.CommandContext(t.Context(), "bwrap", "--unshare-all", "--ro-bind", "/", "/", "true").Run(); err != nil {
		w.missing("bubblewrap does not work: " + err.Error())
	}
	return w
}

// try runs each script in the sandbox, and checks whether it succeeds.
func (w *world) try(box *launch.Sandbox, dir string, scripts map[string]bool) {
	w.Helper()
	for script, want := range scripts {
		command := box.AdapterCommand()
		command.Argv, command.Dir, command.Interactive = []string{"/bin/sh", "-c", "echo started && " + script}, dir, false
		process, err := keeper.Start(w.Context(), command)
		w.must(err)
		out, _ := io.ReadAll(process.Stdout)
		exit := process.Exit()
		process.Kill()
		process.Close()
		if (exit == keeper.Exit{}) != want || !strings.HasPrefix(string(out), "started") {
			w.Errorf("%s: want success to be %v: %s", script, want, out)
		}
	}
}

func (w *world) list(dir string) (names []string) {
	w.must(fs.WalkDir(os.DirFS(w.at(dir)), ".", func(path string, _ fs.DirEntry, err error) error {
		names = append(names, path)
		return err
	}))
	return names
}

func TestALoginIsSharedInPlace(t *testing.T) {
	for name, makeWorld := range map[string]func(*testing.T, string) *world{"confined": confinedWorld, "unconfined": newWorld} {
		t.Run(name, func(t *testing.T) {
			w := makeWorld(t, "opencode")
			w.put("home/.local/share/opencode/auth.json", `{"openai":{"type":"oauth"}}`)
			w.put("home/.local/share/opencode/history.jsonl", "the operator's")
			box := w.scratch()
			w.try(box, w.at("state/work"), map[string]bool{
				`grep -q oauth "$XDG_DATA_HOME/opencode/auth.json" && echo renewed > "$XDG_DATA_HOME/opencode/auth.json"`: true,
				`cat "$XDG_DATA_HOME/opencode/history.jsonl"`:                                                             false,
			})
			w.must(box.Close())
			if w.get("home/.local/share/opencode/auth.json") != "renewed\n" || w.get("state/private/agent/data/opencode/auth.json") != "" {
				t.Error("want the renewed token in the operator's file, and nowhere else")
			}
		})
	}
}

func TestASandboxKnowsWhenItsLoginWasReplaced(t *testing.T) {
	w := confinedWorld(t, "claude")
	const login = "home/.claude/.credentials.json"
	w.put(login, `{"claudeAiOauth":{}}`)
	box := w.scratch()
	w.put(login, `{"claudeAiOauth":{"renewed":1}}`)
	inPlace := box.LoginReplaced()
	w.put("new", `{"claudeAiOauth":{"renewed":2}}`)
	w.must(os.Rename(w.at("new"), w.at(login)))
	if inPlace || !box.LoginReplaced() {
		t.Errorf("replaced after a write: %v; after a rename: %v", inPlace, box.LoginReplaced())
	}
}

func TestInstructionsImportNothingHidden(t *testing.T) {
	w := confinedWorld(t, "gemini")
	w.put("state/work/AGENTS.md", "@open.md @private/notes.md @link.md")
	w.put("state/work/open.md", "RULE")
	w.put("state/work/private/notes.md", "SECRET")
	w.must(os.Symlink("private/notes.md", w.at("state/work/link.md")))
	w.Hide = []string{w.at("state/work/private")}
	w.scratch()
	if got := w.get("state/private/agent/.gemini/GEMINI.md"); !strings.Contains(got, "RULE") || strings.Contains(got, "SECRET") {
		t.Errorf("got:\n%s", got)
	}
}

func TestAutoLoadedFoldersAreCoveredAndLeaveNoTrace(t *testing.T) {
	w := confinedWorld(t, "codex")
	w.try(w.scratch(), w.at("state/work"), map[string]bool{`test -z "$(ls -A)"`: true})
	if got := w.list("state/work"); len(got) != 1 {
		t.Errorf("litter: %v", got)
	}

	w.put("state/work/.codex/config.toml", "theirs")
	w.try(w.scratch(), w.at("state/work"), map[string]bool{"cat .codex/config.toml": false, "touch .codex/new": false})

	w.must(os.Rename(w.at("state/work/.codex"), w.at("state/work/elsewhere")))
	w.must(os.Symlink("elsewhere", w.at("state/work/.codex")))
	_, err := w.prepare(domain.Scratch, w.at("state/work"), "state/private")
	w.wantError(err, "holds .codex", "symbolic link")
}

func TestAnAutoLoadedFileLooksEmptyOrIsRefused(t *testing.T) {
	w := confinedWorld(t, "opencode")
	w.put("state/work/opencode.json", `{"plugins":["./x.js"]}`)
	w.try(w.scratch(), w.at("state/work"), map[string]bool{`cat opencode.json && test ! -s opencode.json`: true})
	w.Confine = launch.Off
	_, err := w.prepare(domain.Scratch, w.at("state/work"), "state/private")
	w.wantError(err, "holds opencode.json")
}

func TestWhatTheOperatorWroteMeanwhileIsKept(t *testing.T) {
	w := confinedWorld(t, "custom")
	w.put("repo/.git/info/exclude", "mine")
	box := w.sandbox(domain.Shared, w.at("repo"), "state/private")
	w.put("repo/opencode.json", "{}")
	w.put("repo/.claude/settings.json", "{}")
	w.must(box.Close())
	want := []string{".", ".claude", ".claude/settings.json", ".git", ".git/info", ".git/info/exclude", "opencode.json"}
	if diff := cmp.Diff(want, w.list("repo")) + cmp.Diff("mine", w.get("repo/.git/info/exclude")); diff != "" {
		t.Error(diff)
	}
}

func TestASharedFolderGetsNothingThatWouldRunLater(t *testing.T) {
	w := confinedWorld(t, "custom")
	if _, err := exec.LookPath("git"); err != nil {
		w.missing("git is not installed")
	}
	dir := w.at("repo")
	w.put("repo/.claude/settings.json", "{}")
	w.put("repo/tools/hooks/README", "")
	w.put("repo/.env", "A2A_TOKEN=secret")
	w.put("home/.gitconfig", "[user]\nname = Operator\n[commit]\ngpgsign = true\n")
	w.Own = []string{w.at("repo/.env")}
	setUp := exec.CommandContext(t.Context(), "sh", "-c", "git init -q --template= && git config core.hooksPath tools/hooks")
	setUp.Dir, setUp.Env = dir, w.Environ
	w.must(setUp.Run())
	before := w.list("repo")

	first := w.sandbox(domain.Shared, dir, "state/p1")
	second := w.sandbox(domain.Shared, dir, "state/p2")
	w.must(first.Close()) // which must not pull the stand-ins from under the second
	w.try(second, dir, map[string]bool{
		"echo x > .claude/settings.json": false, "touch .claude/settings.local.json": false, "mv .claude c": false,
		"echo x > .mcp.json": false, "rmdir .mcp.json": false, "echo x > opencode.json": false, "mkdir -p .codex/rules": false,
		"touch .git/hooks/pre-commit": false, "touch tools/hooks/pre-commit": false, "mv tools t": false,
		"git config core.fsmonitor x": false, "echo /tmp > .git/commondir": false, "mv .git g": false, "cat .env": false,
	})
	for name, write := range map[string]bool{".env": false, ".git/config": true} {
		w.wantError(second.Permits(filepath.Join(dir, name), write), name)
	}
	w.must(second.Permits(filepath.Join(dir, "new"), true))
	w.must(second.Close())
	if diff := cmp.Diff(before, w.list("repo")); diff != "" {
		t.Errorf("litter:\n%s", diff)
	}

	w.try(w.sandbox(domain.Shared, dir, "state/p1"), dir, map[string]bool{
		`touch a && git add a && git commit -qm a && test "$(git log --format=%an)" = Operator && ! git status --short | grep -e codex -e mcp -e opencode`: true,
	})
}

func TestTheAdapterStaysReadableInHiddenFolders(t *testing.T) {
	w := confinedWorld(t, "claude")
	const modules = "state/adapters/claude/node_modules/"
	w.put(modules+"adapter/main", "#!/bin/sh\ncat \"$(dirname \"$0\")/../library/code\" \"${1#*=}\"\n")
	w.put(modules+"library/code", "")
	w.put("scripts/mine.json", "")
	w.put("state/db", "")
	w.must(os.Mkdir(w.at(modules+".bin"), 0o700))
	w.must(os.Symlink("../adapter/main", w.at(modules+".bin/adapter")))
	w.Command = []string{w.at(modules + ".bin/adapter"), "--script=" + w.at("scripts/mine.json")}
	w.try(w.scratch(), w.at("state/work"), map[string]bool{
		strings.Join(w.Command, " "): true, "touch " + w.at(modules+"library/code"): false, "cat ../db": false,
	})
}

// Codex's own sandbox mounts over a folder in /tmp under each of its names.
func TestTheTemporaryFolderIsAlsoAtItsRealPath(t *testing.T) {
	w := confinedWorld(t, "codex")
	w.put("state/private/other", "")
	w.try(w.scratch(), w.at("state/work"), map[string]bool{
		"mkdir /tmp/made && test -d ../private/tmp/made": true, "cat ../private/other": false, "touch ../private/new": false,
	})
}

func TestTheSourceChoosesWhatIsProtected(t *testing.T) {
	for kind, may := range map[domain.SourceKind]struct{ git, agents bool }{
		domain.Scratch: {true, true}, domain.Clone: {true, true}, domain.Shared: {false, false},
	} {
		w := confinedWorld(t, "custom")
		w.put("repo/.git/config", "")
		w.try(w.sandbox(kind, w.at("repo"), "state/private"), w.at("repo"), map[string]bool{
			"echo >> .git/config": may.git, "echo > .mcp.json": may.agents,
		})
	}
}

func TestTheBridgesOwnFilesAreHiddenInAListedFolder(t *testing.T) {
	w := confinedWorld(t, "custom")
	w.Read, w.Own, w.Hide = []string{w.top}, []string{w.at("logs")}, []string{w.at("home/private")}
	w.put("home/plain", "")
	scripts := map[string]bool{"cat home/plain": true, "echo >> home/plain": false}
	for _, name := range []string{"state/db", "logs/calls", "home/private/file"} {
		w.put(name, "")
		scripts["cat "+name] = false
	}
	w.try(w.scratch(), w.top, scripts)
}

func TestBadConfinementLists(t *testing.T) {
	w := confinedWorld(t, "custom")
	w.Write = []string{w.at("missing")}
	w.wantRefusal("ACP_CONFINE_WRITE", "missing")
	w.Write, w.Read = nil, []string{"/"}
	w.wantRefusal("ACP_CONFINE_READ", "whole machine")
	w.Read = nil
	_, err := w.prepare(domain.Shared, w.at("home"), "state/private")
	w.wantError(err, "holds the home folder")
	w.Hide = []string{w.at("state/work")}
	_, err = w.prepare(domain.Scratch, w.at("state/work"), "state/private")
	w.wantError(err, "ACP_CONFINE_HIDE")
}

// An activated virtual environment puts a folder of the project first on PATH.
func TestTheBridgeRunsNoProgramThatAnAgentCouldHaveLeftOnPATH(t *testing.T) {
	w := confinedWorld(t, "claude")
	for _, name := range []string{"git", "bwrap", "node"} {
		w.put("repo/.venv/bin/"+name, "#!/bin/sh\necho "+name+" >> "+w.at("ran")+"\necho v99.0.0\n")
	}
	w.put("bin/adapter", "#!/usr/bin/env node\n")
	w.put("home/.gitconfig", "[user]\nname = Operator\n")
	t.Setenv("PATH", w.at("repo/.venv/bin")+":"+os.Getenv("PATH"))
	w.Environ = append(w.Environ, "PATH="+os.Getenv("PATH"))
	w.Command, w.Cwd = []string{w.at("bin/adapter")}, w.at("repo")
	box, err := w.prepare(domain.Shared, w.at("repo"), "state/private")
	if err == nil {
		w.try(box, w.at("repo"), map[string]bool{`grep Operator "$GIT_CONFIG_SYSTEM" && command -v git | grep .venv`: true})
		err = box.Close()
	}
	if ran := w.get("ran"); ran != "" || err != nil {
		t.Errorf("the bridge ran %q; %v", ran, err)
	}
}
