//go:build adapters

package adapters

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
)

// choices has, for each agent, two models that are not its default, what the model's API
// calls them, and the JSON by which a request shows the effort. The two of Codex are of one
// family: between families it asks for a compaction, which the fake model does not play.
var choices = map[string]struct{ first, firstID, second, secondID, effort, effortJSON string }{
	claude:   {"sonnet", "claude-sonnet", "haiku", "claude-haiku", "low", `"effort":"low"`},
	codex:    {"gpt-5.6-luna", "gpt-5.6-luna", "gpt-5.6-sol", "gpt-5.6-sol", "xhigh", `"effort":"xhigh"`},
	gemini:   {"gemini-2.5-pro", "gemini-2.5-pro", "gemini-3.5-flash-lite", "gemini-3.5-flash-lite", "", ""},
	opencode: {"anthropic/claude-opus-4-6", "claude-opus-4-6", "anthropic/claude-sonnet-4-6", "claude-sonnet-4-6", "low", `"effort":"low"`},
}

var inRepository = regexp.MustCompile(`(?i)git repo(sitory)?: (true|yes)|managed by a git repository`)

// One conversation goes through all of it, since each start of a real adapter takes seconds.
func TestASpareTakesOnARepositoryAndAModelAndLaterTurnsChangeTheOptions(t *testing.T) {
	each(t, all(), func(t *testing.T, s *setup) {
		s.put("src/app/AGENTS.md", "Always mention the pineapple.")
		s.put("src/app/notes", "committed\n")
		git := exec.CommandContext(t.Context(), "sh", "-ec", "git init -q; git add .; git -c user.name=t -c user.email=t@localhost -c maintenance.auto=false commit -qm first; echo uncommitted >notes")
		git.Dir, git.Env = s.at("src/app"), s.Env().List()
		harness.Check(t, git.Run())
		client := s.start(harness.Env{"ACP_REPOS": s.at("src"), "ACP_WARM": "1", "ACP_MAX_ADAPTERS": "1"})
		s.bridge.AwaitReady()
		send := func(given harness.Options, steps ...model.Step) *harness.Turn {
			steps = append(steps, model.Step{Say: []string{"Done."}})
			return client.Send(s.script(steps...), harness.InContext("c"), harness.WithOptions(given)).Want(a2a.TaskStateCompleted)
		}

		c := choices[s.agent]
		given := harness.Options{"repo": "app", "model": c.first}
		if c.effort != "" {
			given["effort"] = c.effort
		}
		send(given, model.Step{Run: "git diff"})
		wantAll(t, "the command's output", s.lastResult(), "+uncommitted")
		wantAll(t, "the request", s.lastRequest().Body, "mention the pineapple", c.effortJSON)
		wantAll(t, "the model", s.lastRequest().Model, c.firstID)
		if s.agent != codex && !inRepository.MatchString(s.lastRequest().Body) { // Codex does not say
			t.Error("the model is not told that it works in a repository")
		}
		if starts := len(s.bridge.Log("calls", "adapter.spawn")); starts != 1 {
			t.Errorf("%d adapters were started", starts)
		}

		turn := send(harness.Options{"readOnly": true}, model.Step{Run: "echo x >new; cat notes"})
		wantAll(t, "the command's output", strings.ToLower(s.lastResult()), "read-only file system", "uncommitted")
		wantAll(t, "the request", s.lastRequest().Body, "script number 1.", c.effortJSON)
		wantAll(t, "the model", s.lastRequest().Model, c.firstID)
		if turn.Session() != "resumed" {
			t.Errorf("the session is %s", turn.Session())
		}

		send(harness.Options{"model": c.second})
		wantAll(t, "the model", s.lastRequest().Model, c.secondID)
	})
}
