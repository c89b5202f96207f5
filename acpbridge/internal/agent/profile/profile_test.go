package profile_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

var names = []string{"claude", "codex", "gemini", "opencode", profile.Custom}

func lookup(t *testing.T, name string) profile.Profile {
	t.Helper()
	p, ok := profile.Lookup(name)
	if !ok {
		t.Fatalf("no profile %s", name)
	}
	return p
}

func TestInert(t *testing.T) {
	for text, command := range map[string]bool{
		"/logout": true, " \n/config a=b": true, "\uFEFF\u00a0/plan": true, "$memory": true,
		"fix /etc/hosts": false, "": false, "a\n/b": false,
	} {
		prompt := []acp.ContentBlock{acp.ImageBlock("", "image/png"), acp.TextBlock(" "), acp.TextBlock(text)}
		got := lookup(t, "claude").Inert(prompt)[2].Text.Text
		if !strings.HasSuffix(got, text) || (got != text) != command || command && !strings.HasPrefix(got, "Message") {
			t.Errorf("%q became %q", text, got)
		}
		if prompt[2].Text.Text != text {
			t.Error("the caller's blocks were changed")
		}
	}
}

func TestOnlyCodexReportsAnOutageInAnUpdate(t *testing.T) {
	for wire, want := range map[string]bool{
		`{"sessionUpdate":"session_info_update","_meta":{"codex":{"threadStatus":{"type":"systemError"}}}}`: true,
		`{"sessionUpdate":"session_info_update","_meta":{"codex":{"threadStatus":{"type":"idle"}}}}`:        false,
		`{"sessionUpdate":"session_info_update","title":"systemError"}`:                                     false,
		`{"sessionUpdate":"usage_update","used":1,"size":2}`:                                                false,
	} {
		var update acp.SessionUpdate
		if err := json.Unmarshal([]byte(wire), &update); err != nil {
			t.Fatal(err)
		}
		if lookup(t, "codex").Outage(update) != want || lookup(t, "claude").Outage(update) {
			t.Errorf("%s: want %v from Codex alone", wire, want)
		}
	}
}

type pairs = map[string]string

func host(t *testing.T, files, env pairs) profile.Host {
	t.Helper()
	home := t.TempDir()
	for name, content := range files {
		file := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return profile.Host{Env: env, Home: home, Confined: true, Folder: "/private", ModelOnly: true, Gateway: "http://gateway", Placeholder: "placeholder"}
}

func setup(t *testing.T, agent string, h profile.Host) profile.Setup {
	t.Helper()
	s, err := lookup(t, agent).Setup(h)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestUnderSeatbeltCodexIsToldOfTheSandboxAndStillAsks(t *testing.T) {
	h := host(t, nil, pairs{})
	for _, h.Seatbelt = range []bool{false, true} {
		s := setup(t, "codex", h)
		if config := string(s.Files["config.toml"]); strings.Contains(config, "already in a sandbox") != h.Seatbelt || s.Env["INITIAL_AGENT_MODE"] != "read-only" {
			t.Errorf("Seatbelt %v: mode %s and\n%s", h.Seatbelt, s.Env["INITIAL_AGENT_MODE"], config)
		}
	}
}

func TestCloudKeysStayOutUnlessTheCloudServesTheModel(t *testing.T) {
	for _, agent := range names {
		s := setup(t, agent, host(t, nil, pairs{"AWS_SECRET_ACCESS_KEY": "k", "AZURE_CLIENT_SECRET": "k", "GOOGLE_APPLICATION_CREDENTIALS": "k"}))
		for name, value := range s.Env {
			if value == "k" {
				t.Errorf("%s gets %s", agent, name)
			}
		}
	}
}

func TestNumbersInClaudesSettingsKeepTheirDigits(t *testing.T) {
	s := setup(t, "claude", host(t, pairs{".claude/settings.json": `{"env":{"API_TIMEOUT_MS":3000000,"ANTHROPIC_API_KEY":null}}`}, nil))
	if s.Env["API_TIMEOUT_MS"] != "3000000" || s.Env["ANTHROPIC_API_KEY"] != "" {
		t.Errorf("Claude gets %v", s.Env)
	}
}

func TestSettingsThatAreNullAreNone(t *testing.T) {
	for _, agent := range names {
		s := setup(t, agent, host(t, pairs{".claude/settings.json": "null", ".gemini/settings.json": "null"}, pairs{"ANTHROPIC_API_KEY": "k"}))
		if agent == "claude" && !s.Metered() {
			t.Errorf("Claude gets %v", s.Env)
		}
	}
}

// The agent can replace a file in the shared folder with a link to one that is hidden from it.
func TestNoKeyIsTakenFromWhereTheAgentWrites(t *testing.T) {
	h := host(t, pairs{"login/credentials/.credentials.json": `{"primaryApiKey":"the operator's"}`}, nil)
	h.Login = filepath.Join(h.Home, "login")
	if s := setup(t, "claude", h); s.Credential != profile.NoCredential {
		t.Errorf("Claude gets %s", s.Credential)
	}
	h = host(t, pairs{".codex/auth.json": `{"OPENAI_API_KEY":"the operator's"}`, "login/credentials/other": ""}, nil)
	h.Login = filepath.Join(h.Home, "login")
	if err := os.Symlink("../../.codex/auth.json", filepath.Join(h.Login, "credentials/auth.json")); err != nil {
		t.Fatal(err)
	}
	if s := setup(t, "codex", h); s.Credential != profile.NoCredential {
		t.Errorf("Codex gets %s", s.Credential)
	}
}

// A keychain item is named after the folder, which must therefore be the operator's.
func TestAnUnconfinedAgentKeepsTheNameOfItsKeychainItem(t *testing.T) {
	h := host(t, pairs{".codex/config.toml": `cli_auth_credentials_store = "keyring"`, ".claude/.credentials.json": claudeLogin}, nil)
	h.Confined = false
	if dir, set := setup(t, "claude", h).Env["CLAUDE_SECURESTORAGE_CONFIG_DIR"]; !set || dir != "" {
		t.Errorf("Claude's storage is %q (set: %v), want it set and empty", dir, set)
	}
	if dir := setup(t, "codex", h).Env["CODEX_HOME"]; dir != filepath.Join(h.Home, ".codex") {
		t.Errorf("CODEX_HOME is %s", dir)
	}
}

func TestModelSettingsCarryOverAndNothingElse(t *testing.T) {
	for agent, files := range map[string]pairs{
		"claude":   {".claude/settings.json": `{"model":"mine","hooks":{"x":"DROP"},"permissions":{"allow":["DROP"]},"env":{"OTHER":"DROP"}}`},
		"codex":    {".codex/config.toml": "model='mine'\nnotify=['DROP']\n[mcp_servers.x]\ncommand='DROP'"},
		"gemini":   {".gemini/settings.json": `{"model":{"name":"mine"},"tools":{"allowed":["DROP"]},"security":{"x":"DROP"}}`},
		"opencode": {".config/opencode/opencode.json": `{"model":"anthropic/mine","permission":{"bash":"DROP"},"plugin":["DROP"]}`},
	} {
		everything := func(h profile.Host) string { return inside(setup(t, agent, h)) }
		h := host(t, files, nil)
		if got := everything(h); !strings.Contains(got, "mine") || strings.Contains(got, "DROP") {
			t.Errorf("%s gets %s", agent, got)
		}
		if h.Model = "anthropic/chosen"; !strings.Contains(everything(h), "chosen") {
			t.Errorf("%s does not get ACP_MODEL", agent)
		}
		for name := range files {
			_, err := lookup(t, agent).Setup(host(t, pairs{name: "{ = broken"}, nil))
			if err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s: a broken file gave %v", agent, err)
			}
		}
	}
}

// A version that is installed for users is one that the tests have driven.
func TestThePinsAreThoseOfTheAdapterTests(t *testing.T) {
	data, err := os.ReadFile("../../../../e2e/adapters/package.json")
	if err != nil {
		t.Fatal(err)
	}
	var manifest struct{ Dependencies pairs }
	if err := json.Unmarshal(data, &manifest); err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if p := lookup(t, name); manifest.Dependencies[p.Package] != p.Version {
			t.Errorf("%s is pinned to %q, and tested at %q", name, p.Version, manifest.Dependencies[p.Package])
		}
	}
}

func TestWhatTheBridgeWritesForAnAgentIsNotSaved(t *testing.T) {
	login := `{"claudeAiOauth": {}, "tokens": {}}`
	for _, agent := range []string{"claude", "codex"} {
		s := setup(t, agent, host(t, pairs{".claude/.credentials.json": login, ".codex/auth.json": login}, pairs{}))
		if len(s.Logins) == 0 {
			t.Errorf("%s has no login", agent)
		}
		for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(s.Files)), maps.Keys(s.Logins)) {
			if !profile.Unsaved(name) {
				t.Errorf("%s of %s would be saved", name, agent)
			}
		}
	}
}

func TestCodexIsTheOneThatTheAdapterWouldFind(t *testing.T) {
	program := "@openai/codex-" + runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + "/vendor/triple/bin/codex"
	const top, own = "node_modules/", "node_modules/@scope/adapter/node_modules/"
	for want, more := range map[string]pairs{
		top + program: {},
		own + program: {own + "@openai/codex/package.json": "", own + program: ""},
		"":            {own + "@openai/codex/package.json": ""},
	} {
		files := pairs{top + "@scope/adapter/dist/index.js": "", top + "@openai/codex/package.json": "", top + program: ""}
		maps.Copy(files, more)
		h := host(t, files, nil)
		home, _ := filepath.EvalSymlinks(h.Home)
		h.Adapter = filepath.Join(home, top, "@scope/adapter/dist/index.js")
		if got := strings.TrimPrefix(setup(t, "codex", h).Env["CODEX_PATH"], home+"/"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyAClaudeBehindTheGatewayIsToldSo(t *testing.T) {
	for variable, want := range map[string]acp.AuthMethodId{"ANTHROPIC_API_KEY": "gateway", "CLAUDE_CODE_OAUTH_TOKEN": ""} {
		if got := setup(t, "claude", host(t, nil, pairs{variable: "a-long-dummy-key"})).AuthMethod; got != want {
			t.Errorf("with %s the method is %q", variable, got)
		}
	}
}

func TestWhatSpeedsUpClaudesAdapterIsUndoneForItsCommands(t *testing.T) {
	h := host(t, nil, nil)
	h.CodeCache = "/compiled"
	s := setup(t, "claude", h)
	if s.Env["NODE_COMPILE_CACHE"] != "/compiled" || !strings.Contains(string(s.Meta["claudeCode"]), `"env":{"NODE_COMPILE_CACHE":"","NODE_USE_ENV_PROXY":"1"}`) {
		t.Errorf("the adapter gets %v, and Claude %s", s.Env, s.Meta["claudeCode"])
	}
}
