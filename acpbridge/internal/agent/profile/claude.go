package profile

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
)

var claude = Profile{
	Name:        "claude",
	Title:       "Claude Code",
	Package:     "@agentclientprotocol/claude-agent-acp",
	Version:     "0.101.0",
	Command:     []string{"claude-agent-acp"},
	Node:        22,
	Mode:        "default",
	Files:       true,
	LoginAdvice: loginAdvice("Claude", "ANTHROPIC_API_KEY"),
	Chatter:     []string{"api.anthropic.com", "downloads.claude.ai", "*.datadoghq.com"},
	MCP:         MCP{OnCommandLine: true, calls: claudeCallsMCP},
	setup:       setupClaude,

	CachesCode:     true,
	StandsBy:       true,
	EffortVariable: "CLAUDE_CODE_EFFORT_LEVEL",
	SignIn: &SignIn{
		Args:    []string{"--cli", "auth", "login"},
		Folders: map[string]string{"CLAUDE_CONFIG_DIR": ".", claudeStorage: SharedDir},
	},
}

const (
	// claudeStorage says where the login is, apart from the settings and history.
	// The keychain item is named after it too; set but empty means the usual item.
	claudeStorage   = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
	claudeLoginFile = ".credentials.json"
)

func setupClaude(h *Host, s *Setup) error {
	own := h.dir("CLAUDE_CONFIG_DIR", ".claude")
	operator, err := readSettings(filepath.Join(own, "settings.json"), decodeJSON)
	if err != nil {
		return err
	}
	settings := pick(operator, "model", "modelOverrides", "availableModels", "effortLevel", "alwaysThinkingEnabled",
		"awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "forceLoginMethod", "forceLoginOrgUUID")

	// The settings travel on Claude's command line, which any local user can read,
	// so their variables go by the environment.
	env := map[string]string{}
	for name, value := range child(operator, "env") {
		switch value := value.(type) {
		case string:
			env[name] = value
		case float64, bool:
			env[name] = string(encode(value)) // fmt would write 3000000 as 3e+06
		}
	}
	maps.Copy(env, h.Env)
	s.pass(env, "ANTHROPIC_*", "CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*_AUTH",
		"CLAUDE_CODE_MAX_*", "CLAUDE_CODE_DISABLE_*", "CLAUDE_CODE_SUBAGENT_MODEL",
		"CLAUDE_CODE_EFFORT_LEVEL", "CLAUDE_MODEL_CONFIG", "MAX_THINKING_TOKENS",
		"API_TIMEOUT_MS", "BASH_*_TIMEOUT_MS", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING", "DISABLE_PROMPT_CACHING*")
	s.Env["CLAUDE_CONFIG_DIR"] = h.Folder
	s.Env["DISABLE_AUTOUPDATER"] = "1"
	if h.Model != "" {
		s.Env["ANTHROPIC_MODEL"] = h.Model
	}
	if err := claudeCredential(h, s, env, find[string](operator, "apiKeyHelper")); err != nil {
		return err
	}
	if s.direct {
		s.passSecrets(env, "CLAUDE_CODE_CLIENT_*")
		s.pass(env, "ANTHROPIC_CUSTOM_HEADERS")
	}
	if s.Metered() {
		// This says that a gateway holds the credential, and changes no route. Otherwise the
		// adapter starts a second Claude at each prompt, to ask who is logged in.
		s.AuthMethod = "gateway"
	}

	// The adapter chooses the model from this file, whatever settingSources says.
	s.Files["settings.json"] = encode(settings)

	settings["disableAutoMode"] = "disable"
	settings["useAutoModeDuringPlan"] = false
	// Before a fetch Claude would ask its vendor about the host, which it may not be able to reach.
	settings["skipWebFetchPreflight"] = h.Confined && !s.Lent
	// Unless they are listed, Claude runs the calls that it thinks harmless unasked.
	settings["permissions"] = object{"ask": []string{"Bash", "Monitor", "WebFetch", "WebSearch", "EnterWorktree"}}
	// These two only speed up the adapter's own start, so Claude undoes them for its commands.
	if h.CodeCache != "" {
		s.Env[CodeCacheVariable], child(settings, "env")[CodeCacheVariable] = h.CodeCache, ""
	}
	if h.ModelOnly && !h.MCPServers { // the adapter fetches nothing, and Node.js would load all that this takes
		s.Env["NODE_USE_ENV_PROXY"], child(settings, "env")["NODE_USE_ENV_PROXY"] = "", "1"
	}
	s.Meta = acp.Meta{"claudeCode": encode(object{"options": object{
		"settingSources":                  []string{}, // no hooks or allow rules from the workspace
		"strictMcpConfig":                 true,       // nor its .mcp.json
		"verbatimPrompts":                 true,       // "@file" in a prompt would read any file unasked
		"allowDangerouslySkipPermissions": false,
		"promptSuggestions":               false,
		"title":                           SessionTitle,
		"settings":                        settings,
	}})}
	// With no setting sources Claude does not load CLAUDE.md either.
	if text := h.instructions("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/*.md", "AGENTS.md"); text != "" {
		s.Meta["systemPrompt"] = encode(object{"append": text})
	}
	return nil
}

// claudeCredential follows Claude's own order of precedence.
func claudeCredential(h *Host, s *Setup, env map[string]string, helper string) error {
	variable := firstSet(env, "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
	switch {
	case s.isOn("CLAUDE_CODE_USE_BEDROCK"):
		s.useAWS(env, h.Home, env["ANTHROPIC_BEDROCK_BASE_URL"])
	case s.isOn("CLAUDE_CODE_USE_VERTEX"):
		s.useGoogleCloud(env, h.Home, env["ANTHROPIC_VERTEX_BASE_URL"])
	case s.isOn("CLAUDE_CODE_USE_FOUNDRY"):
		return claudeFoundry(h, s, env)
	case variable != "":
		s.Credential = "an API key (" + variable + ")"
		return routeClaude(h, s, env, env["ANTHROPIC_API_KEY"], "")
	case helper != "":
		s.Credential = "an API key (from apiKeyHelper)"
		return routeClaude(h, s, env, "", helper)
	case env["CLAUDE_CODE_OAUTH_TOKEN"] != "":
		s.pass(env, "CLAUDE_CODE_OAUTH_TOKEN")
		lendClaude(s, "a subscription (CLAUDE_CODE_OAUTH_TOKEN)")
	default:
		return claudeStoredLogin(h, s, env)
	}
	return nil
}

func lendClaude(s *Setup, kind string) {
	s.lend(kind, "api.anthropic.com", "platform.claude.com", s.Env["ANTHROPIC_BASE_URL"])
}

// claudeHeader has the operator's own headers, and the key.
func claudeHeader(env map[string]string, key string) http.Header {
	header := setKey(http.Header{}, egress.Anthropic, key)
	for line := range strings.Lines(env["ANTHROPIC_CUSTOM_HEADERS"]) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return header
}

func routeClaude(h *Host, s *Setup, env map[string]string, key, helper string) (err error) {
	if env["CLAUDE_CODE_CLIENT_CERT"] != "" {
		s.Reads = append(s.Reads, env["CLAUDE_CODE_CLIENT_CERT"], env["CLAUDE_CODE_CLIENT_KEY"])
		return s.withoutRoute(h, cmp.Or(env["ANTHROPIC_AUTH_TOKEN"], key, helper), "the gateway cannot present CLAUDE_CODE_CLIENT_CERT")
	}
	header := claudeHeader(env, key)
	if token := env["ANTHROPIC_AUTH_TOKEN"]; token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	var sign func(context.Context, http.Header) error
	if helper != "" {
		reuse, _ := strconv.Atoi(env["CLAUDE_CODE_API_KEY_HELPER_TTL_MS"])
		run := keyCommand(h, env, cmp.Or(time.Duration(reuse)*time.Millisecond, 5*time.Minute), "/bin/sh", "-c", helper)
		sign = func(ctx context.Context, header http.Header) error {
			key, err := run(ctx)
			setKey(header, egress.Anthropic, key).Set("Authorization", "Bearer "+key) // Claude sends both
			return err
		}
	}
	s.Env["ANTHROPIC_API_KEY"] = h.Placeholder
	if env["ANTHROPIC_AUTH_TOKEN"] != "" {
		s.Env["ANTHROPIC_AUTH_TOKEN"] = h.Placeholder // in place of one that ACP_PASS_ENV names
	}
	s.Env["ANTHROPIC_BASE_URL"], err = s.routeWith(h, "anthropic", egress.Anthropic, cmp.Or(env["ANTHROPIC_BASE_URL"], "https://api.anthropic.com"), header, sign)
	return err
}

// claudeFoundry routes a key. An Entra login is lent.
func claudeFoundry(h *Host, s *Setup, env map[string]string) (err error) {
	key, resource, base := env["ANTHROPIC_FOUNDRY_API_KEY"], env["ANTHROPIC_FOUNDRY_RESOURCE"], env["ANTHROPIC_FOUNDRY_BASE_URL"]
	if key == "" {
		s.pass(env, "ANTHROPIC_FOUNDRY_AUTH_TOKEN")
		s.useAzure(env, "Microsoft Foundry", resource, base)
		return nil
	}
	s.Credential = "an API key (ANTHROPIC_FOUNDRY_API_KEY)"
	delete(s.Env, "ANTHROPIC_FOUNDRY_RESOURCE") // Claude takes this or a URL, not both
	s.Env["ANTHROPIC_FOUNDRY_API_KEY"] = h.Placeholder
	s.Env["ANTHROPIC_FOUNDRY_BASE_URL"], err = s.route(h, "foundry", egress.Anthropic,
		cmp.Or(base, "https://"+resource+".services.ai.azure.com/anthropic"), claudeHeader(env, key))
	return err
}

func claudeStoredLogin(h *Host, s *Setup, env map[string]string) error {
	storage := cmp.Or(h.Env[claudeStorage], h.Env["CLAUDE_CONFIG_DIR"])
	state := filepath.Join(h.dir("CLAUDE_CONFIG_DIR", "."), ".claude.json")
	if h.Login != "" {
		storage, state = filepath.Join(h.Login, SharedDir), filepath.Join(h.Login, ".claude.json")
	}
	file := filepath.Join(cmp.Or(storage, filepath.Join(h.Home, ".claude")), claudeLoginFile)

	// No key is taken from the login's file, which the agent may have made a link.
	switch key := find[string](readLogin(state), "primaryApiKey"); {
	case readLogin(file)["claudeAiOauth"] != nil:
		lendClaude(s, h.whose("a subscription"))
	case key != "":
		s.Credential = h.whose("an API key")
		return routeClaude(h, s, env, key, "")
	case runtime.GOOS == "darwin" && !h.Confined:
		lendClaude(s, h.whose("the login in the macOS keychain, if there is one"))
	default:
		return nil
	}

	switch {
	case !h.Confined:
		s.Env[claudeStorage] = storage
		s.Reads = append(s.Reads, file)
	case h.Login != "" && s.share(SharedDir, storage):
		// The whole folder, which also holds the lock that is taken for a refresh.
		s.Env[claudeStorage] = filepath.Join(h.Folder, SharedDir)
	default:
		// The file alone: in the operator's folder the agent could create hooks.
		s.share(claudeLoginFile, file)
	}
	return nil
}
