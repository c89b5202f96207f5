package keeper

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

var bubblewrap = []string{"bwrap", "--unshare-user", "--unshare-pid", "--as-pid-1", "--unshare-net", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"}

func sandbox(t *testing.T, cfg SandboxConfig) *Sandbox {
	t.Helper()
	if cfg.Wrapper == nil {
		cfg.Wrapper = bubblewrap
		if err := exec.CommandContext(t.Context(), "bwrap", append(bubblewrap[1:], "true")...).Run(); err != nil && (os.Getenv("CI") == "" || runtime.GOOS != "linux") {
			t.Skip("this needs bubblewrap: ", err)
		}
	}
	s, err := StartSandbox(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

func (s *Sandbox) shell(t *testing.T, script string, env ...string) *Process {
	t.Helper()
	p, err := Start(t.Context(), Command{Sandbox: s, Argv: []string{"bash", "-c", script}, Env: append(env, "PATH="+os.Getenv("PATH"))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Kill(); p.Close() })
	return p
}

func (s *Sandbox) output(t *testing.T, script string, env ...string) string {
	t.Helper()
	out, _ := io.ReadAll(s.shell(t, script, env...).Stdout)
	return strings.TrimSpace(string(out))
}

func firstLine(t *testing.T, p *Process) string {
	t.Helper()
	line, err := bufio.NewReader(p.Stdout).ReadString('\n')
	if err != nil {
		t.Fatal(line, err)
	}
	return strings.TrimSpace(line)
}

func (s *Sandbox) has(t *testing.T, pid string) bool {
	t.Helper()
	return s.output(t, "kill -0 "+pid+" 2>/dev/null && echo yes") == "yes"
}

// Whatever a command does to its keeper, its own tree ends and the others stay.
func TestOneTreeInASandboxEndsAlone(t *testing.T) {
	s := sandbox(t, SandboxConfig{})
	other := firstLine(t, s.shell(t, "setsid sleep 600 & echo $!"))
	for _, act := range []string{":", "kill -KILL $PPID", "kill -STOP $PPID"} {
		p := s.shell(t, "setsid sleep 600 & echo $!; "+act)
		orphan := firstLine(t, p)
		p.Exit()
		if act == ":" && !s.has(t, orphan) {
			t.Error("the next command does not find what this one left running")
		}
		p.Kill()
		if s.has(t, orphan) || !s.has(t, other) {
			t.Errorf("after %q its orphan is there: %v, the other's: %v", act, s.has(t, orphan), s.has(t, other))
		}
	}
}

// A command that held the orders' pipe open would outlive Kill. One that wrote to the
// reports' could make up its own exit.
func TestACommandGetsNothingOfItsKeeperOrTheFirstProcess(t *testing.T) {
	file, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	s := sandbox(t, SandboxConfig{Files: []*os.File{file, file, file, file, file, file}})
	s.shell(t, "exec sleep 600") // whose descriptors must not reach the next
	got := s.output(t, `for fd in {3..40}; do [ -e /proc/$$/fd/$fd ] && echo holds $fd; done
		for name in 1 $PPID $$; do for file in fd/0 mem; do (: </proc/$name/$file) 2>/dev/null && echo opens $file; done; done
		kill -TERM 1; kill -STOP 1; kill -KILL 1`)
	if want := "opens fd/0\nopens mem"; got != want { // its own
		t.Errorf("got %q, want %q", got, want)
	}
	if s.output(t, "echo alive") != "alive" {
		t.Error("the first process has ended")
	}
}

func TestTheListenerAcceptsFromInsideOnly(t *testing.T) {
	outside, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer outside.Close()
	s := sandbox(t, SandboxConfig{Listen: outside.Addr().String()}) // which is taken, but not there
	defer s.Listener.Close()
	if out := s.output(t, "echo hello >/dev/tcp/"+strings.Replace(outside.Addr().String(), ":", "/", 1)); out != "" {
		t.Fatal(out)
	}
	conn, err := s.Listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got, _ := io.ReadAll(conn); string(got) != "hello\n" {
		t.Errorf("got %q", got)
	}
}

func TestAllEndsWithTheSandbox(t *testing.T) {
	for name, end := range map[string]func(*Sandbox){"Stop": (*Sandbox).Stop, "Kill": (*Sandbox).Kill} {
		s := sandbox(t, SandboxConfig{})
		p := s.shell(t, "trap '' TERM; setsid sleep 600 & echo ready; wait")
		firstLine(t, p)
		pids := (&processTree{root: s.PID()}).list()
		end(s)
		for _, pid := range pids {
			if alive(pid) {
				t.Errorf("%s left process %d", name, pid)
			}
		}
		if len(pids) != 4 || p.Exit().Signal != "SIGKILL" {
			t.Errorf("%s: %d processes ended with %v", name, len(pids), p.Exit())
		}
		if _, err := Start(t.Context(), Command{Sandbox: s, Argv: []string{"/bin/true"}}); err == nil || !strings.Contains(err.Error(), "the sandbox has ended") {
			t.Errorf("%s: a later start gave %v", name, err)
		}
	}
}

func TestStartSandboxQuotesTheWrapper(t *testing.T) {
	_, err := StartSandbox(t.Context(), SandboxConfig{Wrapper: []string{"/bin/sh", "-c", "echo wrapper >&2; echo says no >&2; exit 1"}})
	if err == nil || !strings.Contains(err.Error(), "wrapper says no") {
		t.Errorf("got %v", err)
	}
}

// An agent chooses a terminal's variables, and the wrapper runs outside the sandbox.
func TestEnvironmentDoesNotReachTheWrapper(t *testing.T) {
	t.Setenv("CHOSEN", "the bridge's")
	s := sandbox(t, SandboxConfig{Wrapper: []string{"/bin/sh", "-c", `test -z "$CHOSEN" && exec "$@"`, "wrapper"}})
	if got := s.output(t, `echo "[$CHOSEN]"`, "CHOSEN=yes") + s.output(t, `echo "[$CHOSEN]"`); got != "[yes][]" {
		t.Errorf("got %q", got)
	}
}
