// Package harness lets a test start the built programs and speak to them. It is
// package rig with deadlines, clean-up, and errors turned into test failures.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestEcho(t *testing.T) {
//		bridge, _ := harness.New(t).ACPBridge(acpagent.Script{})
//		turn := bridge.A2A().Send("hello").Want(a2a.TaskStateCompleted)
//		…
//	}
//
// Its methods end the test on failure, so they belong on the test's goroutine.
// From other goroutines, use the embedded values, whose methods return errors.
//
// The go command does not see that a test depends on the programs that it
// builds, so pass -count=1 after changing one.
package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/rig"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// Patience bounds each wait. It is long because it only has to tell a hang from
// an overloaded machine.
const Patience = 90 * time.Second

// Env is a set of environment variables. An empty value removes the variable.
type Env = rig.Env

// programs is shared by the tests of a package, so that each is built once.
var programs *rig.Programs

// Main runs a package's tests and then removes the programs that they built.
// Every package that uses the harness calls it from TestMain.
func Main(m *testing.M) {
	programs = &rig.Programs{}
	m.Run()
	if err := programs.Close(); err != nil {
		fmt.Fprintln(os.Stderr, "remove the built programs:", err)
	}
}

// Program gives the path of a service, of a fake ("fake-model"), or of a
// command in the checkout ("e2e/cmd/smoke"), building it if need be.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := built(t).Path(context.Background(), name)
	check(t, err)
	return path
}

func built(t testing.TB) *rig.Programs {
	t.Helper()
	if programs == nil {
		t.Fatal("this package needs: func TestMain(m *testing.M) { harness.Main(m) }")
	}
	return programs
}

// Root gives the path of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	root, err := rig.Root()
	check(t, err)
	return root
}

// Need gives the path of a tool. Without the tool the test is skipped, or fails in CI.
func Need(t testing.TB, tool string) string {
	t.Helper()
	path, err := exec.LookPath(tool)
	if err != nil {
		Lacking(t, tool+" is not on PATH")
	}
	return path
}

// Lacking skips a test that this machine cannot run, or fails it in CI.
func Lacking(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s, and CI may not skip a test", why)
	}
	t.Skip(why)
}

// Context gives a context that ends after [Patience], or with the test.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits for a condition that sends no event.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if err := rig.Poll(Context(t), holds); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

// Alive reports whether a process runs. A zombie does not.
func Alive(pid int) bool { return rig.Alive(pid) }

// AwaitGone waits until none of the processes is alive.
func AwaitGone(t testing.TB, pids ...int) {
	t.Helper()
	check(t, rig.AwaitGone(Context(t), pids...))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Rig is a temporary HOME and STATE_DIR, and the programs that share them.
type Rig struct {
	*rig.Rig
	t testing.TB
}

// New makes a rig. When the test ends, each program that still runs gets
// SIGTERM and must exit with 0, and none may have shown a panic or a data race.
// A test that failed gets their narration.
func New(t testing.TB) *Rig {
	t.Helper()
	r, err := rig.New(built(t))
	check(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		if err := r.Stop(ctx); err != nil {
			t.Error(err)
		}
		for _, p := range r.Processes() {
			if p.Crashed() {
				t.Errorf("%s panicked or raced", p.Name)
			}
		}
		for _, p := range r.Processes() {
			if t.Failed() {
				t.Logf("%s (process %d) narrated:\n%s", p.Name, p.PID(), p.Stderr())
			}
		}
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return &Rig{r, t}
}

// contextFor builds a program first, because a cold build can outlast any patience.
func (r *Rig) contextFor(name string) context.Context {
	r.t.Helper()
	Program(r.t, name)
	return Context(r.t)
}

func (r *Rig) service(p *rig.Process, err error) *Service {
	r.t.Helper()
	check(r.t, err)
	return &Service{p, r.t}
}

// Start starts a server on a free port and waits until it listens.
func (r *Rig) Start(name string, env Env, args ...string) *Service {
	r.t.Helper()
	return r.service(r.Rig.Start(r.contextFor(name), name, env, args...))
}

// Launch starts a program with exactly these settings, and waits for nothing.
func (r *Rig) Launch(name string, env Env, args ...string) *Service {
	r.t.Helper()
	return r.service(r.Rig.Launch(r.contextFor(name), name, env, args...))
}

// Command prepares a program in the rig's environment, for a test that needs its pipes.
func (r *Rig) Command(name string, env Env, args ...string) *exec.Cmd {
	r.t.Helper()
	cmd, err := r.Rig.Command(r.contextFor(name), name, env, args...)
	check(r.t, err)
	return cmd
}

// Outcome is how a command ended.
type Outcome struct {
	Code           int
	Stdout, Stderr string
}

// Run runs a program to its end.
func (r *Rig) Run(name string, env Env, args ...string) Outcome {
	r.t.Helper()
	s := r.Launch(name, env, args...)
	return Outcome{Code: s.Wait(), Stdout: s.Stdout(), Stderr: s.Stderr()}
}

// Revisor starts revisor with no delay between its steps.
func (r *Rig) Revisor(env ...Env) *Service {
	r.t.Helper()
	return r.service(r.Rig.Revisor(r.contextFor("revisor"), env...))
}

// FakeAgent prepares the scripted ACP agent, for a test that starts the bridge itself.
func (r *Rig) FakeAgent(script acpagent.Script) *Agent {
	r.t.Helper()
	agent, err := r.Rig.FakeAgent(r.contextFor("fake-acp-agent"), script)
	check(r.t, err)
	return &Agent{agent, r.t}
}

// ACPBridge starts acpbridge on the scripted agent, unconfined and with no warm
// spare unless env says otherwise. It returns once the bridge listens.
func (r *Rig) ACPBridge(script acpagent.Script, env ...Env) (*Service, *Agent) {
	r.t.Helper()
	agent := r.FakeAgent(script)
	return r.service(r.Rig.ACPBridge(r.contextFor("acpbridge"), agent.Agent, env...)), agent
}

// MCPBridge starts mcpbridge in front of an A2A agent.
func (r *Rig) MCPBridge(agentURL string, env ...Env) *Service {
	r.t.Helper()
	return r.service(r.Rig.MCPBridge(r.contextFor("mcpbridge"), agentURL, env...))
}

// Wiretap starts wiretap in front of an A2A agent.
func (r *Rig) Wiretap(targetURL string, env ...Env) *Service {
	r.t.Helper()
	return r.service(r.Rig.Wiretap(r.contextFor("wiretap"), targetURL, env...))
}
