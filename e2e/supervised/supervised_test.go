// Package supervised_test runs the services as they run on a machine that nobody
// is sitting at.
package supervised_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestChainRecoversFromEachKill(t *testing.T) {
	const token = "the-token-of-the-chain-0123456789"
	s, taken := newSupervisor(t), map[string]bool{}
	acp, tap, revisor, mcp := harness.FreePort(t, taken), harness.FreePort(t, taken), harness.FreePort(t, taken), harness.FreePort(t, taken)
	at := func(port, path string) string { return "http://127.0.0.1:" + port + path }
	agent := s.fixture.FakeAgent(acpagent.Script{Turns: [][]acpagent.Step{{acpagent.Say("turn {{turn}}")}}})

	s.add("mcpbridge", harness.Env{"MCP_PORT": mcp, "A2A_AGENTS": fmt.Sprintf(
		`{"coder":{"url":%q,"token":%q},"revisor":%q}`, at(tap, "/"), token, at(revisor, "/"))})
	s.add("wiretap", harness.Env{"TAP_PORT": tap, "PORT": acp})
	s.add("acpbridge", agent.Env().With(harness.Env{"PORT": acp, "A2A_TOKEN": token}))
	s.add("revisor", harness.Env{"PORT": revisor, "REVISOR_STEP_DELAY_MS": "0"})
	if strings.Contains(s.stanzas.String(), token) {
		t.Errorf("the token is in\n%s", &s.stanzas)
	}
	s.start()

	services := []struct{ name, ready string }{
		{"acpbridge", at(acp, "/readyz")}, {"wiretap", at(tap, "/_tap/readyz")},
		{"revisor", at(revisor, "/readyz")}, {"mcpbridge", at(mcp, "/readyz")},
	}
	for _, service := range services {
		s.await(service.name, 1, service.ready)
	}
	// mcpbridge made this token at its first start, and the client never reads it again.
	mcpToken, err := os.ReadFile(filepath.Join(s.home, ".local/state/ambassy/mcpbridge/token"))
	if err != nil {
		t.Fatal(err)
	}
	var tasks []string
	useTheChain := func() {
		t.Helper()
		client := harness.DialMCP(t, at(mcp, "/mcp"), strings.TrimSpace(string(mcpToken)))
		result := client.Call("a2a_ask", harness.Args{"agent": "coder", "contextId": "lasting", "text": "go on"})
		if tasks = append(tasks, result.TaskID); result.IsError || result.Artifact("acp-answer").Text != fmt.Sprint("turn ", len(tasks)) {
			t.Fatalf("turn %d: %s", len(tasks), result.Text)
		}
		if first := client.Call("a2a_task", harness.Args{"agent": "coder", "taskId": tasks[0]}); first.Artifact("acp-answer").Text != "turn 1" {
			t.Fatalf("the first task: %s", first.Text)
		}
		if stats := client.Call("a2a_ask", harness.Args{"agent": "revisor", "text": "Still here."}); stats.IsError {
			t.Fatalf("revisor: %s", stats.Text)
		}
	}
	useTheChain()

	for _, killed := range services {
		pid := s.pids(killed.name)[0]
		children := harness.Descendants(pid)
		s.signal(pid, syscall.SIGKILL)
		harness.AwaitGone(t, children...)
		s.await(killed.name, 2, killed.ready)
		useTheChain()
	}

	for _, service := range services {
		if pids := s.pids(service.name); len(pids) != 2 {
			t.Errorf("%s was started %d times, so another's death took it along", service.name, len(pids))
		}
		// status finds the port through the env file, whoever runs the service.
		// It gives the answer only seconds, so a loaded machine may need another try.
		harness.Eventually(t, service.name+" service status finds it ready", func() bool {
			status := s.fixture.Run(service.name, nil, "service", "status", "--env-file", s.envFile(service.name))
			return strings.Contains(status.Stdout, "ready at "+service.ready)
		})
	}
	s.stop()
	for _, service := range services {
		if !strings.Contains(s.log(), "stopped: ambassy-"+service.name+" (exit status 0)") {
			t.Errorf("%s did not stop cleanly", service.name)
		}
	}
	harness.AwaitGone(t, agent.Record().PIDs()...)
}

// Left to itself, a Go program that crashes exits with 2, as for bad settings.
func TestCrashRestartsAndBadSettingsDoNot(t *testing.T) {
	s, taken := newSupervisor(t), map[string]bool{}
	port := harness.FreePort(t, taken)
	ready := "http://127.0.0.1:" + port + "/readyz"
	s.add("revisor", harness.Env{"PORT": port})
	s.add("wiretap", harness.Env{"TAP_PORT": "0", "PORT": port})
	s.configure("wiretap", harness.Env{"TAP_PORT": "eighty"})
	s.start()

	harness.Eventually(t, "wiretap's exit", func() bool {
		return strings.Contains(s.log(), "exited: ambassy-wiretap (exit status 2; expected)")
	})
	s.signal(s.await("revisor", 1, ready), syscall.SIGQUIT) // the runtime's own way to crash
	s.await("revisor", 2, ready)
	if starts := len(s.pids("wiretap")); starts != 1 {
		t.Errorf("wiretap was started %d times", starts)
	}
}
