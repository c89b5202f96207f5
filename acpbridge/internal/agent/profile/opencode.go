package profile

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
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
	Chatter:    []string{"models.opencode.ai", "models.dev"},
	MCP:        MCP{calls: opencodeCallsMCP},
	setup:      setupOpencode,
	SignIn:     &SignIn{Args: []string{"auth", "login"}, Folders: map[string]string{"XDG_DATA_HOME": "."}},

	TiedToFolder: true,
}

// opencodeReference matches the places where opencode's settings take a value from
// a variable or a file.
var opencodeReference = regexp.MustCompile(`\{(env|file):[^}"]+\}`)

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

	if err := opencodeCredential(h, s, config); err != nil {
		return err
	}
	s.pass(h.Env, "OPENCODE_DISABLE_*", "OPENCODE_MODELS_URL")
	maps.Copy(s.Env, map[string]string{
		"OPENCODE_CONFIG_CONTENT":         string(encode(config)),
		"OPENCODE_DISABLE_PROJECT_CONFIG": "1",
		"OPENCODE_DISABLE_AUTOUPDATE":     "1",
		"OPENCODE_PURE":                   "1", // no plugins but its own
		// The adapter also serves HTTP on loopback, where anyone could answer its questions.
		"OPENCODE_SERVER_PASSWORD": rand.Text(),
		"XDG_CONFIG_HOME":          filepath.Join(h.Folder, "config"),
		"XDG_DATA_HOME":            filepath.Join(h.Folder, "data"),
		"XDG_STATE_HOME":           filepath.Join(h.Folder, "state"),
	})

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
	// The bridge fills in the references, so that it holds the keys and the agent needs neither variable nor file.
	text := encode(pick(merged, "model", "small_model", "provider", "enabled_providers", "disabled_providers"))
	text = opencodeReference.ReplaceAllFunc(text, func(reference []byte) []byte {
		kind, name, _ := strings.Cut(string(reference[1:len(reference)-1]), ":")
		value := h.Env[name]
		if kind == "file" {
			if rest, ok := strings.CutPrefix(name, "~/"); ok {
				name = filepath.Join(h.Home, rest)
			} else if !filepath.IsAbs(name) {
				name = filepath.Join(own, name)
			}
			content, _ := ReadStart(os.OpenFile, name, 1<<20)
			value = strings.TrimSpace(string(content))
		}
		quoted := encode(value)
		return quoted[1 : len(quoted)-1]
	})
	config := object{}
	return config, decodeJSON(text, &config)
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
