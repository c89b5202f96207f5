package mcp

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/creack/pty"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/a2aagent"
)

// terminal is a command on a pseudo-terminal.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	tty    *os.File
	screen string
}

func onTerminal(t *testing.T, agent *fake.Agent, args ...string) *terminal {
	return startOnTerminal(t, harness.Env{"A2A_URL": agent.URL}, args...)
}

func startOnTerminal(t *testing.T, env harness.Env, args ...string) *terminal {
	cmd := harness.New(t).Command("mcpbridge", env, args...)
	tty, err := pty.Start(cmd)
	if err != nil {
		harness.Lacking(t, "no pseudo-terminal: "+err.Error())
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		tty.Close()
	})
	return &terminal{t: t, cmd: cmd, tty: tty}
}

func (s *terminal) read() bool {
	buffer := make([]byte, 4096)
	n, err := s.tty.Read(buffer)
	s.screen += string(buffer[:n])
	return err == nil
}

// answer types keys once the screen shows a phrase.
func (s *terminal) answer(phrase, keys string) {
	s.t.Helper()
	for !strings.Contains(s.screen, phrase) {
		if !s.read() {
			s.t.Fatalf("no %q on the screen:\n%s", phrase, s.screen)
		}
	}
	if _, err := s.tty.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
}

func (s *terminal) exits(code int, phrases ...string) {
	s.t.Helper()
	for s.read() {
	}
	if _ = s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != code {
		s.t.Errorf("%v, want %d:\n%s", s.cmd.ProcessState, code, s.screen)
	}
	mentions(s.t, s.screen, phrases...)
}

const ctrlC, ctrlD = "\x03", "\x04"

func asking(t *testing.T) *fake.Agent {
	return fake.New(t, fake.Script{OnSend: [][]fake.Step{
		{fake.Task(), fake.Artifact("a", "Painting."), fake.Status(a2a.TaskStateInputRequired, "Which colour?")},
		{fake.Append("a", "Done\x1b]0;title\a"), fake.Completed()},
	}})
}

func TestQuestionIsAnsweredInPlace(t *testing.T) {
	agent := asking(t)
	s := onTerminal(t, agent, "ask", "paint it")
	s.answer("reply (", "blue\n")
	s.exits(0, "Which colour?", `Done\x1b]0;title`, "completed")
	if reply := agent.Requests(fake.Send)[1]; reply.Text() != "blue" || reply.TaskID != "task-1" || strings.Count(s.screen, "Painting.") != 1 {
		t.Errorf("the reply is %s, and the screen\n%s", reply.Body, s.screen)
	}
}

func TestLeavingSeveralAgents(t *testing.T) {
	for keys, want := range map[string]a2a.TaskState{ctrlC: a2a.TaskStateCanceled, "": a2a.TaskStateSubmitted} {
		one, two := held(t), held(t)
		s := startOnTerminal(t, harness.Env{"A2A_AGENTS": `{"one":"` + one.URL + `","two":"` + two.URL + `"}`}, "ask", "--agent", "one,two", "x")
		s.answer("one: task", "")
		if s.answer("two: task", keys); keys == ctrlC {
			s.exits(1, "one    canceled", "two    canceled")
		} else {
			_ = s.cmd.Process.Signal(syscall.SIGTERM)
			s.exits(5, "to follow it: mcpbridge task --agent two task-1")
		}
		if first, second := one.Task("task-1").Status.State, two.Task("task-1").Status.State; first != want || second != want {
			t.Errorf("the tasks are %s and %s:\n%s", first, second, s.screen)
		}
	}
}

func TestLeavingATerminal(t *testing.T) {
	for name, c := range map[string]struct {
		agent        func(*testing.T) *fake.Agent
		phrase, keys string
		signal       os.Signal
		code         int
		want         a2a.TaskState
	}{
		// The answer is on the screen while the task runs, so it streams.
		"Ctrl-C cancels a running task": {agent: held, phrase: "so far", keys: ctrlC, code: 1, want: a2a.TaskStateCanceled},
		"Ctrl-C cancels at a question":  {agent: asking, phrase: "reply (", keys: ctrlC, code: 1, want: a2a.TaskStateCanceled},
		"Ctrl-D leaves the question":    {agent: asking, phrase: "reply (", keys: ctrlD, code: 3, want: a2a.TaskStateInputRequired},
		"SIGTERM leaves the task":       {agent: held, phrase: "so far", signal: syscall.SIGTERM, code: 5, want: a2a.TaskStateSubmitted},
	} {
		t.Run(name, func(t *testing.T) {
			agent := c.agent(t)
			s := onTerminal(t, agent, "ask", "x")
			if s.answer(c.phrase, c.keys); c.signal != nil {
				_ = s.cmd.Process.Signal(c.signal)
			}
			s.exits(c.code)
			if got := agent.Task("task-1").Status.State; got != c.want {
				t.Errorf("the task is %s:\n%s", got, s.screen)
			}
		})
	}
}
