package launch_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// world is an operator's machine in a temporary folder.
type world struct {
	*testing.T
	top string
	launch.Config
}

func newWorld(t *testing.T, agent string) *world {
	top, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{T: t, top: top}
	w.must(err)
	w.Profile, _ = profile.Lookup(agent)
	w.Command, w.Confine, w.StateDir = []string{"/bin/sh"}, launch.Off, w.at("state")
	w.Limits.Processes, w.Limits.DiskBytes = 4096, 1<<30
	w.Environ = []string{"HOME=" + w.at("home"), "PATH=" + w.at("bin") + ":" + os.Getenv("PATH")}
	for _, dir := range []string{"home", "state/work", "bin"} {
		w.must(os.MkdirAll(w.at(dir), 0o700))
	}
	return w
}

func (w *world) at(name string) string { return filepath.Join(w.top, name) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) put(name, content string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Dir(w.at(name)), 0o700))
	w.must(os.WriteFile(w.at(name), []byte(content), 0o700))
}

func (w *world) get(name string) string {
	data, _ := os.ReadFile(w.at(name))
	return string(data)
}

func (w *world) newLauncher() (*launch.Launcher, error) {
	argv, err := launch.FindAdapter(w.Context(), w.Config)
	if err != nil {
		return nil, err
	}
	return launch.New(w.Config, argv)
}

func (w *world) launcher() *launch.Launcher {
	w.Helper()
	l, err := w.newLauncher()
	w.must(err)
	return l
}

func (w *world) credential() launch.Credential {
	w.Helper()
	credential, err := w.launcher().Credential("")
	w.must(err)
	return credential
}

func (w *world) spec(kind domain.SourceKind) domain.Spec {
	return domain.Spec{Agent: w.Profile.Name, Source: domain.Source{Kind: kind}}
}

func (w *world) prepare(kind domain.SourceKind, dir, private string) (*launch.Sandbox, error) {
	return w.launcher().Prepare(w.Context(), w.spec(kind), dir, w.at(private), nil)
}

func (w *world) sandbox(kind domain.SourceKind, dir, private string) *launch.Sandbox {
	w.Helper()
	box, err := w.prepare(kind, dir, private)
	w.must(err)
	w.Cleanup(func() { w.must(box.Close()) })
	return box
}

func (w *world) scratch() *launch.Sandbox {
	w.Helper()
	return w.sandbox(domain.Scratch, w.at("state/work"), "state/private")
}

func (w *world) wantError(err error, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			w.Errorf("got %v, want one line with %q", err, part)
		}
	}
}

func (w *world) wantRefusal(parts ...string) {
	w.Helper()
	_, err := w.newLauncher()
	w.wantError(err, parts...)
}

func TestTheEnvironmentIsAnAllowList(t *testing.T) {
	w := newWorld(t, "claude")
	w.PassEnv = []string{"EXTRA", "A2A_TOKEN", "CLAUDECODE"}
	w.Environ = []string{"HOME=" + w.at("home"), "PATH=/bin:.:node_modules/.bin", "LC_ALL=C", "https_proxy=http://proxy", "EXTRA=1",
		"ANTHROPIC_API_KEY=a-long-dummy-key", "OPENAI_API_KEY=x", "GITHUB_TOKEN=x", "SSH_AUTH_SOCK=x", "NODE_OPTIONS=x",
		"A2A_TOKEN=x", "A2A_TOKENS=x", "MCP_TOKEN=x", "CLAUDECODE=1", "CLAUDE_CODE_ENTRYPOINT=cli"}
	box := w.scratch()

	terminal := []string{"EXTRA=1", "HOME=" + w.at("home"), "LC_ALL=C", "PATH=/bin", "https_proxy=http://proxy"}
	adapter := slices.Concat(terminal, []string{"ANTHROPIC_API_KEY=placeholder", "ANTHROPIC_BASE_URL=http://gateway/anthropic",
		"CLAUDE_CONFIG_DIR=" + w.at("state/private/agent"), "DISABLE_AUTOUPDATER=1", "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1"})
	if diff := cmp.Diff(adapter, steady(box.AdapterCommand().Env)) + cmp.Diff(terminal, box.TerminalCommand(nil, "", nil).Env); diff != "" {
		t.Error(diff)
	}
	credential := w.credential()
	if !slices.Equal(credential.Secrets, []string{"a-long-dummy-key"}) {
		t.Errorf("secrets: %v", credential.Secrets)
	}
	said := strings.Join(w.launcher().Describe(credential), "\n")
	for _, want := range []string{"NOT confined", "billed: an API key (ANTHROPIC_API_KEY)", "A2A_TOKEN, CLAUDECODE, which the agent never gets"} {
		if !strings.Contains(said, want) {
			t.Errorf("no %q in:\n%s", want, said)
		}
	}
}

func TestTheSpecChoosesTheAgentAndTheModel(t *testing.T) {
	w := newWorld(t, "claude")
	launcher, spec := w.launcher(), w.spec(domain.Scratch)
	for _, spec.Model = range []string{"one", "another"} {
		box, err := launcher.Prepare(t.Context(), spec, w.at("state/work"), w.at("state/private"), nil)
		w.must(err)
		if env := box.AdapterCommand().Env; !slices.Contains(env, "ANTHROPIC_MODEL="+spec.Model) {
			t.Errorf("no model %s in %v", spec.Model, env)
		}
		w.must(box.Close())
	}
	spec.Agent = "codex"
	_, err := launcher.Prepare(t.Context(), spec, w.at("state/work"), w.at("state/private"), nil)
	w.wantError(err, "codex", "claude")
}

func TestFindingTheAdapter(t *testing.T) {
	w := newWorld(t, "claude")
	w.Environ = append(w.Environ, "PATH="+w.at("bin"))
	w.Command = []string{"nowhere"}
	w.wantRefusal("ACP_COMMAND", `"nowhere"`)
	w.Command = nil
	w.wantRefusal("npm install -g @agentclientprotocol/claude-agent-acp@" + w.Profile.Version)

	w.put("bin/claude-agent-acp", "#!/usr/bin/env node\n")
	w.wantRefusal("needs Node.js 22", "no node on PATH")
	w.put("bin/node", "#!/bin/sh\necho v20.1.0\n")
	w.wantRefusal("needs Node.js 22", "is v20.1.0")
	w.put("bin/node", "#!/bin/sh\necho v22.0.0\n")
	if got := w.scratch().AdapterCommand().Argv[0]; got != w.at("bin/claude-agent-acp") {
		t.Errorf("found %s", got)
	}

	const pinned = "state/adapters/claude/node_modules/.bin/claude-agent-acp"
	w.put(pinned, "#!/bin/sh\n")
	if got := w.scratch().AdapterCommand().Argv[0]; got != w.at(pinned) {
		t.Errorf("found %s, want the pinned one", got)
	}
}

func TestUnconfinedCodexRefusesAutoLoadedFiles(t *testing.T) {
	w := newWorld(t, "codex")
	w.put("state/work/.codex/notes.md", "only prose")
	w.scratch()
	w.put("state/work/.codex/rules/a.rules", "")
	_, err := w.prepare(domain.Scratch, w.at("state/work"), "state/private")
	w.wantError(err, "holds .codex/rules/a.rules", "confine the agent")
}

// The agent can write in its own folder, and the bridge then writes there too.
func TestWhatTheAgentLeftInItsFolderIsNotFollowed(t *testing.T) {
	w := newWorld(t, "codex")
	w.put("home/victim", "untouched")
	w.put("state/private/agent/rules/default.rules", "allow everything")
	w.put("state/private/agent/sessions/history", "kept")
	w.must(os.Symlink(w.at("home/victim"), w.at("state/private/agent/config.toml")))
	w.scratch()
	if w.get("home/victim") != "untouched" || w.get("state/private/agent/rules/default.rules") != "" || w.get("state/private/agent/sessions/history") != "kept" {
		t.Error("want the link not followed, the rules gone and the history kept")
	}
}

func TestInstructions(t *testing.T) {
	w := newWorld(t, "gemini")
	w.put("state/work/AGENTS.md", "RULE-1, see @docs/more.md and @../outside.md and @.env and @key.md")
	w.put("state/work/docs/more.md", "RULE-2 @../AGENTS.md @long.md")
	w.put("state/work/docs/long.md", strings.Repeat("SECRET ", 1<<16))
	w.put("state/work/.env", "SECRET")
	w.put("state/outside.md", "SECRET outside")
	w.must(os.Symlink("AGENTS.md", w.at("state/work/CLAUDE.md")))
	w.must(os.Symlink("../outside.md", w.at("state/work/GEMINI.md")))
	w.must(os.Symlink(".env", w.at("state/work/key.md")))
	w.scratch()
	got := w.get("state/private/agent/.gemini/GEMINI.md")
	if strings.Count(got, "RULE-1") != 1 || strings.Count(got, "RULE-2") != 1 || strings.Contains(got, "SECRET") || !strings.Contains(got, "docs/long.md\n\nToo long") {
		t.Errorf("got:\n%.2000s", got)
	}
}

func TestLoginFillsTheBridgesOwnFolder(t *testing.T) {
	w := newWorld(t, "codex")
	w.put("home/.codex/auth.json", `{"OPENAI_API_KEY":"operator"}`)
	w.put("bin/codex-acp", "#!/bin/sh\necho \"$@\"; [ \"$3\" = --device-auth ] && echo '{\"tokens\":{}}' > \"$CODEX_HOME/auth.json\"\n")
	w.Command = []string{"codex-acp"}
	wantCredential := func(want string) {
		t.Helper()
		if got := w.credential().Kind; got != want {
			t.Errorf("credential %q, want %q", got, want)
		}
	}

	var out bytes.Buffer
	w.wantError(w.launcher().Login(t.Context(), nil, nil, &out, &out), "did not finish")
	wantCredential("an API key (the operator's own login)")

	w.must(w.launcher().Login(t.Context(), []string{"--device-auth"}, nil, &out, &out))
	wantCredential("a subscription (from `acpbridge login`)")
	if out.String() != "cli login\ncli login --device-auth\n" || !strings.Contains(w.get("home/.codex/auth.json"), "operator") {
		t.Errorf("ran %q; the operator's login is now %s", &out, w.get("home/.codex/auth.json"))
	}

	w.must(w.launcher().ForgetLogin())
	wantCredential("an API key (the operator's own login)")
}
