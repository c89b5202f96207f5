// Package run_test drives the script behind "make run" in a stand-in checkout.
package run_test

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, data, 0o700))
}

// newCheckout makes what the script needs of a checkout after "make build".
func newCheckout(t *testing.T, r *harness.Fixture) string {
	t.Helper()
	dir := filepath.Join(r.Dir, "my checkout")
	for _, name := range []string{"go.work", "acpbridge/go.mod", ".make/lib.sh", ".make/run.sh"} {
		write(t, filepath.Join(dir, name), read(t, filepath.Join(harness.Root(t), name)))
	}
	for _, name := range []string{"acpbridge", "mcpbridge"} {
		write(t, filepath.Join(dir, "bin", name), read(t, harness.Program(t, name)))
	}
	return dir
}

// script is the script running as a terminal's job, in a process group of its own.
type script struct {
	t      *testing.T
	cmd    *exec.Cmd
	output string // a file
	done   chan struct{}
}

func start(t *testing.T, r *harness.Fixture, checkout string, env harness.Env) *script {
	t.Helper()
	output, err := os.CreateTemp(r.Dir, "output")
	must(t, err)
	defer output.Close()
	s := &script{t, exec.Command(harness.Need(t, "bash"), ".make/run.sh"), output.Name(), make(chan struct{})}
	s.cmd.Env = r.Env().With(harness.Env{"ENV_FILE": "", "PORT": "0", "MCP_PORT": "0", "TMPDIR": r.Dir}, env).List()
	s.cmd.Dir, s.cmd.Stdout, s.cmd.Stderr = checkout, output, output
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, s.cmd.Start())
	go func() {
		defer close(s.done)
		_ = s.cmd.Wait() // ProcessState has the outcome
	}()
	t.Cleanup(func() {
		_ = s.cmd.Process.Signal(syscall.SIGTERM)
		if s.wait(); t.Failed() {
			t.Logf("output:\n%s", read(t, s.output))
		}
	})
	return s
}

// await gives the last group of the first match in the output.
func (s *script) await(pattern string) string {
	s.t.Helper()
	var match [][]byte
	harness.Eventually(s.t, "output that matches "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindSubmatch(read(s.t, s.output))
		return match != nil
	})
	return string(match[len(match)-1])
}

func (s *script) wait() int {
	s.t.Helper()
	harness.Eventually(s.t, "the script to end", func() bool {
		select {
		case <-s.done:
			return true
		default:
			return false
		}
	})
	return s.cmd.ProcessState.ExitCode()
}

func (s *script) pressCtrlC() { must(s.t, syscall.Kill(-s.cmd.Process.Pid, syscall.SIGINT)) }

func TestRunMakesATokenAndStopsGentlyAtCtrlC(t *testing.T) {
	r := harness.New(t)
	checkout, agent := newCheckout(t, r), r.FakeAgent(acpagent.Script{})
	s := start(t, r, checkout, agent.Env().With(harness.Env{"ACP_CANCEL_GRACE_MS": "500", "SHUTDOWN_TIMEOUT_MS": "1m"}))
	s.await(`Ctrl-C stops them`)

	// What it printed is all that a client needs.
	client := harness.DialMCP(t, s.await(`claude mcp add.*"url":"([^"]+)"`), s.await(`Bearer ([^"]+)"`))
	if result := client.Call("a2a_ask", harness.Args{"text": "Hello there."}); result.State != string(a2a.TaskStateCompleted) {
		t.Errorf("the chain answered:\n%s", result.Text)
	}

	tokenFile := s.await(`callers need the token in (\S+)`)
	created := read(t, tokenFile)
	token := strings.TrimSpace(string(created))
	url := s.await(`acpbridge listening on (\S+)`)
	if _, err := harness.DialA2A(t, url, "").SendMessage(harness.Context(t), harness.Message("No token.")); err == nil {
		t.Error("a call with no token was served")
	}

	// An agent that is slow to stop shows whether the bridge got a second signal.
	turn := harness.DialA2A(t, url, token).Begin(acpagent.Prompt(acpagent.IgnoreCancel(), acpagent.Say("busy"), acpagent.Stall()))
	turn.UntilAnswer("busy")
	s.pressCtrlC()
	turn.WantKept()
	s.await(`mcpbridge stopping`)
	if code := s.wait(); code != 0 || bytes.Contains(read(t, s.output), []byte("second signal")) {
		t.Errorf("exit code %d, or a bridge got a second signal", code)
	}
	harness.AwaitGone(t, agent.Record().PIDs()...)

	start(t, r, checkout, agent.Env()).await(`Ctrl-C stops them`)
	if !bytes.Equal(read(t, tokenFile), created) {
		t.Error("a second run changed the token")
	}
}

// Left alone, the bridge would wait an hour for this agent.
func TestRunStopsAtOnceAtASecondCtrlC(t *testing.T) {
	r := harness.New(t)
	agent := r.FakeAgent(acpagent.Script{})
	s := start(t, r, newCheckout(t, r), agent.Env().With(harness.Env{"A2A_TOKEN": "sesame", "ACP_CANCEL_GRACE_MS": "1h", "SHUTDOWN_TIMEOUT_MS": "2h"}))
	s.await(`Ctrl-C stops them`)
	client := harness.DialA2A(t, s.await(`acpbridge listening on (\S+)`), "sesame")
	client.Begin(acpagent.Prompt(acpagent.IgnoreCancel(), acpagent.Say("busy"), acpagent.Stall())).UntilAnswer("busy")

	s.pressCtrlC()
	s.await(`acpbridge stopping`)
	s.pressCtrlC()
	if code := s.wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	harness.AwaitGone(t, agent.Record().PIDs()...)
}

func TestRunStopsOneBridgeWhenTheOtherFails(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	r := harness.New(t)
	port := harness.Env{"MCP_PORT": strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)}
	s := start(t, r, newCheckout(t, r), r.FakeAgent(acpagent.Script{}).Env().With(port))

	s.await(`set MCP_PORT`)
	s.await(`acpbridge stopping`)
	if code := s.wait(); code != 1 || bytes.Contains(read(t, s.output), []byte("are running")) {
		t.Errorf("exit code %d, or it claimed success", code)
	}
}

// The sed here has the script sent SIGTERM just as it reads acpbridge's port.
func TestRunStoppedBetweenTheBridgesEnds(t *testing.T) {
	r := harness.New(t)
	tools, signalled := filepath.Join(r.Dir, "tools"), filepath.Join(r.Dir, "signalled")
	write(t, filepath.Join(tools, "sed"), []byte(`#!/bin/sh
port=$("$REAL_SED" "$@")
[ -n "$port" ] || exit 0
echo "the port is read" >&2
while [ ! -e "$SIGNALLED" ] && [ -e "$0" ]; do sleep 0.1; done
echo "$port"
`))
	s := start(t, r, newCheckout(t, r), r.FakeAgent(acpagent.Script{}).Env().With(harness.Env{
		"PATH": tools + ":" + os.Getenv("PATH"), "REAL_SED": harness.Need(t, "sed"), "SIGNALLED": signalled,
	}))
	s.await(`the port is read`)
	must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	write(t, signalled, nil)
	if code := s.wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

// The npm here puts the scripted agent where the real one would put Codex's adapter.
func TestRunInstallsTheMissingAdapterOnce(t *testing.T) {
	r := harness.New(t)
	checkout, agent := newCheckout(t, r), r.FakeAgent(acpagent.Script{Modes: []string{"agent", "read-only"}})
	tools := filepath.Join(r.Dir, "tools")
	write(t, filepath.Join(tools, "adapter"), []byte("#!/bin/sh\nexec "+agent.Command()+"\n"))
	write(t, filepath.Join(tools, "npm"), []byte(`#!/bin/sh
for spec; do :; done
echo "npm fetches $spec"
cd "$3" && mkdir -p node_modules/.bin "node_modules/${spec%@*}"
echo "{\"version\": \"${spec##*@}\"}" >"node_modules/${spec%@*}/package.json"
cp "$(dirname "$0")/adapter" node_modules/.bin/codex-acp
`))
	// Ahead of any real adapter that this machine has on PATH.
	write(t, filepath.Join(tools, "codex-acp"), []byte("#!/bin/sh\nexit 1\n"))
	env := harness.Env{"ACP_AGENT": "codex", "ACP_CONFINE": "off", "PATH": tools + ":" + os.Getenv("PATH")}

	for _, fetches := range []bool{true, false} {
		starts := len(agent.Record().Starts())
		s := start(t, r, checkout, env)
		s.await(`Ctrl-C stops them`)
		agent.Await(func(record acpagent.Record) bool { return len(record.Starts()) > starts })
		if got := regexp.MustCompile(`npm fetches @agentclientprotocol/codex-acp@\d`).Match(read(t, s.output)); got != fetches {
			t.Errorf("fetched the pinned adapter: %t, want %t", got, fetches)
		}
		s.pressCtrlC()
		s.wait()
	}
}
