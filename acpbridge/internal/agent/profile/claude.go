package profile

import (
	"cmp"
	"maps"
	"path/filepath"
	"runtime"

	"github.com/coder/acp-go-sdk"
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
	setup:       setupClaude,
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
		"apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "forceLoginMethod", "forceLoginOrgUUID")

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
	s.pass(env, "ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*_AUTH",
		"CLAUDE_CODE_CLIENT_*", "CLAUDE_CODE_MAX_*", "CLAUDE_CODE_DISABLE_*", "CLAUDE_CODE_SUBAGENT_MODEL",
		"CLAUDE_CODE_EFFORT_LEVEL", "CLAUDE_CODE_API_KEY_HELPER_TTL_MS", "CLAUDE_MODEL_CONFIG", "MAX_THINKING_TOKENS",
		"API_TIMEOUT_MS", "BASH_*_TIMEOUT_MS", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING", "DISABLE_PROMPT_CACHING*")
	s.Env["CLAUDE_CONFIG_DIR"] = h.Folder
	s.Env["DISABLE_AUTOUPDATER"] = "1"
	if h.Model != "" {
		s.Env["ANTHROPIC_MODEL"] = h.Model
	}
	claudeCredential(h, s, env, settings["apiKeyHelper"] != nil)

	// The adapter chooses the model from this file, whatever settingSources says.
	s.Files["settings.json"] = encode(settings)

	settings["disableAutoMode"] = "disable"
	settings["useAutoModeDuringPlan"] = false
	// Unless they are listed, Claude runs the calls that it thinks harmless unasked.
	settings["permissions"] = object{"ask": []string{"Bash", "Monitor", "WebFetch", "WebSearch", "EnterWorktree"}}
	s.Meta = acp.Meta{"claudeCode": encode(object{"options": object{
		"settingSources":                  []string{}, // no hooks or allow rules from the workspace
		"strictMcpConfig":                 true,       // nor its .mcp.json
		"verbatimPrompts":                 true,       // "@file" in a prompt would read any file unasked
		"allowDangerouslySkipPermissions": false,
		"promptSuggestions":               false,
		"settings":                        settings,
	}})}
	// With no setting sources Claude does not load CLAUDE.md either.
	if text := h.instructions("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/*.md", "AGENTS.md"); text != "" {
		s.Meta["systemPrompt"] = encode(object{"append": text})
	}
	return nil
}

// claudeCredential follows Claude's own order of precedence.
func claudeCredential(h *Host, s *Setup, env map[string]string, hasHelper bool) {
	variable := s.firstSet("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
	switch {
	case s.isOn("CLAUDE_CODE_USE_BEDROCK"):
		s.useAWS(env, h.Home)
	case s.isOn("CLAUDE_CODE_USE_VERTEX"):
		s.useGoogleCloud(env, h.Home)
	case s.isOn("CLAUDE_CODE_USE_FOUNDRY"):
		s.useAzure(env, "Microsoft Foundry")
	case variable != "":
		s.Credential = "an API key (" + variable + ")"
	case hasHelper:
		s.Credential = "an API key (from apiKeyHelper)"
	case s.Env["CLAUDE_CODE_OAUTH_TOKEN"] != "":
		s.Credential = "a subscription (CLAUDE_CODE_OAUTH_TOKEN)"
	default:
		claudeStoredLogin(h, s)
	}
}

func claudeStoredLogin(h *Host, s *Setup) {
	storage := cmp.Or(h.Env[claudeStorage], h.Env["CLAUDE_CONFIG_DIR"])
	state := filepath.Join(h.dir("CLAUDE_CONFIG_DIR", "."), ".claude.json")
	if h.Login != "" {
		storage, state = filepath.Join(h.Login, SharedDir), filepath.Join(h.Login, ".claude.json")
	}
	file := filepath.Join(cmp.Or(storage, filepath.Join(h.Home, ".claude")), claudeLoginFile)

	switch {
	case !h.Confined:
		s.Env[claudeStorage] = storage
	case h.Login != "" && s.share(SharedDir, storage):
		// The whole folder, which also holds the lock that is taken for a refresh.
		s.Env[claudeStorage] = filepath.Join(h.Folder, SharedDir)
	default:
		// The file alone: in the operator's folder the agent could create hooks.
		s.share(claudeLoginFile, file)
	}

	if readLogin(file)["claudeAiOauth"] != nil {
		s.Credential = h.whose("a subscription")
		return
	}
	// No key is taken from the login's file, which the agent may have made a link.
	switch key := find[string](readLogin(state), "primaryApiKey"); {
	case key != "":
		s.Env["ANTHROPIC_API_KEY"] = key
		s.Credential = h.whose("an API key")
	case runtime.GOOS == "darwin":
		s.Credential = h.whose("the login in the macOS keychain, if there is one")
	}
}
