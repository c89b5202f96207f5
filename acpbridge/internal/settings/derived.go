package settings

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/service"
)

// Dir is the folder of this agent's database, workspaces and operator socket.
func (c *Config) Dir() string { return filepath.Join(string(c.StateDir), "acpbridge", c.Agent) }

// Profile is the agent's profile, with the asking mode of a custom agent filled in.
func (c *Config) Profile() profile.Profile {
	p, _ := profile.Lookup(c.Agent)
	if c.Agent == profile.Custom && c.Mode != noMode {
		p.Mode = c.Mode
	}
	return p
}

// Exposed reports whether the bridge is served beyond loopback, itself or by a proxy.
func (c *Config) Exposed() bool {
	public := c.PublicURL.Parsed()
	return listen.Config{Host: string(c.Host)}.Wide() || (public != nil && !listen.Loopback(public.Hostname()))
}

// Secrets lists the bridge's own tokens.
func (c *Config) Secrets() []string {
	secrets := []string{string(c.Token), c.Env.Get("MCP_TOKEN")}
	for _, token := range c.Tokens {
		secrets = append(secrets, token)
	}
	return secrets
}

// Launch is the part of the settings that says how an adapter is started.
func (c *Config) Launch() launch.Config {
	own := []string{string(c.LogDir), c.Env.File(), string(c.KeyFile)}
	return launch.Config{
		Profile: c.Profile(), Command: c.Command, PassEnv: c.PassEnv, Environ: c.Env.Environ(),
		Confine: c.Confine, Write: c.ConfineWrite, Hide: c.ConfineHide,
		StateDir: string(c.StateDir), Own: slices.DeleteFunc(own, func(path string) bool { return path == "" }),
	}
}

// Spec is what a new conversation runs.
func (c *Config) Spec() domain.Spec {
	spec := domain.Spec{Agent: c.Agent, Model: c.Model, Source: domain.Source{Kind: domain.Scratch}}
	spec.Rights = domain.Rights{Execute: c.AllowExecute, Commands: c.AllowCommands, Ask: c.Approval == "ask"}
	if c.Cwd != "" {
		spec.Source.Kind = domain.Shared
	} else if c.Repo != "" {
		spec.Source.Kind = domain.Clone
	}
	return spec
}

// Launcher finds the adapter and its credential.
func (c *Config) Launcher(ctx context.Context) (l *launch.Launcher, credential launch.Credential, err error) {
	argv, err := launch.FindAdapter(ctx, c.Launch())
	if err == nil {
		l, err = launch.New(ctx, c.Launch(), argv)
	}
	if err == nil {
		credential, err = l.Credential(c.Model)
	}
	return l, credential, err
}

// Adapter is the part of the settings that says how an adapter is spoken to.
func (c *Config) Adapter() acpclient.Config {
	return acpclient.Config{
		Profile: c.Profile(), Model: c.Model, Version: service.Version(),
		StartupTimeout: c.StartupTimeout.Duration(), CancelGrace: c.CancelGrace.Duration(), ForceKillAfter: c.ForceKillAfter.Duration(),
	}
}

// Workspaces opens the folder in which conversations work, and returns the source of a new one.
func (c *Config) Workspaces(ctx context.Context) (*workspace.Manager, domain.Source, error) {
	source, err := workspace.Resolve(ctx, string(c.Cwd), string(c.Repo))
	if err != nil {
		return nil, source, err
	}
	m, err := workspace.New(workspace.Config{Dir: c.Dir(), Source: source, MaxFileBytes: int64(c.MaxFileBytes)})
	return m, source, err
}
