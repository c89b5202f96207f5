package mcp

import (
	"bufio"
	"encoding/json"
	"io"
	"os/exec"
	"syscall"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/a2aagent"
)

// pipe is a client of "mcpbridge stdio".
type pipe struct {
	t       *testing.T
	version string
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Scanner
}

func startStdio(t *testing.T, agentURL, version string) *pipe {
	p := &pipe{t: t, version: version, cmd: harness.New(t).Command("mcpbridge", harness.Env{"A2A_URL": agentURL}, "stdio")}
	p.in, _ = p.cmd.StdinPipe()
	out, _ := p.cmd.StdoutPipe()
	p.out = bufio.NewScanner(out)
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	})
	if version != sessionless {
		p.send(1, "initialize", initialize(version))
		mentions(t, p.until(1), `"protocolVersion":"`+version+`"`)
		p.send(0, "notifications/initialized", object{})
	}
	return p
}

func (p *pipe) send(id int, method string, params object) {
	if _, err := p.in.Write(append(message(p.version, id, method, params), '\n')); err != nil {
		p.t.Fatal(err)
	}
}

// until returns the lines up to the response to id, or to the end for -1. Each
// must be JSON-RPC: anything else on standard output breaks a client.
func (p *pipe) until(id int) (lines string) {
	p.t.Helper()
	for p.out.Scan() {
		var got struct {
			JSONRPC string
			ID      int
		}
		if json.Unmarshal(p.out.Bytes(), &got) != nil || got.JSONRPC != "2.0" {
			p.t.Fatalf("standard output has %q", p.out.Text())
		}
		if lines += p.out.Text() + "\n"; got.ID == id {
			return lines
		}
	}
	if id >= 0 {
		p.t.Fatalf("no response to %d after\n%.2000s", id, lines)
	}
	return lines
}

func (p *pipe) exits() (rest string) {
	p.t.Helper()
	rest = p.until(-1)
	if err := p.cmd.Wait(); err != nil {
		p.t.Error(err)
	}
	return rest
}

func TestEveryProtocolVersionOverStdio(t *testing.T) {
	revisor := harness.New(t).Revisor()
	for _, version := range versions {
		p := startStdio(t, revisor.URL, version)
		p.send(2, "tools/call", withProgress(ask("Count these words.")))
		mentions(t, p.until(2), "notifications/progress", "taskId: ", "TASK_STATE_COMPLETED")
		p.in.Close()
		if rest := p.exits(); rest != "" {
			t.Errorf("after the result came %s", rest)
		}
	}
}

// 150 is more than may wait.
func TestCancelAnswersWhileAsksWait(t *testing.T) {
	for _, asks := range []int{20, 150} {
		agent := held(t)
		p := startStdio(t, agent.URL, "2025-11-25")
		go func() {
			for i := range asks {
				_, _ = p.in.Write(append(message(p.version, 10+i, "tools/call", ask("x")), '\n'))
			}
			_, _ = agent.Await(harness.Context(t), fake.Send, asks)
			_ = harness.Poll(harness.Context(t), func() bool { return agent.Task("task-1") != nil }) // its script makes it
			_, _ = p.in.Write(append(message(p.version, 2, "tools/call", toolCall("a2a_cancel", object{"taskId": "task-1"})), '\n'))
		}()
		mentions(t, p.until(2), "TASK_STATE_CANCELED")

		// A client that goes away takes the bridge with it, and no task.
		p.in.Close()
		p.exits()
		if n := len(agent.Requests(fake.Cancel)); n != 1 {
			t.Errorf("%d cancels", n)
		}
	}
}

func TestSIGTERMSettlesStdioCalls(t *testing.T) {
	agent := held(t)
	p := startStdio(t, agent.URL, "2025-11-25")
	p.send(2, "tools/call", withProgress(ask("x")))
	p.until(0) // the first progress
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	mentions(t, p.exits(), `"outcome":"truncated"`, "shutting down", `"taskId":"task-1"`)
}
