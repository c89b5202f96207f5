package settings

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/limits"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/localtoken"
	"github.com/ambassy/ambassy/shared/tracing/export"
)

// Dir is the folder of this agent's database, workspaces and operator socket.
func (c *Config) Dir() string { return filepath.Join(string(c.StateDir), "acpbridge", c.Agent) }

// Cache holds the repositories that are fetched, for all agents.
func (c *Config) Cache() workspace.Cache {
	return workspace.Cache{Dir: filepath.Join(string(c.StateDir), "repositories"), Environ: c.Env.Environ()}
}

// MaxCheckoutBytes bounds the pack in a caller's checkout. It leaves room for base64, and for the rest of the message.
func (c *Config) MaxCheckoutBytes() int64 { return int64(c.MaxBodyBytes) / 2 }

// Profile is the agent's profile, with the asking mode of a custom agent filled in.
func (c *Config) Profile() profile.Profile {
	p, _ := profile.Lookup(c.Agent)
	if c.Agent == profile.Custom && !strings.EqualFold(c.Mode, noMode) {
		p.Mode = c.Mode
	}
	return p
}

// Exposed reports whether the bridge is served beyond loopback, itself or by a proxy.
func (c *Config) Exposed() bool {
	public := c.PublicURL.Parsed()
	return listen.Config{Host: string(c.Host)}.Wide() || (public != nil && !listen.Loopback(public.Hostname()))
}

// shared says how others than the operator can use the bridge, if they can.
func (c *Config) shared() string {
	switch {
	case len(c.Tokens) > 1, len(c.Tokens) == 1 && c.Token != "":
		return "has several callers (A2A_TOKENS)"
	case c.OIDCIssuer != "":
		return "has several callers (A2A_OIDC_ISSUER)"
	case c.Exposed():
		return "is served beyond loopback (HOST or PUBLIC_URL)"
	}
	return ""
}

// Secrets lists the bridge's own tokens.
func (c *Config) Secrets() []string {
	secrets := []string{localtoken.Given(c.Token), c.Env.Get("MCP_TOKEN"), string(c.NotifyURL)}
	for _, token := range c.Tokens {
		secrets = append(secrets, token)
	}
	return slices.Concat(secrets, export.Secrets(c.Env), c.replicaSecrets())
}

// Launch is the part of the settings that says how an adapter is started.
func (c *Config) Launch() launch.Config {
	own := []string{string(c.LogDir), c.Env.File(), string(c.KeyFile), string(c.MCPServers)}
	return launch.Config{
		Profile: c.Profile(), Command: c.Command, PassEnv: c.PassEnv, Environ: c.Env.Environ(), Cwd: string(c.Cwd),
		Confine: c.Confine, Read: c.ConfineRead, Write: c.ConfineWrite, Hide: c.ConfineHide, Network: c.Network, Shared: c.shared(),
		Limits:   limits.Config{MemoryBytes: int64(c.MaxMemoryBytes), Processes: int64(c.MaxProcesses), DiskBytes: int64(c.MaxDiskBytes)},
		StateDir: string(c.StateDir), Own: slices.DeleteFunc(own, func(path string) bool { return path == "" }),
	}
}

// Spec is what a new conversation runs. It checks that ACP_CWD or ACP_REPO can be worked in.
func (c *Config) Spec(ctx context.Context) (domain.Spec, error) {
	source, err := workspace.Resolve(ctx, string(c.Cwd), string(c.Repo))
	return domain.Spec{
		Agent: c.Agent, Model: c.Model, Source: source,
		Rights: domain.Rights{Execute: c.AllowExecute, Commands: c.AllowCommands, Ask: c.Approval == "ask"},
	}, err
}
