package chain_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

// documented gives the script that docs/develop/fakes.md shows for a command, and a file that holds it.
func documented(t *testing.T, command string) (script []byte, path string) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "develop", "fakes.md"))
	_, block, found := strings.Cut(string(page), "```json "+command+"\n")
	if err != nil || !found {
		t.Fatalf("no script for %s: %v", command, err)
	}
	block, _, _ = strings.Cut(block, "```")
	path = filepath.Join(t.TempDir(), "script.json")
	if err := os.WriteFile(path, []byte(block), 0o600); err != nil {
		t.Fatal(err)
	}
	return []byte(block), path
}

func TestDocumentedACPScriptDoesAsThePageSays(t *testing.T) {
	t.Parallel()
	text, _ := documented(t, "fake-acp-agent")
	script, err := fake.ParseScript(text)
	if err != nil {
		t.Fatal(err)
	}
	bridge, _ := harness.New(t).ACPBridge(script)
	bridge.AwaitLog("calls", "handshake.failed", 1)
	turn := bridge.A2A().Send("hello").Want(a2a.TaskStateCompleted)
	if files := turn.Artifact("files"); turn.Answer() != "Written." || files == nil {
		t.Fatalf("the answer is %q, with the files %v", turn.Answer(), files)
	}
}

// This is also the recovery of a cut stream, through the built mcpbridge.
func TestDocumentedA2AScriptDoesAsThePageSays(t *testing.T) {
	t.Parallel()
	_, path := documented(t, "fake-a2a-agent")
	r := harness.New(t)
	agent := r.Start("fake-a2a-agent", nil, "-script", path)
	request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPut, agent.At("/_fake/gates/rest"), nil)
	if err != nil {
		t.Fatal(err)
	}
	web := harness.HTTPClient("")
	defer web.CloseIdleConnections()
	if response, err := web.Do(request); err != nil || response.Body.Close() != nil {
		t.Fatal("open the gate:", err)
	}
	result := want(t, r.MCPBridge(agent.URL).MCP().Call("a2a_ask", harness.Args{"text": "go"}), "task", "COMPLETED", false)
	_, requests := agent.Get("/_fake/requests")
	if got := result.Artifact("answer").Text; got != "Hello, world" || strings.Count(requests, `"method":"send"`) != 1 {
		t.Fatalf("the answer is %q, after the requests %s", got, requests)
	}
}

func TestDocumentedModelScriptIsAccepted(t *testing.T) {
	t.Parallel()
	_, path := documented(t, "fake-model")
	harness.New(t).Start("fake-model", nil, "-script", path).Stop()
}
