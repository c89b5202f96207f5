package profile_test

import (
	"encoding/json"
	"os"
	"path/filepath"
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
	return profile.Host{Env: env, Home: home, Confined: true, Folder: "/private"}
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

func TestEachKindOfCredential(t *testing.T) {
	const subscription = `{"claudeAiOauth":{"accessToken":"dummy"}}`
	for _, c := range []struct {
		agent      string
		files, env pairs
		want       string
		passed     string // a variable that the adapter must get
		shared     string // a file under the home that it must reach
	}{
		{"claude", nil, pairs{"ANTHROPIC_API_KEY": "k"}, "an API key (ANTHROPIC_API_KEY)", "ANTHROPIC_API_KEY", ""},
		{"claude", pairs{".claude/.credentials.json": subscription}, nil, "a subscription (the operator's own", "", ".claude/.credentials.json"},
		{"claude", pairs{".claude/.credentials.json": subscription}, pairs{"ANTHROPIC_API_KEY": "k"}, "an API key", "ANTHROPIC_API_KEY", ""},
		{"claude", nil, pairs{"CLAUDE_CODE_OAUTH_TOKEN": "t"}, "a subscription (CLAUDE_CODE_OAUTH_TOKEN)", "CLAUDE_CODE_OAUTH_TOKEN", ""},
		{"claude", pairs{".claude.json": `{"primaryApiKey":"k"}`}, nil, "an API key (the operator's own", "ANTHROPIC_API_KEY", ""},
		{"claude", pairs{".claude/settings.json": `{"apiKeyHelper":"echo k"}`}, nil, "apiKeyHelper", "", ""},
		{"claude", pairs{".claude/settings.json": `{"env":{"CLAUDE_CODE_USE_BEDROCK":1,"AWS_PROFILE":"p"}}`}, nil, "Bedrock", "AWS_PROFILE", ".aws/credentials"},
		{"claude", nil, pairs{"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "r"}, "Vertex", "CLOUD_ML_REGION", ".config/gcloud/application_default_credentials.json"},
		{"claude", nil, pairs{"CLAUDE_CODE_USE_FOUNDRY": "1", "AZURE_CLIENT_ID": "i"}, "Foundry", "AZURE_CLIENT_ID", ""},
		{"codex", nil, nil, profile.NoCredential, "", ""},
		{"codex", nil, pairs{"OPENAI_API_KEY": "k"}, "an API key (OPENAI_API_KEY)", "DEFAULT_AUTH_REQUEST", ""},
		{"codex", pairs{".codex/auth.json": `{"tokens":{}}`}, pairs{"OPENAI_API_KEY": "k"}, "a subscription", "", ".codex/auth.json"},
		{"codex", pairs{".codex/config.toml": "model_provider='x'\n[model_providers.x]\nenv_key='X_KEY'"}, pairs{"X_KEY": "k"}, `(X_KEY) of the model provider "x"`, "X_KEY", ""},
		{"gemini", nil, pairs{"GEMINI_API_KEY": "k"}, "an API key (GEMINI_API_KEY)", "GEMINI_API_KEY", ""},
		{"gemini", pairs{".gemini/oauth_creds.json": "{}", ".gemini/settings.json": `{/* c */"security":{"auth":{"selectedType":"oauth-personal"}}}`}, nil, "a Google account", "", ".gemini/oauth_creds.json"},
		{"gemini", nil, pairs{"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_CLOUD_PROJECT": "p"}, "Vertex", "GOOGLE_CLOUD_PROJECT", ".config/gcloud/application_default_credentials.json"},
		{"opencode", pairs{".config/opencode/opencode.jsonc": `{"provider":{"x":{"options":{"apiKey":"{env:X_KEY}"}}},}`}, pairs{"X_KEY": "k"}, "an API key (X_KEY)", "X_KEY", ""},
		{"opencode", pairs{".local/share/opencode/auth.json": `{"openai":{"type":"oauth"}}`}, pairs{"OPENCODE_CONFIG_CONTENT": `{"model":"openai/m"}`}, "a subscription", "", ".local/share/opencode/auth.json"},
	} {
		t.Run(c.agent+" "+c.want, func(t *testing.T) {
			h := host(t, c.files, c.env)
			s := setup(t, c.agent, h)
			if !strings.Contains(s.Credential, c.want) || c.passed != "" && s.Env[c.passed] == "" {
				t.Errorf("credential %q with %v", s.Credential, s.Env)
			}
			reached := slices.Clone(s.Reads)
			for _, login := range s.Logins {
				reached = append(reached, login)
			}
			reached = slices.DeleteFunc(reached, func(path string) bool { return path == "" })
			if c.shared == "" && len(reached) > 0 || c.shared != "" && !slices.Contains(reached, filepath.Join(h.Home, c.shared)) {
				t.Errorf("reaches %v, want %q", reached, c.shared)
			}
		})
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
		if agent == "claude" && s.Env["ANTHROPIC_API_KEY"] != "k" {
			t.Errorf("Claude gets %v", s.Env)
		}
	}
}

// The agent can replace a file in the shared folder with a link to one that is hidden from it.
func TestNoKeyIsTakenFromWhereTheAgentWrites(t *testing.T) {
	h := host(t, pairs{"login/credentials/.credentials.json": `{"primaryApiKey":"the operator's"}`}, nil)
	h.Login = filepath.Join(h.Home, "login")
	if key := setup(t, "claude", h).Env["ANTHROPIC_API_KEY"]; key != "" {
		t.Errorf("Claude gets the key %q", key)
	}
}

// A keychain item is named after the folder, which must therefore be the operator's.
func TestAnUnconfinedAgentKeepsTheNameOfItsKeychainItem(t *testing.T) {
	h := host(t, pairs{".codex/config.toml": `cli_auth_credentials_store = "keyring"`}, nil)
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
		"opencode": {".config/opencode/opencode.json": `{"model":"mine","permission":{"bash":"DROP"},"plugin":["DROP"]}`},
	} {
		everything := func(h profile.Host) string {
			s := setup(t, agent, h)
			text, _ := json.Marshal([]any{s.Env, s.Meta})
			for _, content := range s.Files {
				text = append(text, content...)
			}
			return string(text)
		}
		h := host(t, files, nil)
		if got := everything(h); !strings.Contains(got, "mine") || strings.Contains(got, "DROP") {
			t.Errorf("%s gets %s", agent, got)
		}
		if h.Model = "chosen"; !strings.Contains(everything(h), "chosen") {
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
