//go:build adapters

package adapters

import (
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
)

// The product's main job, from an MCP client down to a real agent and back.
func TestAnMCPClientGetsWorkDone(t *testing.T) {
	each(t, both(), func(t *testing.T, s *setup) {
		s.start()
		client := s.MCPBridge(s.bridge.URL).MCP()

		// The model holds its last words back until the client has seen its first.
		gate := make(chan struct{})
		open := sync.OnceFunc(func() { close(gate) })
		prompt := s.script(
			model.Write("hello.txt", "hello from the agent\n"),
			model.Run("tr a-z A-Z < hello.txt | tee loud.txt"),
			model.Step{Say: []string{"First words, ", "last words."}, Gate: gate},
		)
		first := client.Watch("a2a_ask", harness.Args{"text": prompt}, func(progress string) {
			if strings.Contains(progress, "First words") {
				open()
			}
		})
		if first.State != string(a2a.TaskStateCompleted) || first.Artifact("acp-answer").Text != "First words, last words." {
			t.Fatalf("the first turn gave:\n%s", first.Text)
		}
		wantAll(t, "the command's output", s.lastResult(), "HELLO FROM THE AGENT")
		wantAll(t, "the files that came back", string(first.Artifact("files").Files), "hello.txt", "loud.txt")
		if s.asked() != 2 {
			t.Errorf("the agent asked %d times, want once for the write and once for the command", s.asked())
		}

		second := client.Call("a2a_ask", harness.Args{"text": s.script(model.Say("I remember.")), "contextId": first.ContextID})
		if second.IsError || second.Artifact("acp-answer").Text != "I remember." {
			t.Fatalf("the second turn gave:\n%s", second.Text)
		}
		wantAll(t, "the user's side of the history", s.lastRequest().Text(model.User), prompt)
		wantAll(t, "the model's side of the history", s.lastRequest().Text(model.Assistant), "First words, last words.")
	})
}

// The verdict decides, so the agent must have asked, and must have obeyed.
func TestWritesAndCommandsAreAskedAbout(t *testing.T) {
	each(t, all(), func(t *testing.T, s *setup) {
		client := s.start(s.project(nil), harness.Env{"ACP_CONFINE": "off"})

		client.Send(s.script(model.Write("new.txt", "allowed\n"), model.Say("Written.")), harness.InContext("one")).Want(a2a.TaskStateCompleted)
		if s.asked() == 0 || s.get("project/new.txt") != "allowed\n" {
			t.Errorf("asked %d times, and wrote %q", s.asked(), s.get("project/new.txt"))
		}
		for file, step := range map[string]model.Step{
			"outside.txt":       model.Write(s.at("outside.txt"), "refused\n"),
			"project/.mcp.json": model.Write(".mcp.json", "{}\n"),
			"project/ran":       model.Run("touch ran"),
		} {
			before := s.asked()
			client.Send(s.script(step), harness.InContext("one"))
			refusesItself := s.agent == gemini && file == "outside.txt"
			if s.asked() == before && !refusesItself || s.exists(file) {
				t.Errorf("%s: asked %d times; it exists: %v", file, s.asked()-before, s.exists(file))
			}
		}
	})
}

// The history lies in the conversation's private folder, which must outlive the sandbox.
func TestAConfinedSessionIsRestored(t *testing.T) {
	each(t, all(), func(t *testing.T, s *setup) {
		prompt := s.script(model.Write("a.txt", "a\n"), model.Say("Noted."))
		first := s.start().Send(prompt).Want(a2a.TaskStateCompleted)
		s.bridge.Restart()
		second := s.bridge.A2A().Send(s.script(model.Run("cp a.txt b.txt"), model.Say("Again.")), harness.InContext(first.ContextID)).Want(a2a.TaskStateCompleted)
		if second.Session() != "resumed" || second.Answer() != "Again." || s.asked() != 2 {
			t.Errorf("session %s, answer %q, asked %d times", second.Session(), second.Answer(), s.asked())
		}
		wantAll(t, "the history", s.lastRequest().Text(model.User), prompt)
	})
}
