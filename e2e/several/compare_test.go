package several

import (
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestOneRequestGoesToSeveralAgentsAtOnce(t *testing.T) {
	f, agents := pair(t)
	repo := t.TempDir()
	for _, args := range [][]string{{"init", "-q"}, {"-c", "user.name=t", "-c", "user.email=t@a.test", "commit", "-q", "--allow-empty", "-m", "start"}} {
		git := exec.CommandContext(harness.Context(t), harness.Need(t, "git"), args...)
		git.Dir, git.Env = repo, f.Env().List()
		harness.Check(t, git.Run())
	}
	// Neither can finish until the other has begun.
	meet := func(own, other string) acpagent.Step {
		return acpagent.Steps(acpagent.PutFile(f.Dir+"/"+own, ""), acpagent.WaitForFile(f.Dir+"/"+other), acpagent.Say("I am "+own))
	}
	agents["claude"].Rewrite(acpagent.Script{Turns: [][]acpagent.Step{{meet("claude", "codex"), acpagent.PutFile("a.txt", "1\n2\n"), acpagent.UsageUpdate(1, 10, 0.25)}}})
	agents["codex"].Rewrite(acpagent.Script{Modes: []string{"read-only"}, Turns: [][]acpagent.Step{{meet("codex", "claude"), acpagent.Fail(-32603, "out of ideas", nil)}}})
	env := agents.Env().With(harness.Env{"ACP_REPO": repo})
	env = env.With(f.Start("acpbridge", env).SamePort())

	out := f.Run("mcpbridge", env, "ask", "--agent", "codex, claude,default", "--request-id", "r", "try")
	exits(t, out, 1, "codex: · failed after", "out of ideas", "mcpbridge apply TASK")
	matches(t, out.Stdout, `^=== codex ===\nI am codex\n\n=== claude ===\nI am claude\n\nAGENT +STATE +TIME +COST +CHANGED +TASK\n`+
		`codex +failed +[\d.ms]+ +- +- +\S+\nclaude +completed +[\d.ms]+ +\$0.25 +1 file \+2 -0 +\S+\n$`)

	var again []struct {
		Agent, State, TaskID string
		Seconds              *float64
		Changes              struct{ Apply string }
	}
	harness.Check(t, json.Unmarshal([]byte(f.Run("mcpbridge", env, "ask", "-a", "claude,codex", "--request-id", "r", "--json", "try").Stdout), &again))
	if len(again) != 2 || again[0].Changes.Apply != "mcpbridge apply "+again[0].TaskID || again[1].State != "TASK_STATE_FAILED" || again[1].Seconds == nil {
		t.Fatalf("the JSON is %+v", again)
	}
	matches(t, out.Stdout, again[0].TaskID, again[1].TaskID) // the same request id started no new work

	exits(t, f.Run("mcpbridge", env, "ask", "-a", "claude,codex", acpagent.Prompt(acpagent.Say("fine"))), 0)
	exits(t, f.Run("mcpbridge", env, "ask", "-a", "claude,codex", acpagent.Prompt(acpagent.Ask("Which?", "red"))), 3, "to reply: mcpbridge ask --agent codex --task")
	exits(t, f.Run("mcpbridge", env, "ask", "-a", "claude,codx", "try"), 2, `unknown agent "codx"`)
	exits(t, f.Run("mcpbridge", env, "ask", "-a", "claude,codex", "--task", "t", "try"), 2, "for one task")
	exits(t, f.Run("mcpbridge", env, "task", "-a", "claude,codex"), 2, "only ask takes several")
}
