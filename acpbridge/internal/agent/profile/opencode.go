package profile

import (
	"crypto/rand"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

var opencode = Profile{
	Name:        "opencode",
	Title:       "opencode",
	Package:     "opencode-ai",
	Version:     "1.19.5",
	Command:     []string{"opencode", "acp"},
	Files:       true,
	Trail:       250 * time.Millisecond,
	LoginAdvice: loginAdvice("opencode", "the provider's API key"),
	// A second loader of settings imports their plugins, whatever the switches below say.
	AutoLoaded: []string{".opencode", "opencode.json", "opencode.jsonc"},
	setup:      setupOpencode,
	SignIn:     &SignIn{Args: []string{"auth", "login"}, Folders: map[string]string{"XDG_DATA_HOME": "."}},
}

// opencodeReference matches the places where opencode's settings take a value from
// a variable or a file.
var opencodeReference = regexp.MustCompile(`\{(env|file):([^}]+)\}`)

func setupOpencode(h *Host, s *Setup) error {
	own := filepath.Join(h.dir("XDG_CONFIG_HOME", ".config"), "opencode")
	config, err := opencodeSettings(h, own)
	if err != nil {
		return err
	}
	if h.Model != "" {
		config["model"] = h.Model
	}
	config["permission"] = object{
		"*":    "ask",
		"read": "allow", "glob": "allow", "grep": "allow", "list": "allow", "todowrite": "allow",
		"external_directory": "ask",
		// The adapter drops a subagent's permission requests, and the turn would wait for ever.
		"task": "deny",
	}
	// Formatters and language servers are programs that the workspace chooses.
	config["formatter"], config["lsp"] = false, false
	config["autoupdate"], config["share"] = false, "disabled"

	keys := []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENCODE_API_KEY", "OPENROUTER_API_KEY", "GEMINI_API_KEY",
		"GOOGLE_GENERATIVE_AI_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY", "DEEPSEEK_API_KEY", "XAI_API_KEY"}
	content := opencodeReference.ReplaceAllStringFunc(string(encode(config)), func(reference string) string {
		parts := opencodeReference.FindStringSubmatch(reference)
		if parts[1] == "env" {
			keys = append(keys, parts[2])
			return reference
		}
		file := parts[2]
		if rest, ok := strings.CutPrefix(file, "~/"); ok {
			file = filepath.Join(h.Home, rest)
		} else if !filepath.IsAbs(file) {
			file = filepath.Join(own, file)
		}
		s.Reads = append(s.Reads, file)
		return "{file:" + file + "}"
	})
	s.pass(h.Env, keys...)
	s.pass(h.Env, "OPENCODE_DISABLE_*", "OPENCODE_MODELS_URL")
	maps.Copy(s.Env, map[string]string{
		"OPENCODE_CONFIG_CONTENT":         content,
		"OPENCODE_DISABLE_PROJECT_CONFIG": "1",
		"OPENCODE_DISABLE_AUTOUPDATE":     "1",
		"OPENCODE_PURE":                   "1", // no plugins but its own
		// The adapter also serves HTTP on loopback, where anyone could answer its questions.
		"OPENCODE_SERVER_PASSWORD": rand.Text(),
		"XDG_CONFIG_HOME":          filepath.Join(h.Folder, "config"),
		"XDG_DATA_HOME":            filepath.Join(h.Folder, "data"),
		"XDG_STATE_HOME":           filepath.Join(h.Folder, "state"),
	})
	opencodeCredential(h, s, config, s.firstSet(keys...))

	s.Reset = []string{"config/opencode"}
	// Without the project's settings it skips the project's AGENTS.md, but reads its own.
	s.Files["config/opencode/AGENTS.md"] = []byte(h.instructions("AGENTS.md", "CLAUDE.md"))
	// Unless its kit for plugins seems to be here, it fetches that from npm at each start.
	s.Files["config/opencode/node_modules/.keep"] = nil
	s.Files["config/opencode/package-lock.json"] = []byte(`{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`)
	return nil
}

// opencodeSettings returns the operator's model and provider settings, with
// opencode's precedence among their sources.
func opencodeSettings(h *Host, own string) (object, error) {
	merged := object{}
	for _, file := range []string{filepath.Join(own, "opencode.json"), filepath.Join(own, "opencode.jsonc"), h.Env["OPENCODE_CONFIG"]} {
		layer, err := readSettings(file, decodeJSON)
		if err != nil {
			return nil, err
		}
		merge(merged, layer)
	}
	if content := h.Env["OPENCODE_CONFIG_CONTENT"]; content != "" {
		layer := object{}
		if err := decodeJSON([]byte(content), &layer); err != nil {
			return nil, fmt.Errorf("OPENCODE_CONFIG_CONTENT is not a JSON object: %w", err)
		}
		merge(merged, layer)
	}
	return pick(merged, "model", "small_model", "provider", "enabled_providers", "disabled_providers"), nil
}

func merge(into, from object) {
	for key, value := range from {
		if nested, ok := value.(object); ok {
			merge(child(into, key), nested)
		} else {
			into[key] = value
		}
	}
}

func opencodeCredential(h *Host, s *Setup, config object, variable string) {
	file := filepath.Join(h.dir("XDG_DATA_HOME", ".local/share"), "opencode", "auth.json")
	if h.Login != "" {
		file = filepath.Join(h.Login, "opencode", "auth.json")
	}
	s.share("data/opencode/auth.json", file)
	stored := readLogin(file)
	// An entry can also name a server from which opencode takes its settings, so the
	// file is writable only if there is a subscription to renew.
	s.ReadOnly = true
	for _, entry := range stored {
		s.ReadOnly = s.ReadOnly && find[string](entry, "type") != "oauth"
	}

	provider, _, _ := strings.Cut(find[string](config, "model"), "/")
	switch kind := find[string](stored, provider, "type"); {
	case provider == "amazon-bedrock":
		s.useAWS(h.Env, h.Home)
	case strings.HasPrefix(provider, "google-vertex"):
		s.useGoogleCloud(h.Env, h.Home)
	case strings.HasPrefix(provider, "azure"):
		s.useAzure(h.Env, "Azure")
	case kind == "oauth":
		s.Credential = h.whose("a subscription")
	case kind != "":
		s.Credential = h.whose("an API key")
	case provider == "" && len(stored) > 0:
		s.Credential = h.whose("a provider that opencode chooses; set ACP_MODEL to fix it")
	case variable != "":
		s.Credential = "an API key (" + variable + ")"
	case config["provider"] != nil:
		s.Credential = "the provider in opencode's settings"
	}
}
