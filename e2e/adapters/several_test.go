//go:build adapters

package adapters

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
)

func TestTwoAgentsTryOneTaskAndOneIsApplied(t *testing.T) {
	s, other := newSetup(t, claude), newSetup(t, codex) // each agent plays its script from a model of its own
	s.put("app/draft.txt", "not committed\n")
	harness.Check(t, exec.CommandContext(harness.Context(t), "git", "init", "-q", s.at("app")).Run())
	s.env = other.env.With(s.env, harness.Env{"ACP_AGENTS": "claude,codex", "ACP_REPOS": s.at("app"), "ACP_WARM": "1"})
	s.start()
	mcpbridge := func(args ...string) string {
		cmd := s.Command("mcpbridge", s.env.With(s.bridge.SamePort()), args...)
		cmd.Dir = s.at("app")
		output, err := cmd.CombinedOutput()
		if t.Logf("%s", output); err != nil {
			t.Fatal(err)
		}
		return string(output)
	}

	steps := []model.Step{model.Write("new.txt", "one\n"), model.Say("Written.")}
	other.script(steps...)
	output := mcpbridge("ask", "--here", "--agent", "claude,codex", s.script(steps...))
	table := regexp.MustCompile(`\nclaude +completed +\S+ +\$\S+ +1 file \+1 -0 +\S+\ncodex +completed +\S+ +- +1 file \+1 -0 +(\S+)\n`).FindStringSubmatch(output)
	if table == nil {
		t.Fatal("the table does not show the work of both, and a cost for the priced model alone")
	}
	if mcpbridge("apply", table[1]); s.get("app/new.txt") != "one\n" {
		t.Errorf("new.txt holds %q", s.get("app/new.txt"))
	}
}
