package console_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestAnAgentThatIsNotReadySaysWhyAndWhatToDo(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	module := filepath.Join(f.Dir, "module")
	broken := acpagent.Script{OnSpawn: []acpagent.Step{acpagent.GetFile(module).Else(acpagent.Crash("<img src=x> no such module"))}}
	agents := f.FakeAgents(map[string]acpagent.Script{"claude": {}, "codex": broken})
	s := startScene(t, f, agents.Env().With(harness.Env{"ANTHROPIC_API_KEY": "dummy-key-for-the-test"}))
	s.bridge.A2AOf("claude").Begin(acpagent.Prompt(acpagent.Say("busy"), acpagent.WaitForCancel())).UntilAnswer("busy")

	p := s.open("/new")
	p.Click("#agent-codex a", "See why")
	p.at("/agents")
	p.Await(".agent > header .badge", "Ready|Not ready")
	p.Shows("#agent-claude", "1 in use")
	p.Shows("#problems-claude", "not confined")
	p.Shows("#fault-codex", "<img src=x> no such module")
	p.Shows("#problems-codex", "Fix: acpbridge install-adapter")
	p.Click("#others-claude summary", "")
	p.Shows("#others-claude", "speaks ACP version 1")
	p.Until(`document.body.textContent.includes("dummy-key")`, "false")
	p.look("agents")

	harness.Check(t, os.WriteFile(module, nil, 0o600))
	p.settle()
	p.Click("#examine-codex button", "Check again")
	p.Click("#others-codex summary", "")
	p.Shows("#others-codex", "speaks ACP version 1")
}
