package harness

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/ambassy/ambassy/fakes/acpagent"
)

// MCPToken is the bearer token of every mcpbridge that is given no other.
const MCPToken = "e2e-mcp-token-0123456789abcdef"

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

// Fixture is a temporary HOME and STATE_DIR, and the programs that share them.
type Fixture struct {
	// Dir holds Home and StateDir. Its name is short, because the path of a Unix
	// socket may have only about a hundred bytes.
	Dir, Home, StateDir string

	t        T
	mu       sync.Mutex
	services []*Service
}

// New makes a fixture. When the test ends, each program that still runs gets
// SIGTERM and must exit with 0, and none may have shown a panic or a data race.
// A test that failed gets their narration.
func New(t T) *Fixture {
	t.Helper()
	dir := tempDir(t, "e2e")
	f := &Fixture{Dir: dir, Home: filepath.Join(dir, "home"), StateDir: filepath.Join(dir, "s"), t: t}
	t.Cleanup(f.close)
	Check(t, os.Mkdir(f.Home, 0o700))
	Check(t, os.WriteFile(f.Env()["ENV_FILE"], nil, 0o600))
	return f
}

// Env gives the environment that every program starts from. Of this process's
// own, only PATH is passed on.
func (f *Fixture) Env() Env {
	return Env{
		"PATH": os.Getenv("PATH"), "HOME": f.Home, "STATE_DIR": f.StateDir, "GOCOVERDIR": os.Getenv("AMBASSY_COVERDIR"),
		// An empty file keeps a program in the checkout's bin from reading the checkout's .env.
		"ENV_FILE": filepath.Join(f.Dir, "env"),
		// By default the race detector holds every exit for a second.
		"GORACE": "atexit_sleep_ms=0",
	}
}

// Services gives every process that the fixture has launched, oldest first.
func (f *Fixture) Services() []*Service {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.services)
}

var crash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )`)

// Stop stops the programs that still run, newest first. It reports each of them that
// does not exit with 0, and any program that has shown a panic or a data race.
func (f *Fixture) Stop() {
	for _, s := range slices.Backward(f.Services()) {
		if s.Running() {
			if err := s.terminate(); err != nil {
				f.t.Errorf("%v", err)
			}
		}
		if crash.MatchString(s.Stderr()) {
			f.t.Errorf("%s narrated a panic or a data race", s.Name)
		}
	}
}

func (f *Fixture) close() {
	f.Stop()
	if test, ok := f.t.(testing.TB); ok && test.Failed() {
		for _, s := range f.Services() {
			test.Logf("%s (process %d) narrated:\n%s", s.Name, s.PID(), s.Stderr())
		}
	}
	// A test may have made a folder read-only.
	_ = filepath.WalkDir(f.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	Check(f.t, os.RemoveAll(f.Dir))
}

// Revisor starts revisor with no delay between its steps.
func (f *Fixture) Revisor(env ...Env) *Service {
	f.t.Helper()
	return f.Start("revisor", Env{"REVISOR_STEP_DELAY_MS": "0"}.With(env...))
}

// ACPBridge starts acpbridge on the scripted agent, with the settings of [Agent.Env].
func (f *Fixture) ACPBridge(script acpagent.Script, env ...Env) (*Service, *Agent) {
	f.t.Helper()
	agent := f.FakeAgent(script)
	return f.Start("acpbridge", agent.Env().With(env...)), agent
}

// MCPBridge starts mcpbridge in front of an A2A agent, with [MCPToken].
func (f *Fixture) MCPBridge(agentURL string, env ...Env) *Service {
	f.t.Helper()
	return f.Start("mcpbridge", Env{"A2A_URL": agentURL, "MCP_TOKEN": MCPToken}.With(env...))
}

// Wiretap starts wiretap in front of an A2A agent.
func (f *Fixture) Wiretap(targetURL string, env ...Env) *Service {
	f.t.Helper()
	return f.Start("wiretap", Env{"TARGET_URL": targetURL}.With(env...))
}
