// Package settings is mcpbridge's configuration.
package settings

import (
	"cmp"
	"errors"
	"path/filepath"

	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/agentnames"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/localtoken"
)

// minResultBytes leaves a page room for content beside its ids and advice.
const minResultBytes = 1000

// Config is every setting that mcpbridge reads.
type Config struct {
	config.Common

	Host         config.Host   `envconfig:"MCP_HOST" default:"127.0.0.1" desc:"Address that mcpbridge binds. Beyond loopback it needs MCP_TOKEN and MCP_ALLOWED_HOSTS."`
	Port         config.Port   `envconfig:"MCP_PORT" default:"41243" desc:"Port of mcpbridge, which serves MCP at /mcp. 0 picks a free one."`
	Token        config.Secret `envconfig:"MCP_TOKEN" desc:"Bearer token that MCP clients must send. Without it one is made once and kept under STATE_DIR."`
	AllowedHosts config.List   `envconfig:"MCP_ALLOWED_HOSTS" desc:"Host names under which MCP clients reach mcpbridge, besides loopback."`
	CertFile     config.Path   `envconfig:"MCP_TLS_CERT_FILE" desc:"PEM certificate with which mcpbridge serves TLS. A renewed one is served with no restart."`
	KeyFile      config.Path   `envconfig:"MCP_TLS_KEY_FILE" desc:"PEM key of that certificate."`

	AgentPort    config.Port     `envconfig:"PORT" default:"41241" desc:"Port of the local agent. It is not used if A2A_URL or A2A_AGENTS names the agents."`
	AgentURL     config.URL      `envconfig:"A2A_URL" default:"http://127.0.0.1:$PORT/" desc:"Base or card URL of the agent whose alias is default."`
	AgentToken   config.Secret   `envconfig:"A2A_TOKEN" desc:"Bearer token that is sent to the origin of A2A_URL, and nowhere else, or none. Unset, an acpbridge with the same STATE_DIR gets the token that it made."`
	TokenCommand string          `envconfig:"A2A_TOKEN_COMMAND" secret:"true" desc:"Shell command that prints a token which expires, such as a JWT of your identity provider. mcpbridge runs it when it needs one, and sends that in place of A2A_TOKEN."`
	Agents       Agents          `envconfig:"A2A_AGENTS" secret:"true" desc:"Agents by alias: {\"claude\":\"http://127.0.0.1:41241/\",\"codex\":{\"url\":\"http://127.0.0.1:41251/\",\"token\":\"its-token\"}}. An entry may also have \"headers\" or a \"tokenCommand\". These agents replace the default agent unless A2A_URL is set too."`
	LocalAgents  agentnames.List `envconfig:"ACP_AGENTS" desc:"Agents of the local acpbridge. Without A2A_URL and A2A_AGENTS, each is an alias."`
	LocalDefault string          `envconfig:"ACP_AGENT" default:"claude" oneof:"claude,codex,gemini,opencode,custom" desc:"The one of those whose alias is also default. If ACP_AGENTS is set without claude, the default is its first."`

	StartCommand string `envconfig:"MCP_START_COMMAND" desc:"Shell command that mcpbridge runs when its agent on this machine is not there. acpbridge setup writes it. The agent gets MCP_DISCOVERY_TIMEOUT_MS to open its port."`

	DiscoveryTimeout config.Duration `envconfig:"MCP_DISCOVERY_TIMEOUT_MS" default:"20s" desc:"Time that an agent gets to serve its card."`
	RequestTimeout   config.Duration `envconfig:"MCP_REQUEST_TIMEOUT_MS" default:"30s" desc:"Time that an agent gets to answer a request, or to start its stream."`
	Heartbeat        config.Duration `envconfig:"MCP_HEARTBEAT_MS" default:"20s" desc:"Longest gap between progress notifications while a call waits."`
	UpstreamSilence  config.Duration `envconfig:"MCP_UPSTREAM_SILENCE_MS" default:"10m" desc:"Time without an event from the agent after which a call lets go of its task."`
	MaxWait          config.Duration `envconfig:"MCP_MAX_WAIT_MS" desc:"Longest that a tool call waits before it returns the outcome running. Unset means no limit."`
	MaxResultBytes   config.Size     `envconfig:"MCP_MAX_RESULT_BYTES" default:"40000" desc:"Size beyond which a result is paged. At least 1000."`

	QuestionTimeout config.DurationOrZero `envconfig:"MCP_QUESTION_TIMEOUT_MS" default:"5m" desc:"Time that the user gets to answer the question of an agent in a form of the MCP client. The model then gets the question. 0 shows no forms."`
}

// Check holds the rules that span settings.
func (c *Config) Check() error {
	faults := []error{c.Listen(string(c.Token)).Check()}
	if c.MaxResultBytes < minResultBytes {
		faults = append(faults, config.Faultf("MCP_MAX_RESULT_BYTES", "must be at least %d, or a page has no room beside its ids", minResultBytes))
	}
	if _, taken := c.Agents[upstream.DefaultAlias]; taken && c.Env.Get("A2A_URL") != "" {
		faults = append(faults, config.Faultf("A2A_AGENTS", "has the alias %q, which A2A_URL takes; rename it or unset A2A_URL", upstream.DefaultAlias))
	}
	return errors.Join(faults...)
}

// Listen describes the MCP listener, guarded by token.
func (c *Config) Listen(token string) listen.Config {
	return listen.Config{
		Host: string(c.Host), Port: int(c.Port), Token: token,
		CertFile: string(c.CertFile), KeyFile: string(c.KeyFile),
		AllowedHosts: c.AllowedHosts, NeedAllowedHosts: true,
		OpenPaths: []string{"/healthz", "/readyz"},
		Names: listen.Names{
			Host: "MCP_HOST", Port: "MCP_PORT", Token: "MCP_TOKEN", AllowedHosts: "MCP_ALLOWED_HOSTS",
			CertFile: "MCP_TLS_CERT_FILE", KeyFile: "MCP_TLS_KEY_FILE",
		},
	}
}

// Dir is the folder of what mcpbridge keeps: its token and its request ids.
func (c *Config) Dir() string { return filepath.Join(string(c.StateDir), "mcpbridge") }

// Targets returns the agents. A2A_AGENTS replaces the default agent, unless
// A2A_URL asks for it too. With neither, they are those of the local acpbridge.
func (c *Config) Targets() []upstream.Target {
	var targets []upstream.Target
	root := withCommand(upstream.Target{
		Alias: upstream.DefaultAlias, URL: c.AgentURL.Parsed(), Token: localtoken.Given(c.AgentToken), TokenSetting: "A2A_TOKEN",
		TokenFolder: c.tokenFolder(c.AgentToken),
	}, c.TokenCommand, "A2A_TOKEN_COMMAND")
	var chosen string
	if c.Env.Get("ACP_AGENT") != "" {
		chosen = c.LocalDefault
	}
	switch {
	case c.Env.Get("A2A_URL") != "":
		targets = append(targets, root)
	case len(c.Agents) > 0:
	case len(c.LocalAgents) == 0:
		root.Also = chosen
		targets = append(targets, root)
	default:
		for _, name := range c.LocalAgents.Served(chosen) {
			target := root
			target.Alias, target.URL = name, root.URL.JoinPath(name+"/")
			targets = append(targets, target)
		}
		targets[0].Also = upstream.DefaultAlias
	}
	for alias, agent := range c.Agents {
		targets = append(targets, withCommand(upstream.Target{
			Alias: alias, URL: agent.URL.Parsed(), Token: localtoken.Given(agent.Token), TokenSetting: `the "token" of ` + alias + " in A2A_AGENTS",
			Headers: agent.Headers, TokenFolder: c.tokenFolder(cmp.Or(agent.Token, agent.Headers["Authorization"])),
		}, agent.TokenCommand, `the "tokenCommand" of `+alias+" in A2A_AGENTS"))
	}
	return targets
}

// withCommand has a target take its token from a command, if there is one, and from nowhere else.
func withCommand(t upstream.Target, command, setting string) upstream.Target {
	if command != "" {
		t.TokenCommand, t.TokenSetting, t.Token, t.TokenFolder = upstream.NewTokenCommand(command, setting), setting, "", ""
	}
	return t
}

// tokenFolder is where to look for a token, unless the operator has chosen one, or none.
func (c *Config) tokenFolder(chosen config.Secret) localtoken.Folder {
	if chosen != "" {
		return ""
	}
	return localtoken.Folder(c.StateDir)
}
