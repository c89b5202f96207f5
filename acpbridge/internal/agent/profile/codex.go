package profile

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/pelletier/go-toml/v2"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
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
	InstructedLate:       true,
	NeedsTitle:           true,
	CachesCode:           true,
	StandsBy:             true,
	OwnSandbox:           true,
	LoginAdvice:          loginAdvice("Codex", "OPENAI_API_KEY"),
	// The adapter marks every workspace as trusted, and no setting undoes that.
	AutoLoaded: []string{".codex"},
	Chatter:    []string{"chatgpt.com", "*.chatgpt.com"},
	outage:     codexOutage,
	MCP:        MCP{BareEnv: true, calls: codexCallsMCP},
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

// codexInSeatbelt is told to the model, because the adapter's only mode without a sandbox
// of Codex's own never asks, and so would bypass the policy.
const codexInSeatbelt = "You are already in a sandbox, inside which your own cannot start. " +
	`Run every command, even one that only reads, with sandbox_permissions set to "require_escalated". ` +
	"If apply_patch fails for the same reason, edit files with such commands."

func setupCodex(h *Host, s *Setup) error {
	own := h.dir("CODEX_HOME", ".codex")
	operator, err := readSettings(filepath.Join(own, "config.toml"), toml.Unmarshal)
	if err != nil {
		return err
	}
	config := pick(operator, "model", "model_provider", "model_reasoning_effort",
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
	if h.Seatbelt {
		config["developer_instructions"] = codexInSeatbelt
	}
	// Both would act on the operator's connected accounts.
	features := child(config, "features")
	features["apps"], features["plugins"] = false, false
	// Without it Codex can put a question only in plan mode, which the bridge never enters.
	if _, chosen := features["default_mode_request_user_input"]; !chosen {
		features["default_mode_request_user_input"] = true
	}
	// A confined agent's shell has no start-up files, so recording what they do only takes time.
	if _, chosen := features["shell_snapshot"]; !chosen && h.Confined {
		features["shell_snapshot"] = false
	}

	if program := bundledCodex(h.Adapter); program != "" && !slices.Contains(h.PassEnv, "CODEX_PATH") {
		s.Env["CODEX_PATH"] = program
	}
	s.pass(h.Env, "CODEX_CA_CERTIFICATE", "CODEX_REFRESH_TOKEN_URL_OVERRIDE")
	if base := h.Env["OPENAI_BASE_URL"]; base != "" {
		config["openai_base_url"] = base
	}
	s.Reads = append(s.Reads, s.Env["CODEX_CA_CERTIFICATE"])
	s.Env["CODEX_HOME"] = h.Folder
	s.Env["INITIAL_AGENT_MODE"] = "read-only"
	s.Env["NO_BROWSER"] = "1"
	if h.CodeCache != "" {
		s.Env[CodeCacheVariable] = h.CodeCache
	}
	if h.MCPServers { // or the first turn would lack the tools of one that is slow to start
		s.Meta = acp.Meta{"mcpStartupAwaitTimeoutMs": encode(30_000)}
	}
	if err := codexCredential(h, s, config, operator, own); err != nil {
		return err
	}
	// Codex runs some commands unasked, and they have no need of these. Its own
	// filter would also hold back the tokens in ACP_PASS_ENV.
	config["shell_environment_policy"] = object{"exclude": slices.Sorted(maps.Keys(s.Env))}
	if s.Env["CODEX_HOME"] == own {
		// In the operator's folder, what the bridge insists on goes in as overrides.
		s.Env["CODEX_CONFIG"] = string(encode(pick(config, "model", "project_doc_fallback_filenames", "shell_environment_policy", "features")))
	}

	text, err := toml.Marshal(config)
	if err != nil {
		return fmt.Errorf("cannot carry over the settings in %s: %w", own, err)
	}
	s.Reset = []string{"rules", "hooks.json", "agents", "plugins", ".env", "managed_config.toml", "shell_snapshots", codexLoginFile}
	s.Files["config.toml"] = text
	return nil
}

// bundledCodex finds the program that the adapter would otherwise reach through a second Node.js.
// It looks where Node.js does, and returns "" for any layout but npm's.
func bundledCodex(adapter string) string {
	platform := "codex-" + runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	dir, _ := filepath.EvalSymlinks(adapter)
	for strings.Contains(dir, "/node_modules/") {
		dir = filepath.Dir(dir)
		packages := filepath.Join(strings.TrimSuffix(dir, "/node_modules"), "node_modules", "@openai")
		if _, err := os.Stat(filepath.Join(packages, "codex")); err != nil {
			continue
		}
		if found, _ := fs.Glob(os.DirFS(packages), platform+"/vendor/*/bin/codex"); len(found) == 1 {
			return filepath.Join(packages, found[0])
		}
		break
	}
	return ""
}

// codexCredential puts into config the one provider that is used. Any other could hold a key.
func codexCredential(h *Host, s *Setup, config, operator object, own string) error {
	name := cmp.Or(find[string](config, "model_provider"), "openai")
	provider := child(child(operator, "model_providers"), name)
	if port := map[string]string{"ollama": "11434", "lmstudio": "1234"}[name]; port != "" && len(provider) == 0 {
		// Codex lets no table take the name of a provider that it has built in.
		provider = object{"name": name, "base_url": cmp.Or(h.Env["CODEX_OSS_BASE_URL"], "http://localhost:"+port+"/v1")}
		name = "local-" + name
		config["model_provider"] = name
	}
	switch {
	case name == "openai":
		provider = object{"base_url": config["openai_base_url"], "env_http_headers": object{"OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT"}}
	case len(provider) > 0:
		config["model_providers"] = object{name: provider}
	case name != "amazon-bedrock":
		return fmt.Errorf("the model provider %q has no table in %s; add one, or choose another", name, filepath.Join(own, "config.toml"))
	}

	switch variable := find[string](provider, "env_key"); {
	case name == "amazon-bedrock":
		s.useAWS(h.Env, h.Home, append(awsHosts(find[string](provider, "aws", "region")), find[string](provider, "base_url"))...)
		return nil
	case variable != "" && h.Env[variable] == "":
		return fmt.Errorf("the model provider %q takes its key from %s, which is not set; put it in the env file", name, variable)
	case variable != "":
		s.Credential = fmt.Sprintf("an API key (%s) of the model provider %q", variable, name)
		return routeCodex(h, s, config, name, provider, h.Env[variable])
	case name != "openai" && provider["requires_openai_auth"] != true:
		s.Credential = fmt.Sprintf("the model provider %q", name)
		return routeCodex(h, s, config, name, provider, find[string](provider, "experimental_bearer_token"))
	}

	if key := codexLogin(h, s, own, operator[codexStore]); key != "" {
		return routeCodex(h, s, config, name, provider, key)
	}
	if !s.Lent {
		delete(config, "model_providers")
		delete(config, "model_provider")
		delete(config, "openai_base_url")
		return nil
	}
	for _, variable := range find[object](provider, "env_http_headers") {
		s.pass(h.Env, fmt.Sprint(variable))
	}
	s.lend(s.Credential, "chatgpt.com", "auth.openai.com", find[string](provider, "base_url"), find[string](config, "chatgpt_base_url"),
		s.Env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"])
	return nil
}

// routeCodex moves all of a provider that could be secret to the gateway.
func routeCodex(h *Host, s *Setup, config object, name string, provider object, key string) error {
	header := addHeaders(setKey(http.Header{}, egress.OpenAI, key), find[object](provider, "http_headers"))
	for field, variable := range find[object](provider, "env_http_headers") {
		addHeaders(header, object{field: h.Env[fmt.Sprint(variable)]})
	}
	base, query := cmp.Or(find[string](provider, "base_url"), "https://api.openai.com/v1"), url.Values{}
	for field, value := range find[object](provider, "query_params") {
		query.Set(field, fmt.Sprint(value))
	}
	if len(query) > 0 {
		base += "?" + query.Encode()
	}
	var sign func(context.Context, http.Header) error
	if argv := []string{find[string](provider, "auth", "command")}; argv[0] != "" {
		for _, arg := range find[[]any](provider, "auth", "args") {
			argv = append(argv, fmt.Sprint(arg))
		}
		reuse := time.Duration(find[int64](provider, "auth", "refresh_interval_ms")) * time.Millisecond
		run := keyCommand(h, h.Env, cmp.Or(reuse, 5*time.Minute), argv...)
		sign = func(ctx context.Context, header http.Header) error {
			key, err := run(ctx)
			setKey(header, egress.OpenAI, key)
			return err
		}
	}
	address, err := s.routeWith(h, name, egress.OpenAI, base, header, sign)

	// The gateway reads each request.
	child(config, "features")["enable_request_compression"] = false
	s.Env["CODEX_API_KEY"] = h.Placeholder
	if name == "openai" {
		// Codex uses the key only after a login with it, which must leave no file.
		s.Env["DEFAULT_AUTH_REQUEST"] = `{"methodId":"api-key"}`
		config[codexStore], config["openai_base_url"] = "ephemeral", address
		return err
	}
	routed := pick(provider, "name", "wire_api", "request_max_retries", "stream_max_retries", "stream_idle_timeout_ms")
	routed["base_url"], routed["env_key"] = address, "CODEX_API_KEY"
	config["model_providers"] = object{name: routed}
	delete(config, "openai_base_url")
	return err
}

// codexLogin returns the OpenAI key, or else lends the login if there is one.
func codexLogin(h *Host, s *Setup, own string, store any) (key string) {
	file := filepath.Join(own, codexLoginFile)
	if h.Login != "" {
		file = filepath.Join(h.Login, SharedDir, codexLoginFile)
	}
	login := readLogin(file)
	if info, err := os.Lstat(file); h.Login != "" && (err != nil || !info.Mode().IsRegular()) {
		login = nil // the agent can write there, and could link to a login that it was not given
	}
	variable := firstSet(h.Env, "CODEX_API_KEY", "OPENAI_API_KEY")
	switch key = find[string](login, "OPENAI_API_KEY"); {
	case login["tokens"] != nil && login["auth_mode"] != "apikey":
		shareCodexLogin(h, s, file, login["tokens"])
		return ""
	case key != "":
		s.Credential = h.whose("an API key")
	case variable != "":
		s.Credential, key = "an API key ("+variable+")", h.Env[variable]
	case !h.Confined && (store == "keyring" || store == "auto"):
		// The keychain item is named after Codex's folder, so only that folder will do.
		s.Env["CODEX_HOME"] = own
		s.lend("the login in the system's keychain, if there is one")
	}
	return key
}

// shareCodexLogin works round the way in which Codex saves a renewed token: it follows
// links, and then renames a new file over the old. That takes a writable folder, and
// in the operator's a confined agent could create hooks and rules.
func shareCodexLogin(h *Host, s *Setup, file string, tokens any) {
	if h.Login == "" && h.Confined && expired(find[string](tokens, "access_token")) {
		return // without it Codex asks for a login, and the caller is told what to do
	}
	s.lend(h.whose("a subscription"))
	if h.Login != "" {
		s.Logins[SharedDir] = filepath.Dir(file)
		s.Links = map[string]string{codexLoginFile: filepath.Join(SharedDir, codexLoginFile)}
		return
	}
	s.Logins[codexLoginFile], s.ReadOnly = file, true
	if h.Confined {
		// A renewal that cannot be saved would use up the token, and log the operator out.
		s.Env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = "renewal-is-off"
		s.Credential += ", which a confined Codex cannot renew; run `acpbridge login codex` to give it one that lasts"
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
