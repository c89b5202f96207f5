// Package settings is acpbridge's configuration schema.
package settings

import (
	"errors"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/agentnames"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/giturl"
)

// Config holds every setting of acpbridge.
type Config struct {
	config.Common
	a2aserver.Settings

	Agent   string          `envconfig:"ACP_AGENT" section:"the agent" default:"claude" oneof:"claude,codex,gemini,opencode,custom" desc:"The coding agent that is served at /. If ACP_AGENTS is set without claude, the default is its first."`
	Agents  agentnames.List `envconfig:"ACP_AGENTS" derived:"$ACP_AGENT" desc:"Coding agents to serve, such as claude,codex. Each is under a path of its name, and mcpbridge knows it by that name. Unset, it is ACP_AGENT alone."`
	Command Words           `envconfig:"ACP_COMMAND" desc:"Command that starts the adapter of a custom agent, which needs it. If none is served, it replaces the usual command of ACP_AGENT. Words are quoted as in a shell, but no shell runs."`
	Mode    string          `envconfig:"ACP_MODE" desc:"Mode in which a custom agent asks before it acts, or none if it has no modes and always asks."`
	Model   string          `envconfig:"ACP_MODEL" desc:"Model for ACP_AGENT to use. Unset, it is the agent's own choice."`
	PassEnv config.List     `envconfig:"ACP_PASS_ENV" desc:"Names of further variables that the adapter may see."`

	MCPServers config.Path `envconfig:"ACP_MCP_SERVERS" desc:"File in the format of .mcp.json that lists MCP servers for the agent."`

	Cwd          config.Path         `envconfig:"ACP_CWD" section:"where the agent works" desc:"An existing folder that all conversations share. Unset, each gets a new workspace."`
	Repo         config.Path         `envconfig:"ACP_REPO" desc:"Git repository of which each conversation gets its own clone. The work comes back as a patch. Not with ACP_CWD."`
	Repos        config.Repositories `envconfig:"ACP_REPOS" desc:"Folders and URL prefixes, such as https://github.com/acme, whose repositories a caller may name in the option repo. Every caller can then read them, uncommitted work included. A URL is fetched with your git credentials."`
	Confine      string              `envconfig:"ACP_CONFINE" default:"auto" oneof:"auto,require,off" desc:"Whether the agent runs in a sandbox. Unless this is off it does, and the bridge does not start where the sandbox does not work."`
	ConfineRead  config.Paths        `envconfig:"ACP_CONFINE_READ" desc:"Further paths that a confined agent may read."`
	ConfineWrite config.Paths        `envconfig:"ACP_CONFINE_WRITE" desc:"Further paths that a confined agent may write."`
	ConfineHide  config.Paths        `envconfig:"ACP_CONFINE_HIDE" desc:"Paths that a confined agent cannot see, even in its workspace, a tool chain or a cache."`
	Network      egress.Hosts        `envconfig:"ACP_NETWORK" desc:"Hosts that a confined agent may reach besides its model: a list of name, name:port, *.name, and packages for the usual package registries. With open it has this machine's whole network."`

	AllowExecute    domain.Execute  `envconfig:"ACP_ALLOW_EXECUTE" section:"what the agent may do" default:"auto" oneof:"auto,true,false" desc:"Whether the agent may run any command and fetch. With auto it may only in a workspace that the bridge made, and not if it is both unconfined and served beyond loopback."`
	AllowCommands   policy.Commands `envconfig:"ACP_ALLOW_COMMANDS" desc:"Commands that the agent may run whatever ACP_ALLOW_EXECUTE says, such as go test,git status."`
	Approval        string          `envconfig:"ACP_APPROVAL" default:"deny" oneof:"deny,ask" desc:"What happens to a request that policy does not allow: it is denied, or the operator is asked."`
	ApprovalTimeout config.Duration `envconfig:"ACP_APPROVAL_TIMEOUT_MS" default:"5m" desc:"Time that a request waits for the operator before it is denied."`

	ConsolePort config.OptionalPort `envconfig:"ACP_CONSOLE_PORT" section:"the console" default:"41244" desc:"Port of the console, or off. Unless you set it, the console takes a free port where this one is in use or PORT is 0."`
	ConsoleURL  Origin              `envconfig:"ACP_CONSOLE_URL" desc:"Address of the console behind a proxy, such as https://console.example.com, with no path. With neither this nor TLS_CERT_FILE, the console stays on loopback whatever HOST is."`
	NotifyURL   Webhook             `envconfig:"ACP_NOTIFY_URL" secret:"true" desc:"Webhook of ntfy, Slack or the like that gets a short message with a link when an approval or a question waits."`

	StartupTimeout config.Duration       `envconfig:"ACP_STARTUP_TIMEOUT_MS" section:"time limits" default:"1m" desc:"Time for an adapter to start and open its session."`
	SilenceTimeout config.Duration       `envconfig:"ACP_SILENCE_TIMEOUT_MS" default:"15m" desc:"Time without a sign of life after which a turn fails. An open tool call is such a sign."`
	TurnTimeout    config.Duration       `envconfig:"ACP_TURN_TIMEOUT_MS" default:"4h" desc:"Longest turn, not counting waits for the caller's reply."`
	LateText       config.DurationOrZero `envconfig:"ACP_LATE_TEXT_MS" default:"250ms" desc:"Longest quiet for which a custom agent's turn waits, for text that follows its response. With 0 the response ends the turn."`
	CancelGrace    config.Duration       `envconfig:"ACP_CANCEL_GRACE_MS" default:"5s" desc:"Time for the agent to answer a cancel before its adapter is stopped."`
	ForceKillAfter config.Duration       `envconfig:"ACP_FORCE_KILL_AFTER_MS" default:"5s" desc:"Time from SIGTERM to SIGKILL, for adapters and their commands."`
	IdleTimeout    config.Duration       `envconfig:"ACP_IDLE_TIMEOUT_MS" default:"5m" desc:"Time after which an idle conversation's adapter is stopped. The conversation is kept, and its next message restores the session."`
	ParkedTimeout  config.Duration       `envconfig:"ACP_PARKED_TIMEOUT_MS" default:"24h" desc:"Time that a task which needs input waits for the caller's reply before it is cancelled."`
	Retention      config.Duration       `envconfig:"ACP_RETENTION_MS" default:"720h" desc:"Time for which finished tasks and unused conversations are kept."`

	Warm            config.CountOrZero `envconfig:"ACP_WARM" section:"size limits" default:"1" desc:"Spares: adapters started ahead for new conversations, for each agent. With 0 there is no standby either."`
	MaxAdapters     config.Count       `envconfig:"ACP_MAX_ADAPTERS" default:"8" desc:"Most adapters that run at once, for all agents together and spares included."`
	MaxQueued       config.Count       `envconfig:"ACP_MAX_QUEUED" default:"32" desc:"Most tasks that wait behind the running one in a conversation."`
	MaxParked       config.Count       `envconfig:"ACP_MAX_PARKED" default:"256" desc:"Most tasks that wait for input, in all of an agent's conversations together."`
	MaxOutputBytes  config.Size        `envconfig:"ACP_MAX_OUTPUT_BYTES" default:"16MiB" desc:"Most output of one turn: answer, thoughts and progress together."`
	MaxFileBytes    config.Size        `envconfig:"ACP_MAX_FILE_BYTES" default:"8MiB" desc:"Largest file that the bridge reads, writes or passes on."`
	MaxMemoryBytes  config.Size        `envconfig:"ACP_MAX_MEMORY_BYTES" desc:"Most memory for one confined conversation. Unset, it is three quarters of the machine's, up to 16GiB."`
	MaxProcesses    config.Count       `envconfig:"ACP_MAX_PROCESSES" default:"4096" desc:"Most processes in one confined conversation. Each thread counts as one."`
	MaxDiskBytes    config.Size        `envconfig:"ACP_MAX_DISK_BYTES" default:"32GiB" desc:"Most disk for one confined conversation's workspace, caches and temporary files. In ACP_CWD only growth counts."`
	MaxStorageBytes config.Size        `envconfig:"ACP_MAX_STORAGE_BYTES" desc:"Most disk for the tasks and conversations of all agents together. Past it, the oldest finished work is removed. Unset, it is 20GiB, and spares the work of the last 24 hours and of versions that had no such limit."`

	MaxCost      Dollars `envconfig:"ACP_MAX_COST_USD" section:"spend" desc:"Cost in US dollars at which a task is stopped, with its work kept. Unset, there is no cap."`
	MaxDailyCost Dollars `envconfig:"ACP_MAX_DAILY_COST_USD" desc:"Cost in US dollars that one caller may run up in a day, in UTC, with all agents together. Unset, there is no cap."`

	DatabaseURL DatabaseURL     `envconfig:"ACP_DATABASE_URL" section:"replicas" secret:"true" desc:"PostgreSQL database, such as postgres://user:password@host/ambassy. All bridges that name it act as one. Unset, the bridge keeps its tasks in SQLite, under STATE_DIR."`
	BlobURL     config.Secret   `envconfig:"ACP_BLOB_URL" secret:"true" desc:"Where replicas save the conversations' files: a folder that all of them share, or s3://bucket/prefix. ACP_DATABASE_URL needs it."`
	Lease       config.Duration `envconfig:"ACP_LEASE_MS" default:"15s" desc:"Time after which a replica that gives no sign loses its conversations. An outage of the database that is shorter stops no agent."`
}

// noMode is the ACP_MODE of an agent that has no modes.
const noMode = "none"

// Check implements config.Checker.
func (c *Config) Check() error {
	var faults []error
	fault := func(setting, format string, args ...any) {
		faults = append(faults, config.Faultf(setting, format, args...))
	}

	if c.chooseAgents(); slices.Contains(c.Agents, profile.Custom) {
		if len(c.Command) == 0 {
			fault("ACP_COMMAND", "is needed for the agent custom: it starts the agent")
		}
		if c.Mode == "" {
			fault("ACP_MODE", "is needed for the agent custom: name the mode in which the agent asks before it acts, or none if it always asks")
		}
	} else if p, known := profile.Lookup(c.Agent); known && c.Mode != "" && c.Mode != p.Mode {
		fault("ACP_MODE", "is for ACP_AGENT=custom, and %s always runs in the mode in which it asks; unset it", p.Title)
	}
	for _, place := range []struct{ setting, path string }{{"ACP_CWD", string(c.Cwd)}, {"ACP_REPO", string(c.Repo)}} {
		if place.path == "" {
			continue
		}
		if info, err := os.Stat(place.path); err != nil || !info.IsDir() {
			fault(place.setting, "must name a folder that exists, and %s is none", place.path)
		}
	}
	for _, folder := range c.Repos {
		if info, err := os.Stat(folder); !giturl.Is(folder) && (err != nil || !info.IsDir()) {
			fault("ACP_REPOS", "must name folders that exist or URLs, separated by commas, and %s is none", folder)
		}
	}
	if c.Cwd != "" && c.Repo != "" {
		fault("ACP_REPO", "cannot go with ACP_CWD: one gives each conversation a clone, the other shares one folder; unset one of them")
	}
	if int(c.Warm) > int(c.MaxAdapters) {
		fault("ACP_WARM", "must not be more than ACP_MAX_ADAPTERS (%d)", c.MaxAdapters)
	}
	return errors.Join(append(faults, c.checkConsole(), c.checkReplica())...)
}

// Words is a command line, split by the shell's rules for quotes, ~ and variables.
type Words []string

// Decode implements envconfig.Decoder.
func (w *Words) Decode(text string) (err error) {
	if *w, err = shell.Fields(text, nil); err != nil || len(*w) == 0 {
		*w = nil
		return errors.New("must be one command and its arguments, with every quote closed; pipes, redirections and $(…) need a script of your own")
	}
	return nil
}

func (w Words) String() string {
	quoted := make([]string, len(w))
	for i, word := range w {
		var err error
		if quoted[i], err = syntax.Quote(word, syntax.LangBash); err != nil {
			quoted[i] = word
		}
	}
	return strings.Join(quoted, " ")
}
