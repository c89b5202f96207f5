package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	acp "github.com/coder/acp-go-sdk"
	"pgregory.net/rapid"
)

func touching(kind acp.ToolKind, paths ...string) Request {
	return Request{Source: FromFile, Kind: kind, Paths: paths}
}

func TestPaths(t *testing.T) {
	rules := newRules(t)
	ws := rules.Workspace
	link(t, "/outside/not-yet", ws+"/dangling")
	link(t, "loop", ws+"/loop")
	link(t, ".git", ws+"/alias")
	link(t, "config", ws+"/.claude")
	link(t, "deep", ws+"/sub/.husky")
	if err := os.Mkdir(ws+"/.git", 0o700); err != nil {
		t.Fatal(err)
	}
	link(t, "../scripts/hooks", ws+"/.git/hooks")

	for reason, paths := range map[string][]string{
		"every path is inside": {
			"a.txt", ws + "/new/folder/a.txt", "..notes", "..cache/file", "sub/../a", "in/a", "file://" + ws + "/a",
			".gitignore", ".github/workflows/ci.yml", "CLAUDE.md", ".claude.md", ".tool/notes", "scripts/build", "sub/~",
		},
		"is outside": {
			"..", "../ws-sibling/a", ws + "-sibling/a", "/etc/passwd", "out/a", "out/../a", "in/../../a", "dangling",
			"~", "~/.bashrc", "~root/a", " /etc/passwd", " ~/a", "file:///etc/passwd", "file://" + ws + "/%2e%2e/a",
		},
		"cannot be resolved": {"loop", "a\x00b", strings.Repeat("a", 5000)},
		"configures": {
			".git", ".git/config", "sub/.git/hooks/x", ".husky/pre-commit", ".mcp.json", "sub/.mcp.json", ".tool/settings.json",
			".GIT/config", ".MCP.json", ".mcp.j\u017fon", ".g\u200cit/config", ".mcp.json ", "sub/../.mcp.json",
			"in/../.mcp.json",
			// Symlinks: to a protected folder, from one, and where one leads to.
			"alias/config", ".claude/settings.json", "sub/.husky/pre-push", "config/settings.json", "scripts/hooks/pre-commit",
		},
	} {
		for _, path := range paths {
			t.Run(quote(path), func(t *testing.T) {
				verdict := Decide(rules, touching(acp.ToolKindEdit, path))
				if check(t, verdict, reason == "every path is inside", reason); len(verdict.Reason) > 400 {
					t.Errorf("a reason of %d bytes", len(verdict.Reason))
				}
			})
		}
	}
}

// Moving a folder into place would bring a protected file with it.
func TestFolderStandsForWhatIsInIt(t *testing.T) {
	rules := newRules(t)
	check(t, Decide(rules, touching(acp.ToolKindMove, "staging", ".tool")), false, "configures")
	check(t, Decide(rules, touching(acp.ToolKindDelete, rules.Workspace)), false, "configures")
	check(t, Decide(rules, touching(acp.ToolKindMove, "staging", "tool")), true, "")
}

func TestWorkspaceMayLieUnderAProtectedName(t *testing.T) {
	rules := newRules(t)
	rules.Workspace = filepath.Join(rules.Workspace, ".claude", "worktrees", "a")
	check(t, Decide(rules, touching(acp.ToolKindEdit, rules.Workspace+"/main.go")), true, "")
}

// The kernel is the oracle: wherever a write that was allowed really lands, it is
// inside the workspace and unprotected. Plain names are always allowed.
func TestAllowedWritesLandInside(t *testing.T) {
	rules := newRules(t)
	if err := os.Mkdir(rules.Workspace+"/.git", 0o700); err != nil {
		t.Fatal(err)
	}
	link(t, "../.git", rules.Workspace+"/sub/alias")
	link(t, "../..", rules.Workspace+"/sub/deep/top")
	root, err := filepath.EvalSymlinks(rules.Workspace)
	if err != nil {
		t.Fatal(err)
	}
	plain := []string{"sub", "deep", "..notes", "new", ".", ""}
	tricky := append([]string{"..", "..", "in", "out", "top", "alias", ".git", "ws", "ws-sibling"}, plain...)

	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			path := rules.Workspace + "/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(tricky), 0, 4).Draw(t, "names"), "/")
			if !Decide(rules, touching(acp.ToolKindEdit, path+"/file")).Allow {
				continue
			}
			for _, reading := range []string{path, filepath.Clean(path)} {
				folder, err := filepath.EvalSymlinks(reading)
				if err == nil && (!strings.HasPrefix(folder+"/", root+"/") || strings.HasPrefix(folder, root+"/.git")) {
					t.Fatalf("allowed %s/file, which lands in %s", path, folder)
				}
			}
		}
		path := "./" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(plain), 0, 6).Draw(t, "plain"), "/") + "/file"
		if verdict := Decide(rules, touching(acp.ToolKindEdit, path)); !verdict.Allow {
			t.Fatalf("refused %s: %s", path, verdict.Reason)
		}
	})
}
