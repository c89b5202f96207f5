package profile_test

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/scrypt"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

// inside is all that a setup shows the agent.
func inside(s profile.Setup) string {
	text, _ := json.Marshal([]any{s.Env, s.Meta})
	for _, content := range s.Files {
		text = append(text, content...)
	}
	for _, file := range reached(s) {
		content, _ := os.ReadFile(file)
		text = append(text, content...)
	}
	return string(text)
}

func reached(s profile.Setup) []string {
	files := slices.Clone(s.Reads)
	for _, login := range s.Logins {
		files = append(files, login)
	}
	return files
}

// geminiFile is what Gemini writes for a key where there is no keychain.
func geminiFile(t *testing.T, key string) string {
	account, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	machine, _ := os.Hostname()
	secret, _ := scrypt.Key([]byte("gemini-cli-oauth"), []byte(machine+"-"+account.Username+"-gemini-cli"), 16384, 8, 1, 32)
	block, _ := aes.NewCipher(secret)
	gcm, _ := cipher.NewGCM(block)
	nonce, plain := make([]byte, 12), fmt.Sprintf(`{"gemini-cli-api-key":{"default-api-key":%q}}`, `{"token":{"accessToken":"`+key+`"}}`)
	sealed := gcm.Seal(nil, nonce, []byte(plain), nil)
	return fmt.Sprintf("%x:%x:%x", nonce, sealed[len(plain):], sealed[:len(plain)])
}

const (
	claudeLogin    = `{"claudeAiOauth":{"accessToken":"dummy"}}`
	opencodeConfig = ".config/opencode/opencode.json"
	opencodeLogin  = ".local/share/opencode/auth.json"
)

func TestNoKeyGetsInside(t *testing.T) {
	// Every agent finds these too, and may use none.
	bystanders := pairs{"ANTHROPIC_ADMIN_KEY": "SECRET", "OPENAI_ADMIN_KEY": "SECRET", "CLAUDE_CODE_OAUTH_TOKEN": "SECRET", "GOOGLE_API_KEY": "SECRET"}
	for _, c := range []struct {
		agent      string
		files, env pairs
		kind       string
		route      string // API, upstream and headers
	}{
		{"claude", pairs{".claude/.credentials.json": `{"claudeAiOauth":{"accessToken":"SECRET"}}`}, pairs{"ANTHROPIC_API_KEY": "SECRET"},
			"an API key (ANTHROPIC_API_KEY)", "anthropic https://api.anthropic.com map[X-Api-Key:[SECRET]]"},
		{"claude", pairs{".claude/settings.json": `{"env":{"ANTHROPIC_AUTH_TOKEN":"SECRET","ANTHROPIC_CUSTOM_HEADERS":"A: SECRET\nB:2","ANTHROPIC_BASE_URL":"https://own/SECRET"}}`}, nil,
			"(ANTHROPIC_AUTH_TOKEN)", "anthropic https://own/SECRET map[A:[SECRET] Authorization:[Bearer SECRET] B:[2]]"},
		{"claude", nil, pairs{"ANTHROPIC_API_KEY": "k", "ANTHROPIC_BASE_URL": "https://u:SECRET@own"}, "an API key", "anthropic https://own map[Authorization:[Basic dTpTRUNSRVQ=] X-Api-Key:[k]]"},
		{"claude", pairs{".claude.json": `{"primaryApiKey":"SECRET"}`}, pairs{"CLAUDE_CODE_OAUTH_TOKEN": ""}, "an API key (the operator's own", "map[X-Api-Key:[SECRET]]"},
		{"claude", pairs{".claude/settings.json": `{"apiKeyHelper":"cat SECRET"}`, "SECRET": "SECRET\n"}, nil, "apiKeyHelper", "map[Authorization:[Bearer SECRET] X-Api-Key:[SECRET]]"},
		{"claude", nil, pairs{"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "r", "ANTHROPIC_FOUNDRY_API_KEY": "SECRET"},
			"FOUNDRY_API_KEY", "anthropic https://r.services.ai.azure.com/anthropic map[X-Api-Key:[SECRET]]"},

		{"codex", pairs{".codex/config.toml": "[model_providers.unused]\nexperimental_bearer_token='SECRET'"}, pairs{"OPENAI_API_KEY": "SECRET", "OPENAI_PROJECT": "p"},
			"an API key (OPENAI_API_KEY)", "openai https://api.openai.com/v1 map[Authorization:[Bearer SECRET] Openai-Project:[p]]"},
		{"codex", pairs{".codex/auth.json": `{"OPENAI_API_KEY":"SECRET"}`}, pairs{"OPENAI_BASE_URL": "https://own/SECRET"}, "the operator's own", "https://own/SECRET map[Authorization:[Bearer SECRET]]"},
		{"codex", pairs{".codex/config.toml": "model_provider='x'\n[model_providers.x]\nbase_url='https://x'\nenv_key='X'\nhttp_headers={A='SECRET'}\nenv_http_headers={B='X'}\nquery_params={q='SECRET'}"},
			pairs{"X": "SECRET"}, `(X) of the model provider "x"`, "openai https://x?q=SECRET map[A:[SECRET] Authorization:[Bearer SECRET] B:[SECRET]]"},
		{"codex", pairs{".codex/config.toml": "model_provider='x'\n[model_providers.x]\nexperimental_bearer_token='SECRET'"}, nil, `"x"`, "[Bearer SECRET]"},
		{"codex", pairs{".codex/config.toml": "model_provider='x'\n[model_providers.x]\nauth={command='echo',args=['SECRET']}"}, nil, `"x"`, "[Bearer SECRET]"},
		{"codex", pairs{".codex/config.toml": "model_provider='ollama'"}, nil, "ollama", "openai http://localhost:11434/v1 map[]"},

		{"gemini", nil, pairs{"GEMINI_API_KEY": "SECRET"}, "an API key (GEMINI_API_KEY)", "gemini https://generativelanguage.googleapis.com map[X-Goog-Api-Key:[SECRET]]"},
		{"gemini", pairs{".gemini/settings.json": `{"security":{"auth":{"selectedType":"gemini-api-key"}}}`, ".gemini/gemini-credentials.json": geminiFile(t, "SECRET")}, nil,
			"the operator's own", "map[X-Goog-Api-Key:[SECRET]]"},

		{"opencode", nil, pairs{"GROQ_API_KEY": "SECRET"}, "(GROQ_API_KEY)", "openai https://api.groq.com/openai/v1 map[Authorization:[Bearer SECRET]]"},
		{"opencode", pairs{opencodeConfig: `{"provider":{"x":{"options":{"baseURL":"https://x","apiKey":"{env:X}","headers":{"A":"{file:~/key}"}}}},}`, "key": "SECRET\n"},
			pairs{"X": "SECRET"}, `an API key of the provider "x"`, "openai https://x map[A:[SECRET] Authorization:[Bearer SECRET]]"},
		{"opencode", pairs{opencodeConfig: `{"model":"google/m","provider":{"x":{"options":{"apiKey":"SECRET"}}}}`,
			opencodeLogin: `{"google":{"type":"api","key":"SECRET"},"openai":{"type":"oauth","access":"SECRET"}}`}, nil, "the operator's own", "/v1beta map[X-Goog-Api-Key:[SECRET]]"},
		{"opencode", pairs{opencodeConfig: `{"model":"opencode/claude-x"}`}, pairs{"OPENCODE_API_KEY": "SECRET"}, "(OPENCODE_API_KEY)", "anthropic https://opencode.ai/inference/anthropic/v1"},
	} {
		t.Run(c.agent+" "+c.kind, func(t *testing.T) {
			env := pairs{"PATH": os.Getenv("PATH")}
			maps.Copy(env, bystanders)
			maps.Copy(env, c.env)
			s := setup(t, c.agent, host(t, c.files, env))
			if !strings.Contains(s.Credential, c.kind) || len(s.Routes) != 1 || !s.Metered() || s.Lent || len(s.Hosts) > 0 {
				t.Fatalf("%+v", s)
			}
			route := s.Routes[0]
			header, err := route.Credential(t.Context())
			if got := fmt.Sprint(route.API, " ", route.Upstream, " ", header); err != nil || !strings.Contains(got, c.route) {
				t.Errorf("the route is %s (%v), want %s", got, err, c.route)
			}
			if got := inside(s); strings.Contains(got, "SECRET") || !strings.Contains(got, "placeholder") || !strings.Contains(got, "http://gateway/"+route.Name) {
				t.Errorf("the agent gets %s", got)
			}
		})
	}
}

func TestEachKindOfLentLogin(t *testing.T) {
	for _, c := range []struct {
		agent      string
		files, env pairs
		kind, host string
		passed     string // a variable that the adapter must get
		shared     string // a file under the home that it must reach
	}{
		{"claude", pairs{".claude/.credentials.json": claudeLogin}, nil, "a subscription (the operator's own", "platform.claude.com", "", ".claude/.credentials.json"},
		{"claude", nil, pairs{"CLAUDE_CODE_OAUTH_TOKEN": "t", "ANTHROPIC_BASE_URL": "https://own.test:8443/x"}, "(CLAUDE_CODE_OAUTH_TOKEN)", "own.test:8443", "CLAUDE_CODE_OAUTH_TOKEN", ""},
		{"claude", pairs{".claude/settings.json": `{"env":{"CLAUDE_CODE_USE_BEDROCK":1,"AWS_PROFILE":"p"}}`, ".aws/config": "[profile p]\nregion = eu-west-1"}, nil,
			"Bedrock", "bedrock-runtime.eu-west-1.amazonaws.com", "AWS_PROFILE", ".aws/credentials"},
		{"claude", nil, pairs{"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "r"}, "Vertex", "r-aiplatform.googleapis.com", "CLOUD_ML_REGION", ".config/gcloud/application_default_credentials.json"},
		{"claude", nil, pairs{"CLAUDE_CODE_USE_FOUNDRY": "1", "AZURE_CLIENT_SECRET": "i", "ANTHROPIC_FOUNDRY_RESOURCE": "r"}, "Foundry", "r.services.ai.azure.com", "AZURE_CLIENT_SECRET", ""},
		{"codex", pairs{".codex/auth.json": `{"tokens":{}}`}, pairs{"OPENAI_API_KEY": "SECRET"}, "a subscription", "chatgpt.com", "", ".codex/auth.json"},
		{"gemini", pairs{".gemini/oauth_creds.json": "{}", ".gemini/settings.json": `{/* c */"security":{"auth":{"selectedType":"oauth-personal"}}}`}, pairs{"GEMINI_API_KEY": "SECRET"},
			"a Google account", "cloudcode-pa.googleapis.com", "", ".gemini/oauth_creds.json"},
		{"gemini", nil, pairs{"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_CLOUD_PROJECT": "p"}, "Vertex", "oauth2.googleapis.com", "GOOGLE_CLOUD_PROJECT", ".config/gcloud/application_default_credentials.json"},
		{"opencode", pairs{opencodeLogin: `{"openai":{"type":"oauth"}}`, opencodeConfig: `{"model":"openai/m"}`}, pairs{"OPENAI_API_KEY": "SECRET"}, "a subscription", "chatgpt.com", "", opencodeLogin},
	} {
		t.Run(c.agent+" "+c.kind, func(t *testing.T) {
			h := host(t, c.files, c.env)
			s := setup(t, c.agent, h)
			if !strings.Contains(s.Credential, c.kind) || !s.Lent || s.Metered() || !slices.Contains(s.Hosts, c.host) || c.passed != "" && s.Env[c.passed] == "" {
				t.Errorf("credential %q for %v with %v", s.Credential, s.Hosts, s.Env)
			}
			files := slices.DeleteFunc(reached(s), func(path string) bool { return path == "" })
			if c.shared == "" && len(files) > 0 || c.shared != "" && !slices.Contains(files, filepath.Join(h.Home, c.shared)) || strings.Contains(inside(s), `"SECRET"`) {
				t.Errorf("reaches %v, want %q; gets %s", files, c.shared, inside(s))
			}
		})
	}
}

func TestAKeyWithNoRouteIsHandedOverOnlyOnPurpose(t *testing.T) {
	for agent, h := range map[string]profile.Host{
		"opencode": host(t, pairs{opencodeConfig: `{"model":"x/m","provider":{"x":{"npm":"other","options":{"baseURL":"https://x","apiKey":"{env:X}"}}}}`}, pairs{"X": "SECRET"}),
		"claude":   host(t, nil, pairs{"CLAUDE_CODE_CLIENT_CERT": "/cert", "ANTHROPIC_API_KEY": "SECRET", "X": "SECRET"}),
	} {
		for _, h.PassEnv = range [][]string{nil, {"X"}} {
			for _, h.ModelOnly = range []bool{true, false} {
				s, err := lookup(t, agent).Setup(h)
				said := fmt.Sprint(err)
				refused := strings.Contains(said, "ACP_PASS_ENV") && strings.Contains(said, "ACP_NETWORK") && !strings.Contains(said, "SECRET")
				if want := h.PassEnv == nil || h.ModelOnly; refused != want || s.Metered() {
					t.Errorf("%s with %v, model only: %v: %v", agent, h.PassEnv, h.ModelOnly, err)
				}
			}
		}
	}
}

func TestOpencodesSubscriptionBringsNoKeyAlong(t *testing.T) {
	h := host(t, pairs{opencodeLogin: `{"openai":{"type":"oauth"},"groq":{"type":"api","key":"SECRET"}}`, opencodeConfig: `{"model":"openai/m"}`}, nil)
	if _, err := lookup(t, "opencode").Setup(h); err == nil || !strings.Contains(err.Error(), "acpbridge login") {
		t.Errorf("got %v", err)
	}
}

func TestAFailingKeyCommandIsNotQuoted(t *testing.T) {
	s := setup(t, "claude", host(t, pairs{".claude/settings.json": `{"apiKeyHelper":"echo SECRET; echo SECRET >&2; exit 3"}`}, nil))
	if _, err := s.Routes[0].Credential(t.Context()); err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v", err)
	}
}
