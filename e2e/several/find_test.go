package several

import (
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMCPBridgeFindsTheAgentsAndAnIDIsEnough(t *testing.T) {
	f, agents := pair(t)
	bridge := f.Start("acpbridge", agents.Env())
	env := agents.Env().With(bridge.SamePort())
	run := func(args ...string) harness.Outcome { return f.Run("mcpbridge", env, args...) }
	exits(t, run("ask", "--context", "both", "hello"), 0, "agent claude", "I am claude")
	exits(t, run("ask", "--agent", "default", "hello"), 0, "I am claude")
	exits(t, run("ask", "--agent", "Codex", "--context", "both", "hello"), 0, "I am codex")
	exits(t, run("ask", "--context", "both", "hello"), 1, "claude and codex each have a conversation with this id")
	exits(t, run("task", "nowhere"), 1, "task not found at any of the agents: claude, codex")

	asked := bridge.A2AOf("codex").Send(acpagent.Prompt(acpagent.Ask("Which?", "red")), harness.InContext("one")).Want(a2a.TaskStateInputRequired)
	exits(t, run("task", string(asked.TaskID)), 3, "agent codex")
	exits(t, run("ask", "--task", string(asked.TaskID), "red"), 0, "agent codex")
	exits(t, run("ask", "--context", "one", "hello"), 0, "agent codex")

	running := bridge.A2AOf("codex").Begin(acpagent.Prompt(acpagent.Say("busy"), acpagent.WaitForCancel())).UntilAnswer("busy")
	f.Start("mcpbridge", env.With(harness.Env{"MCP_TOKEN": harness.MCPToken})).MCP().Call("a2a_cancel", harness.Args{"taskId": running.TaskID})
	running.Finish().Want(a2a.TaskStateCanceled)

	// The two older settings keep their meaning.
	exits(t, f.Run("mcpbridge", env.With(harness.Env{"A2A_AGENTS": `{"mine":"` + bridge.At("/codex") + `"}`}), "ask", "hello"), 0, "agent mine", "I am codex")
	exits(t, f.Run("mcpbridge", env.With(harness.Env{"A2A_URL": bridge.URL}), "ask", "--agent", "codex", "hello"), 2, "the known agents are: default")
}

func TestEveryAgentIsReachedThroughWiretap(t *testing.T) {
	f, agents := pair(t)
	tap := f.Wiretap(f.Start("acpbridge", agents.Env()).URL)
	env := agents.Env().With(harness.Env{"PORT": tap.SamePort()["TAP_PORT"]})
	exits(t, f.Run("mcpbridge", env, "card", "codex"), 0, `"url": "`+tap.At("/codex/")+`"`)
	exits(t, f.Run("mcpbridge", env, "ask", "--agent", "codex", "hello"), 0, "I am codex")
	harness.Eventually(t, "the tap shows the answer", func() bool { return strings.Contains(tap.Stdout(), "I am codex") })
}
