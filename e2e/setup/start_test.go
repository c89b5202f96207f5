package setup_test

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/machine"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// countStarts has each run of the command add a line to a file first.
func countStarts(m *machine.Machine, command string) (env harness.Env, count func() int) {
	file := filepath.Join(m.Dir, "starts")
	return harness.Env{"MCP_START_COMMAND": "echo >>" + file + "; " + command, "ACPBRIDGE": m.Program("acpbridge")},
		func() int { return len(m.Read(file)) }
}

func TestRacingClientsStartOneBridge(t *testing.T) {
	m := newMachine(t)
	m.Must("acpbridge", claudeKey, "setup", "--yes")
	// The command waits at a FIFO until every shell has found the port closed.
	gate := filepath.Join(m.Dir, "gate")
	harness.Check(t, syscall.Mkfifo(gate, 0o600))
	held, err := os.OpenFile(gate, os.O_RDWR, 0)
	harness.Check(t, err)
	defer held.Close()
	env, starts := countStarts(m, "read line <"+gate+`; exec "$ACPBRIDGE"`)
	env["MCP_DISCOVERY_TIMEOUT_MS"] = harness.Patience.String()
	web := m.Start(m.Program("mcpbridge"), m.Shell.With(env, harness.Env{"MCP_PORT": "0", "MCP_TOKEN": harness.MCPToken})).MCP()

	var shells []*harness.Service
	for range 5 {
		shells = append(shells, m.Launch(m.Program("mcpbridge"), m.Shell.With(env), "ask", "hello"))
	}
	for _, shell := range shells {
		harness.Eventually(t, "the client has a starter", func() bool { return len(shell.Descendants()) > 0 || !shell.Running() })
	}
	_, err = held.WriteString(strings.Repeat("go\n", 10))
	harness.Check(t, err)
	mentions(t, web.Call("a2a_ask", harness.Args{"text": "hello"}).Text, "hello")
	for _, shell := range shells {
		if shell.Wait() != 0 {
			t.Errorf("a client failed:\n%s", shell.Stderr())
		}
	}
	if starts() != 1 {
		t.Errorf("the command ran %d times", starts())
	}

	// A client that has known the bridge starts it again, after a stop and after a crash.
	if mentions(t, m.Must("acpbridge", nil, "stop"), "stopped"); bridgePID(m) != 0 {
		t.Error("the stop did not wait")
	}
	mentions(t, web.Call("a2a_ask", harness.Args{"text": "after a stop"}).Text, "after a stop")
	harness.Check(t, syscall.Kill(bridgePID(m), syscall.SIGKILL))
	harness.Eventually(t, "the bridge has gone", func() bool { return strings.Contains(m.Must("acpbridge", nil, "stop"), "no acpbridge") })
	if result := web.Call("a2a_ask", harness.Args{"text": "after a crash"}); result.IsError || starts() != 3 {
		t.Errorf("after %d starts:\n%s", starts(), result.Text)
	}
}

func TestACallThatMeetsAStoppingBridgeGetsTheNextOne(t *testing.T) {
	m := newMachine(t)
	m.Must("acpbridge", claudeKey.With(harness.Env{"ACP_CANCEL_GRACE_MS": "1s"}), "setup", "--yes")
	m.Must("mcpbridge", nil, "card")
	running := m.Launch(m.Program("mcpbridge"), m.Shell, "ask", acpagent.Prompt(acpagent.IgnoreCancel(), acpagent.Mark("begun"), acpagent.Stall()))
	m.Agents["claude"].AwaitMark("begun")

	stop := m.Launch(m.Program("acpbridge"), m.Shell, "stop")
	harness.Eventually(t, "the bridge is stopping", func() bool {
		return strings.Contains(m.Read(filepath.Join(stateDir(m), "logs", "started.log")), "acpbridge stopping")
	})
	mentions(t, m.Must("mcpbridge", nil, "ask", "hello"), "hello")
	if running.Wait() != 0 || stop.Wait() != 0 {
		t.Errorf("the stop said %q, and the task that it interrupted:\n%s", stop.Stderr(), running.Stderr())
	}
}

func TestAFailedStartComesBackWithItsCause(t *testing.T) {
	m := newMachine(t)
	m.Must("acpbridge", claudeKey, "setup", "--yes")
	m.Must("mcpbridge", nil, "card")
	sound := m.Read(m.EnvFile)
	defer m.Write(m.EnvFile, sound)
	m.Write(m.EnvFile, sound+"ACP_MAX_QUEUED=many\n")
	mentions(t, m.Must("acpbridge", nil, "stop"), "stopped")
	// Longer than the test's patience, so that a start which waits for it fails the test.
	out, code := m.Run("mcpbridge", harness.Env{"MCP_DISCOVERY_TIMEOUT_MS": "1h"}, "ask", "hello")
	if mentions(t, out, "MCP_START_COMMAND failed", "ACP_MAX_QUEUED must be"); code != 1 {
		t.Errorf("it ended with %d", code)
	}
	out, _ = m.Run("mcpbridge", harness.Env{"MCP_START_COMMAND": "echo handed over", "MCP_DISCOVERY_TIMEOUT_MS": "2s"}, "ask", "hello")
	mentions(t, out, "nothing listens at 127.0.0.1:"+m.Shell["PORT"])
}

func TestAnotherProgramsAgentIsNotStarted(t *testing.T) {
	m := newMachine(t)
	env, starts := countStarts(m, "exit 1")
	env["A2A_AGENTS"] = `{"ours":"http://localhost:` + m.Shell["PORT"] + `/","theirs":"http://127.0.0.1:1/"}`
	for want, agent := range []string{"theirs", "ours"} {
		if out, _ := m.Run("mcpbridge", env, "card", "--agent", agent); starts() != want {
			t.Errorf("%d starts after asking %s:\n%s", starts(), agent, out)
		}
	}
}

// The client here does all that real ones do: it has another PATH, passes on a project's
// variables and a pipe of its own, and at its end kills all that is below it.
func TestTheBridgeTakesNothingFromTheClientThatStartedIt(t *testing.T) {
	m := newMachine(t)
	m.Write(filepath.Join(m.Tools, "my-tool"), "#!/bin/sh\necho \"found, with $ANTHROPIC_API_KEY$ANTHROPIC_MODEL\"\n")
	m.Must("acpbridge", claudeKey.With(harness.Env{"XDG_STATE_HOME": filepath.Dir(stateDir(m))}), "setup", "--yes")
	m.Must("mcpbridge", nil, "connect", "--install", "cursor")
	var file struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	harness.Check(t, json.Unmarshal([]byte(m.Read(filepath.Join(m.Home, ".cursor", "mcp.json"))), &file))
	project := harness.Env{"PORT": "1", "MCP_START_COMMAND": "exit 1", "ACP_AGENT": "gemini", "ANTHROPIC_MODEL": "the-projects", "STATE_DIR": m.Repo}
	m.Write(filepath.Join(m.Repo, ".env"), strings.Join(project.List(), "\n"))

	server := exec.CommandContext(harness.Context(t), file.MCPServers["ambassy"].Command, file.MCPServers["ambassy"].Args...)
	pipe, leaked, err := os.Pipe()
	harness.Check(t, err)
	defer pipe.Close()
	server.Dir, server.Env = m.Repo, project.With(harness.Env{"HOME": m.Home, "PATH": "/nowhere"}).List()
	server.Stderr, server.ExtraFiles, server.SysProcAttr = leaked, []*os.File{leaked}, &syscall.SysProcAttr{Setpgid: true}
	in, _ := server.StdinPipe()
	out, _ := server.StdoutPipe()
	harness.Check(t, server.Start())
	harness.Check(t, leaked.Close())
	stdio := client.NewClient(transport.NewIO(out, in, io.NopCloser(strings.NewReader(""))))
	harness.Check(t, stdio.Start(t.Context()))
	_, err = stdio.Initialize(harness.Context(t), mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: mcp.LATEST_PROTOCOL_VERSION}})
	harness.Check(t, err)
	result, err := stdio.CallTool(harness.Context(t), mcp.CallToolRequest{Params: mcp.CallToolParams{
		Name: "a2a_ask", Arguments: map[string]any{"repo": m.Repo, "text": acpagent.Prompt(acpagent.Shell("my-tool"), acpagent.SayResult())},
	}})
	harness.Check(t, err)
	text, _ := json.Marshal(result)
	mentions(t, string(text), "TASK_STATE_COMPLETED", "found, with ")
	lacks(t, string(text), `found, with \n`, "the-projects")

	bridge := bridgePID(m)
	for _, pid := range append(harness.Descendants(server.Process.Pid), -server.Process.Pid) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
	}
	_ = server.Wait()
	deadline, _ := harness.Context(t).Deadline()
	harness.Check(t, pipe.SetReadDeadline(deadline))
	if _, err := io.ReadAll(pipe); err != nil {
		t.Errorf("something still holds the client's pipe: %v", err)
	}
	if m.Must("mcpbridge", nil, "ask", "hello"); bridgePID(m) != bridge {
		t.Error("the bridge ended with its client")
	}
}
