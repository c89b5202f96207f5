package mcp

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func says(t *testing.T, result *harness.ToolResult, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(result.Text, phrase) {
			t.Errorf("the result does not say %q:\n%s", phrase, result.Text)
		}
	}
}

// The two bridges share no code for the summary, so only this shows that they agree on it.
func TestAModelChoosesARepositoryAndReadsTheWork(t *testing.T) {
	r, repo := harness.New(t), t.TempDir()
	create := exec.CommandContext(harness.Context(t), harness.Need(t, "git"), "init", "-q", repo)
	create.Env = r.Env().List()
	harness.Check(t, create.Run())
	bridge, _ := r.ACPBridge(acpagent.Script{}, harness.Env{"ACP_REPOS": repo})
	client := r.MCPBridge(bridge.URL).MCP()

	done := client.Call("a2a_ask", harness.Args{"repo": repo, "text": acpagent.Prompt(
		acpagent.UseTool(acpagent.EditTool("write", "a.txt", ""), acpagent.PutFile("a.txt", "one\ntwo\n")), acpagent.PutFile(".mcp.json", "{}\n"),
		acpagent.ToolCall(acpagent.ShellTool("test", "make test")), acpagent.ToolStatus("test", "failed"),
		acpagent.UsageUpdate(500, 1000, 0.25), acpagent.Say("Done."),
	)})
	says(t, done, "+2 -0      a.txt", "PROTECTED .mcp.json", "mcpbridge apply "+done.TaskID, "] execute: make test", "[failed", "50% full", "cost: $0.25")
	if strings.Contains(done.Text, "+two") {
		t.Errorf("the patch is inline:\n%s", done.Text)
	}
	says(t, client.Call("a2a_task", harness.Args{"taskId": done.TaskID, "artifact": "changes.patch"}), "+one\n+two\n")
	says(t, client.Call("a2a_ask", harness.Args{"repo": t.TempDir(), "text": "x"}), "REJECTED", "option repo")
}

func TestARunningTaskIsSteeredOrRefuses(t *testing.T) {
	for _, steers := range []bool{true, false} {
		r := harness.New(t)
		bridge, agent := r.ACPBridge(acpagent.Script{Steering: steers})
		client := r.MCPBridge(bridge.URL).MCP()
		task := client.Call("a2a_ask", harness.Args{"waitSeconds": 0, "text": acpagent.Prompt(
			acpagent.Say("Told: "), acpagent.Mark("at work"), acpagent.AwaitSteering(), acpagent.SayResult(),
		)}).TaskID
		agent.AwaitMark("at work")
		got := client.Call("a2a_ask", harness.Args{"taskId": task, "text": "use tabs"})
		if steers {
			says(t, got, "TASK_STATE_COMPLETED", "Told: use tabs")
			continue
		}
		if says(t, got, "refused the message", "cannot take a message while it works"); !got.IsError || got.Outcome != "" {
			t.Errorf("the refusal is\n%s", got.Text)
		}
		says(t, client.Call("a2a_cancel", harness.Args{"taskId": task}), "TASK_STATE_CANCELED")
	}
}
