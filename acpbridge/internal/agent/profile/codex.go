package profile

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/pelletier/go-toml/v2"
)

var codex = Profile{
	Name:                 "codex",
	Title:                "Codex",
	Package:              "@agentclientprotocol/codex-acp",
	Version:              "2.13.0",
	Command:              []string{"codex-acp"},
	Node:                 20,
	Mode:                 "read-only",
	Files:                true,
	CancelLeavesCommands: true,
	LoginAdvice:          loginAdvice("Codex", "OPENAI_API_KEY"),
	// The adapter marks every workspace as trusted, and no setting undoes that.
	AutoLoaded: []string{".codex"},
	outage:     codexOutage,
	setup:      setupCodex,
	SignIn:     &SignIn{Args: []string{"cli", "login"}, Folders: map[string]string{"CODEX_HOME": "."}, Move: codexLoginFile},
}

func codexOutage(update acp.SessionUpdate) bool {
	if update.SessionInfoUpdate == nil {
		return false
	}
	meta, _ := update.SessionInfoUpdate.Meta.Value()
	var info object
	return meta.Get("codex", &info) == nil && find[string](info, "threadStatus", "type") == "systemError"
}

const (
	codexStore     = "cli_auth_credentials_store"
	codexLoginFile = "auth.json"
)

func setupCodex(h *Host, s *Setup) error {
	own := h.dir("CODEX_HOME", ".codex")
	operator, err := readSettings(filepath.Join(own, "config.toml"), toml.Unmarshal)
	if err != nil {
		return err
	}
	config := pick(operator, "model", "model_provider", "model_providers", "model_reasoning_effort",
		"model_reasoning_summary", "model_verbosity", "model_context_window", "model_auto_compact_token_limit",
		"service_tier", "openai_base_url", "chatgpt_base_url", "forced_login_method", "forced_chatgpt_workspace_id",
		"project_doc_max_bytes", "analytics", "features")
	if h.Model != "" {
		config["model"] = h.Model
	}
	if provider := h.Env["MODEL_PROVIDER"]; provider != "" {
		config["model_provider"] = provider
	}
	config["check_for_update_on_startup"] = false
	config["project_doc_fallback_filenames"] = []string{"CLAUDE.md"}
	// Both would act on the operator's connected accounts.
	features := child(config, "features")
	features["apps"], features["plugins"] = false, false
	// Without it Codex can put a question only in plan mode, which the bridge never enters.
	if _, chosen := features["default_mode_request_user_input"]; !chosen {
		features["default_mode_request_user_input"] = true
	}

	s.pass(h.Env, "OPENAI_*", "CODEX_API_KEY", "CODEX_CA_CERTIFICATE", "CODEX_REFRESH_TOKEN_URL_OVERRIDE")
	if url := s.Env["OPENAI_BASE_URL"]; url != "" {
		config["openai_base_url"] = url
	}
	s.Reads = append(s.Reads, s.Env["CODEX_CA_CERTIFICATE"])
	s.Env["CODEX_HOME"] = h.Folder
	s.Env["INITIAL_AGENT_MODE"] = "read-only"
	s.Env["NO_BROWSER"] = "1"
	ownProvider := codexProvider(h, s, config)
	// Codex runs some commands unasked, and they have no need of its key. Its own
	// filter would also hold back the tokens in ACP_PASS_ENV.
	config["shell_environment_policy"] = object{"exclude": slices.Sorted(maps.Keys(s.Env))}
	if !ownProvider {
		codexLogin(h, s, config, own, operator[codexStore])
	}

	text, err := toml.Marshal(config)
	if err != nil {
		return fmt.Errorf("cannot carry over the settings in %s: %w", own, err)
	}
	s.Reset = []string{"rules", "hooks.json", "agents", "plugins", ".env", "managed_config.toml", "shell_snapshots", codexLoginFile}
	s.Files["config.toml"] = text
	return nil
}

// codexProvider hands on the variables that the operator's model provider names,
// and reports whether that provider does without an OpenAI login.
func codexProvider(h *Host, s *Setup, config object) bool {
	name, _ := config["model_provider"].(string)
	switch name {
	case "", "openai":
		return false
	case "amazon-bedrock":
		s.useAWS(h.Env, h.Home)
		return true
	}
	provider := find[object](config, "model_providers", name)
	for _, variable := range find[object](provider, "env_http_headers") {
		s.pass(h.Env, fmt.Sprint(variable))
	}
	if provider["requires_openai_auth"] == true {
		return false
	}
	s.Credential = fmt.Sprintf("the model provider %q", name)
	if variable, ok := provider["env_key"].(string); ok {
		s.pass(h.Env, variable)
		s.Credential = fmt.Sprintf("an API key (%s) of the model provider %q", variable, name)
	}
	return true
}

func codexLogin(h *Host, s *Setup, config object, own string, store any) {
	file := filepath.Join(own, codexLoginFile)
	if h.Login != "" {
		file = filepath.Join(h.Login, SharedDir, codexLoginFile)
	}
	variable := s.firstSet("CODEX_API_KEY", "OPENAI_API_KEY")
	switch _, err := os.Stat(file); {
	case err == nil:
		shareCodexLogin(h, s, file)
	case variable != "":
		// Codex uses the key only after a login with it, which must leave no file.
		s.Env["DEFAULT_AUTH_REQUEST"] = `{"methodId":"api-key"}`
		config[codexStore] = "ephemeral"
		s.Credential = "an API key (" + variable + ")"
	case !h.Confined && (store == "keyring" || store == "auto"):
		// The keychain item is named after Codex's folder, so only that folder will
		// do. What the bridge insists on then goes in as overrides.
		s.Env["CODEX_HOME"] = own
		s.Env["CODEX_CONFIG"] = string(encode(pick(config, "model", "project_doc_fallback_filenames", "shell_environment_policy", "features")))
		s.Credential = "the login in the system's keychain, if there is one"
	}
}

// shareCodexLogin works round the way in which Codex saves a renewed token: it follows
// links, and then renames a new file over the old. That takes a writable folder, and
// in the operator's a confined agent could create hooks and rules.
func shareCodexLogin(h *Host, s *Setup, file string) {
	tokens := readLogin(file)["tokens"]
	s.Credential = h.whose("an API key")
	if tokens != nil {
		s.Credential = h.whose("a subscription")
	}
	if h.Login != "" {
		s.Logins[SharedDir] = filepath.Dir(file)
		s.Links = map[string]string{codexLoginFile: filepath.Join(SharedDir, codexLoginFile)}
		return
	}
	s.Logins[codexLoginFile], s.ReadOnly = file, true
	if h.Confined && tokens != nil {
		// A renewal that cannot be saved would use up the token, and log the operator out.
		s.Env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = "renewal-is-off"
		s.Credential += ", which a confined Codex cannot renew; run `acpbridge login` to give it one that lasts"
		if expired(find[string](tokens, "access_token")) {
			// Without it Codex asks for a login, and the caller is told what to do.
			delete(s.Logins, codexLoginFile)
			s.Credential = NoCredential
		}
	}
}

// expired reports whether a JSON Web Token says that its time has passed.
func expired(token string) bool {
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	var claims struct{ Exp int64 }
	data, err := base64.RawURLEncoding.DecodeString(payload)
	return err == nil && json.Unmarshal(data, &claims) == nil && claims.Exp != 0 && claims.Exp < time.Now().Unix()
}
