//go:build interop

package mcpclients

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

func node(t *testing.T, env harness.Env, args ...string) *exec.Cmd {
	program := harness.Need(t, "node")
	if _, err := os.Stat("node_modules"); err != nil {
		harness.Lacking(t, "the peers are not installed; run make test-interop")
	}
	cmd := exec.CommandContext(harness.Context(t), program, args...)
	cmd.Env = env.List()
	return cmd
}

// startAgent runs agent.js until the test ends, and returns its URL.
func startAgent(t *testing.T, env harness.Env, args ...string) string {
	cmd := node(t, env, append([]string{"agent.js"}, args...)...)
	var narration strings.Builder
	cmd.Stderr = &narration
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stdin.Close()
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("the agent said:\n%.3000s", &narration)
		}
	})
	address, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("the agent did not start: %v", err)
	}
	return strings.TrimSpace(address)
}

func TestOfficialClientReachesOfficialAgents(t *testing.T) {
	for _, route := range []string{
		"http 1.3 JSONRPC streaming", "stdio 1.3 JSONRPC streaming", "http 1.3 HTTP+JSON streaming", "stdio 1.3 JSONRPC polled",
		"http 0.3 JSONRPC streaming", "stdio 0.3 JSONRPC streaming", "http 0.3 JSONRPC polled",
	} {
		t.Run(route, func(t *testing.T) {
			r, words := harness.New(t), strings.Fields(route)
			agentURL := startAgent(t, r.Env(), words[1:]...)
			target := harness.Program(t, "mcpbridge")
			if words[0] == "http" {
				target = r.MCPBridge(agentURL).URL
			}
			walk := node(t, r.Env().With(harness.Env{"A2A_URL": agentURL, "MCP_TOKEN": harness.MCPToken}), "walk.js", words[0], target)
			if output, err := walk.CombinedOutput(); err != nil || !strings.HasSuffix(string(output), "walked\n") {
				t.Errorf("%v\n%.3000s", err, output)
			}
		})
	}
}

func TestOfficialClientFillsFormsAndFollowsTasks(t *testing.T) {
	form := json.RawMessage(`{"type": "object", "required": ["colour"], "properties": {
		"colour": {"type": "string", "enum": ["red", "blue"]},
		"coats": {"type": "integer", "maximum": 3},
		"rooms": {"type": "array", "items": {"type": "string", "enum": ["hall", "attic"]}}}}`)
	for _, kind := range []string{"http", "stdio"} {
		t.Run(kind, func(t *testing.T) {
			r := harness.New(t)
			agent, _ := r.ACPBridge(acpagent.Script{})
			target := harness.Program(t, "mcpbridge")
			if kind == "http" {
				target = r.MCPBridge(agent.URL).URL
			}
			forms := node(t, r.Env().With(harness.Env{
				"A2A_URL": agent.URL, "MCP_TOKEN": harness.MCPToken,
				"ASKS":   acpagent.Prompt(acpagent.AskForm("How shall I paint it?", form)),
				"FAILS":  acpagent.Prompt(acpagent.Fail(-32603, "no paint", nil)),
				"STALLS": acpagent.Prompt(acpagent.Stall()),
			}), "forms.js", kind, target)
			if output, err := forms.CombinedOutput(); err != nil || !strings.HasSuffix(string(output), "answered\n") {
				t.Errorf("%v\n%.3000s", err, output)
			}
		})
	}
}

// On this binding the Go and JavaScript SDKs encode a file differently.
func TestOldAgentOnRESTIsRefused(t *testing.T) {
	r := harness.New(t)
	ask := exec.CommandContext(harness.Context(t), harness.Program(t, "mcpbridge"), "ask", "hi")
	ask.Env = r.Env().With(harness.Env{"A2A_URL": startAgent(t, r.Env(), "0.3", "HTTP+JSON", "streaming")}).List()
	output, _ := ask.CombinedOutput()
	for _, want := range []string{"offers only HTTP+JSON 0.3", "0.3 over JSONRPC alone", "garble files", "was not sent"} {
		if ask.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), want) {
			t.Errorf("%v, want exit status 1 and %q:\n%s", ask.ProcessState, want, output)
		}
	}
}

// The other server scenarios need fixture tools, or capabilities that mcpbridge
// does not declare: resources, prompts, completion and logging.
func TestConformance(t *testing.T) {
	r := harness.New(t)
	bridge := r.MCPBridge(a2aagent.New(t, a2aagent.Script{}).URL)

	// The suite cannot send a token. This adds one, and changes nothing else.
	proxy := harness.Proxy(t, bridge.At("/"), "Authorization", "Bearer "+harness.MCPToken)

	suite, _ := filepath.Abs("node_modules/@modelcontextprotocol/conformance/dist/index.js")
	for _, scenario := range []string{"server-initialize", "ping", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"} {
		t.Run(scenario, func(t *testing.T) {
			cmd := node(t, r.Env(), suite, "server", "--url", proxy+"/mcp", "--scenario", scenario)
			cmd.Dir = t.TempDir()
			output, err := cmd.CombinedOutput()
			if err != nil || !strings.Contains(string(output), " 0 failed") || strings.Contains(string(output), "Passed: 0/") {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
