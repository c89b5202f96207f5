// Package chain_test runs the services together, as an operator would.
package chain_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

// front puts wiretap and mcpbridge before an agent, and connects to them.
func front(r *harness.Fixture, agent *harness.Service) (client *harness.MCP, tap *harness.Service) {
	tap = r.Wiretap(agent.URL)
	return r.MCPBridge(tap.URL, harness.Env{"A2A_TOKEN": agent.Env["A2A_TOKEN"]}).MCP(), tap
}

func want(t *testing.T, result *harness.ToolResult, outcome, state string, isError bool) *harness.ToolResult {
	t.Helper()
	if result.Outcome != outcome || result.State != "TASK_STATE_"+state || result.IsError != isError {
		t.Fatalf("want %s, %s and isError %v; got isError %v with\n%s", outcome, state, isError, result.IsError, result.Text)
	}
	return result
}

func contains(t *testing.T, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s lacks %q:\n%s", what, phrase, text)
		}
	}
}

func TestClientGetsWorkFromTheCodingAgent(t *testing.T) {
	t.Parallel()
	const token = "chain-test-token-0123456789"
	r := harness.New(t)
	bridge, agent := r.ACPBridge(fake.Script{}, harness.Env{"A2A_TOKEN": token})
	client, tap := front(r, bridge)

	// The agent goes on only when its tool call has reached the client, so no hop may hold the stream back.
	release := sync.OnceValue(func() error { return agent.Agent.Open("seen") })
	first := client.Watch("a2a_ask", harness.Args{"text": "Remember blue. " + fake.Prompt(
		fake.ToolCall(fake.Tool{ID: "look", Title: "Look around", Kind: "read"}), fake.Wait("seen"),
		fake.UseTool(fake.EditTool("write", "note.txt", "blue"), fake.PutFile("note.txt", "blue")),
		fake.Say("{{answer}} in "), fake.Say("{{cwd}}"),
	)}, func(message string) {
		if strings.Contains(message, "Look around") && release() != nil {
			t.Error(release())
		}
	})
	want(t, first, "task", "COMPLETED", false)
	workspace, asked := strings.CutPrefix(first.Artifact("acp-answer").Text, "allow-once in ")
	if !asked {
		t.Fatalf("the agent was not in the mode that asks, or was not allowed once:\n%s", first.Text)
	}
	if note, err := os.ReadFile(filepath.Join(workspace, "note.txt")); string(note) != "blue" {
		t.Errorf("note.txt holds %q: %v", note, err)
	}
	contains(t, "the artifact files", string(first.Artifact("files").Files), "note.txt")

	second := client.Call("a2a_ask", harness.Args{"text": fake.Prompt(fake.Say("{{history}} {{cwd}}")), "contextId": first.ContextID})
	if got := want(t, second, "task", "COMPLETED", false).Artifact("acp-answer").Text; got != "Remember blue. "+workspace {
		t.Errorf("the second turn remembers %q", got)
	}
	read := want(t, client.Call("a2a_task", harness.Args{"taskId": first.TaskID}), "task", "COMPLETED", false)
	if got := read.Artifact("acp-answer").Text; got != first.Artifact("acp-answer").Text {
		t.Errorf("the stored answer is %q", got)
	}

	// The card names acpbridge's own address, which must not lead the client past the tap.
	tap.Stop()
	wire, err := os.ReadFile(filepath.Join(tap.LogDir(), "wire.jsonl"))
	contains(t, "wiretap's log", string(wire), "Remember blue.", first.TaskID, second.TaskID)
	if err != nil || strings.Contains(string(wire), token) {
		t.Errorf("wiretap's log holds the token, or cannot be read: %v", err)
	}
}

// Services start in any order, so a client may read the card before acpbridge knows its adapter.
func TestCardFollowsTheHandshakeThroughEveryHop(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	bridge, agent := r.ACPBridge(fake.Script{Name: "late-riser", OnInitialize: []fake.Step{fake.Wait("rise")}})
	client, _ := front(r, bridge)

	early := client.Call("a2a_card", harness.Args{}).Text
	if !strings.Contains(early, "ACP adapter fake-acp-agent.") || strings.Contains(early, "image/png") {
		t.Errorf("before the handshake the card should name the command, and claim no images:\n%s", early)
	}
	agent.Open("rise")
	bridge.AwaitReady()
	contains(t, "the card", client.Call("a2a_card", harness.Args{}).Text, "ACP adapter late-riser 1.0.0.", "image/png")
}

func TestQuestionFailureAndCancelCrossEveryHop(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	bridge, agent := r.ACPBridge(fake.Script{})
	client, _ := front(r, bridge)

	asked := client.Call("a2a_ask", harness.Args{"text": fake.Prompt(fake.Ask("Which colour?", "red", "green"))})
	contains(t, "the question", want(t, asked, "interrupted", "INPUT_REQUIRED", false).StatusText, "Which colour?", "red", "green")
	answered := want(t, client.Call("a2a_ask", harness.Args{"text": "green", "taskId": asked.TaskID}), "task", "COMPLETED", false)
	if got := answered.Artifact("acp-answer").Text; got != "green" || len(agent.Record().Prompts()) != 1 {
		t.Errorf("the agent heard %q, in the prompts %q", got, agent.Record().Prompts())
	}

	crashed := client.Call("a2a_ask", harness.Args{"text": fake.Prompt(fake.Say("half an answer"), fake.Crash("out of memory"))})
	contains(t, "the failure", want(t, crashed, "task", "FAILED", true).Text, "half an answer", "out of memory")

	endless := fake.Prompt(fake.Say("so far"), fake.Mark("busy"), fake.Stall())
	running := client.Call("a2a_ask", harness.Args{"text": endless, "waitSeconds": 1, "requestId": "endless"})
	if running.Outcome != "running" {
		t.Fatalf("want running, got\n%s", running.Text)
	}
	agent.AwaitMark("busy")
	// On a slow machine the second may have passed before the id came.
	harness.Eventually(t, "the request has a task", func() bool {
		running = client.Call("a2a_task", harness.Args{"requestId": "endless"})
		return running.TaskID != ""
	})
	cancelled := want(t, client.Call("a2a_cancel", harness.Args{"taskId": running.TaskID}), "task", "CANCELED", false)
	if got := cancelled.Artifact("acp-answer").Text; got != "so far" || len(agent.Record().Received("session/cancel")) != 1 {
		t.Errorf("kept %q, and the agent got %d cancels", got, len(agent.Record().Received("session/cancel")))
	}
}

func TestClientWalksTheCycleWithRevisor(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	client, _ := front(r, r.Revisor())

	parked := want(t, client.Call("a2a_ask", harness.Args{"text": " "}), "interrupted", "INPUT_REQUIRED", false)
	done := want(t, client.Call("a2a_ask", harness.Args{"text": "Bridges join bridges.", "taskId": parked.TaskID}), "task", "COMPLETED", false)
	if done.TaskID != parked.TaskID {
		t.Errorf("the reply ran in %s, not in %s", done.TaskID, parked.TaskID)
	}
	contains(t, "text-stats", string(done.Artifact("text-stats").Data), `"words":3`, `"word":"bridges"`, `"count":2`)
}
