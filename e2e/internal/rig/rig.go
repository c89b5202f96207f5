package rig

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ambassy/ambassy/fakes/acpagent"
)

// MCPToken is the bearer token of every mcpbridge that is given no other.
const MCPToken = "rig-mcp-token-0123456789abcdef"

// Env is a set of environment variables. An empty value removes the variable.
type Env map[string]string

// With gives a copy with other variables laid over it.
func (e Env) With(others ...Env) Env {
	merged := Env{}
	for _, env := range append([]Env{e}, others...) {
		maps.Copy(merged, env)
	}
	return merged
}

// List gives the variables in the form that os/exec takes.
func (e Env) List() []string {
	list := []string{}
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if e[name] != "" {
			list = append(list, name+"="+e[name])
		}
	}
	return list
}

// Rig is a temporary home and state folder, and the processes that share them.
type Rig struct {
	// Dir holds Home and StateDir. Its name is short, because the path of a Unix
	// socket may have only about a hundred bytes.
	Dir, Home, StateDir string
	Programs            *Programs

	mu        sync.Mutex
	processes []*Process
}

// New makes the folders. The caller must close the rig.
func New(programs *Programs) (*Rig, error) {
	dir, err := tempDir("rig")
	if err != nil {
		return nil, err
	}
	r := &Rig{Dir: dir, Home: filepath.Join(dir, "home"), StateDir: filepath.Join(dir, "s"), Programs: programs}
	err = errors.Join(os.Mkdir(r.Home, 0o700), os.WriteFile(r.envFile(), nil, 0o600))
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// envFile is empty. Naming it keeps a program in the checkout's bin from reading the checkout's .env.
func (r *Rig) envFile() string { return filepath.Join(r.Dir, "env") }

// Env gives the environment that every program starts from. Of this process's
// own, only PATH is passed on.
func (r *Rig) Env() Env {
	return Env{
		"PATH": os.Getenv("PATH"), "HOME": r.Home, "STATE_DIR": r.StateDir, "ENV_FILE": r.envFile(),
		"GOCOVERDIR": os.Getenv("AMBASSY_COVERDIR"),
		// By default the race detector holds every exit for a second.
		"GORACE": "atexit_sleep_ms=0",
	}
}

// Processes gives every process that the rig has launched, oldest first.
func (r *Rig) Processes() []*Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.processes)
}

// Stop stops the processes that still run, newest first.
func (r *Rig) Stop(ctx context.Context) error {
	var errs []error
	for _, p := range slices.Backward(r.Processes()) {
		if p.Running() {
			errs = append(errs, p.Stop(ctx))
		}
	}
	return errors.Join(errs...)
}

// Close kills the processes that still run, and removes the folders.
func (r *Rig) Close() error {
	for _, p := range r.Processes() {
		p.Kill()
	}
	// A test may have made a folder read-only.
	_ = filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(r.Dir)
}

// Start starts a server on a free port and waits until it listens.
func (r *Rig) Start(ctx context.Context, name string, env Env, args ...string) (*Process, error) {
	p, err := r.Launch(ctx, name, Env{portSetting(name): "0"}.With(env), args...)
	if err != nil {
		return nil, err
	}
	return p, p.AwaitListening(ctx)
}

func portSetting(name string) string {
	switch name {
	case "mcpbridge":
		return "MCP_PORT"
	case "wiretap":
		return "TAP_PORT"
	}
	return "PORT"
}

// Revisor starts revisor with no delay between its steps.
func (r *Rig) Revisor(ctx context.Context, env ...Env) (*Process, error) {
	return r.Start(ctx, "revisor", Env{"REVISOR_STEP_DELAY_MS": "0"}.With(env...))
}

// FakeAgent prepares the scripted ACP agent in a new folder of the rig.
func (r *Rig) FakeAgent(ctx context.Context, script acpagent.Script) (*acpagent.Agent, error) {
	program, err := r.Programs.Path(ctx, "fake-acp-agent")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(r.Dir, "agent")
	if err != nil {
		return nil, err
	}
	return acpagent.Prepare(dir, script, program)
}

// AgentEnv gives the settings that put acpbridge on a scripted agent.
//
// Confinement is off, so the agent's process ids are real and results are the
// same on every machine; where it is turned on, the record stays writable. No
// spare is kept, so each start of the agent after the probe is a conversation's.
func AgentEnv(agent *acpagent.Agent) Env {
	return Env{
		"ACP_AGENT": "custom", "ACP_COMMAND": agent.Command(), "ACP_MODE": "default",
		"ACP_CONFINE": "off", "ACP_CONFINE_WRITE": agent.Dir, "ACP_WARM": "0",
	}
}

// ACPBridge starts acpbridge on a scripted agent, with the settings of [AgentEnv].
func (r *Rig) ACPBridge(ctx context.Context, agent *acpagent.Agent, env ...Env) (*Process, error) {
	return r.Start(ctx, "acpbridge", AgentEnv(agent).With(env...))
}

// MCPBridge starts mcpbridge in front of an A2A agent, with [MCPToken].
func (r *Rig) MCPBridge(ctx context.Context, agentURL string, env ...Env) (*Process, error) {
	return r.Start(ctx, "mcpbridge", Env{"A2A_URL": agentURL, "MCP_TOKEN": MCPToken}.With(env...))
}

// Wiretap starts wiretap in front of an A2A agent.
func (r *Rig) Wiretap(ctx context.Context, targetURL string, env ...Env) (*Process, error) {
	return r.Start(ctx, "wiretap", Env{"TARGET_URL": targetURL}.With(env...))
}
