//go:build adapters

package adapters

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestAQuestionIsAnsweredWithinTheTurn(t *testing.T) {
	const options = `"question":"Which colour?","header":"Colour","options":[{"label":"Red","description":"warm"},{"label":"Blue","description":"cool"}]`
	ask := map[string]model.Step{
		claude: model.Use("AskUserQuestion", `{"questions":[{`+options+`,"multiSelect":false}]}`),
		codex:  model.Use("request_user_input", `{"questions":[{"id":"colour",`+options+`}]}`),
	}
	each(t, both(), func(t *testing.T, s *setup) {
		client := s.start()
		for reply, want := range map[string]string{"2": "Blue", "teal, please": "teal, please"} {
			asked := client.Send(s.script(ask[s.agent], model.Say("Noted.")), harness.InContext("c")).
				Want(a2a.TaskStateInputRequired, "Which colour?", "1. Red", "2. Blue")
			client.Send("Meanwhile", harness.InContext("c")).Want(a2a.TaskStateRejected, string(asked.TaskID))
			answered := client.Send(reply, harness.ReplyTo(asked)).Want(a2a.TaskStateCompleted)
			wantAll(t, "the answer", answered.Answer(), "Noted.")
			wantAll(t, "the tool's result", s.lastResult(), want)
		}
		if prompts := len(s.bridge.Log("calls", "prompt.start")); prompts != 2 {
			t.Errorf("two questions took %d prompts", prompts)
		}
	})
}

func TestAModelsFailureIsNoAnswer(t *testing.T) {
	each(t, both(), func(t *testing.T, s *setup) {
		client := s.start(harness.Env{"CLAUDE_CODE_MAX_RETRIES": "0", "ACP_PASS_ENV": "CLAUDE_CODE_MAX_RETRIES"})
		outage := client.Send(s.script(model.Fail(http.StatusInternalServerError)), harness.InContext("c")).Want(a2a.TaskStateFailed)
		if t.Log(outage.StatusText()); strings.Contains(outage.StatusText(), "logged in") {
			t.Error("an outage got login advice")
		}
		client.Send(s.script(model.Say("Back.")), harness.InContext("c")).Want(a2a.TaskStateCompleted)
		client.Send(s.script(model.Fail(http.StatusUnauthorized)), harness.InContext("c")).Want(a2a.TaskStateFailed, "acpbridge login")
	})
}

func TestACancelEndsTheRunningCommand(t *testing.T) {
	each(t, both(), func(t *testing.T, s *setup) {
		client := s.start()
		turn := client.Begin(s.script(model.Run("tail -f /dev/null")), harness.InContext("c"))
		var command int
		harness.Eventually(t, "the command runs", func() bool {
			for _, pid := range s.bridge.Descendants() {
				if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); string(line) == "tail\x00-f\x00/dev/null\x00" {
					command = pid
				}
			}
			return command != 0
		})
		client.Cancel(turn.TaskID).Want(a2a.TaskStateCanceled)
		harness.AwaitGone(t, command)
		if next := client.Send(s.script(model.Say("Ready.")), harness.InContext("c")).Want(a2a.TaskStateCompleted); next.Session() == "restarted" {
			t.Error("the cancel cost the agent its memory")
		}
	})
}

func TestAReapedConversationIsResumedAndALostOneSaysSo(t *testing.T) {
	each(t, all(), func(t *testing.T, s *setup) {
		client := s.start(harness.Env{"ACP_IDLE_TIMEOUT_MS": "1"})
		const probe = 1
		first := s.script(model.Say("The word is marzipan."))
		firstCost := cost(t, client.Send(first, harness.InContext("c")).Want(a2a.TaskStateCompleted))
		s.bridge.AwaitLog("calls", "adapter.exit", probe+1)

		second := client.Send(s.script(model.Say("Still here.")), harness.InContext("c")).Want(a2a.TaskStateCompleted)
		if second.Session() != "resumed" || second.Answer() != "Still here." {
			t.Errorf("the session is %q and the answer %q", second.Session(), second.Answer())
		}
		wantAll(t, "the history", s.lastRequest().Body, first, "marzipan")
		// Claude's running total carries over into the new process. The two turns make the same requests.
		if secondCost := cost(t, second); secondCost > firstCost || (s.agent == claude && secondCost == 0) {
			t.Errorf("the first turn cost %v and the second %v", firstCost, secondCost)
		}
		s.bridge.AwaitLog("calls", "adapter.exit", probe+2)

		s.sh("rm -r " + s.StateDir + "/acpbridge/*/workspaces/*/private/*")
		third := client.Send(s.script(model.Say("Who?")), harness.InContext("c")).Want(a2a.TaskStateCompleted, "lost its memory")
		if third.Session() != "restarted" || strings.Contains(s.lastRequest().Body, "marzipan") {
			t.Errorf("the session is %q", third.Session())
		}
	})
}

func TestTwoConversationsPatchOneFileAtOnce(t *testing.T) {
	each(t, both(), func(t *testing.T, s *setup) {
		s.put("repo/notes.txt", "original\n")
		s.sh("cd repo && git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm first")
		client := s.start(harness.Env{"ACP_REPO": s.at("repo")})

		// Neither turn may end until both have made their change.
		bothChanged := make(chan struct{})
		turns := map[string]*harness.Turn{}
		for _, word := range []string{"left", "right"} {
			turns[word] = client.Begin(s.script(model.Run("echo "+word+" >>notes.txt"), model.Step{Say: []string{"Changed", "."}, Gate: bothChanged}))
		}
		for _, turn := range turns {
			turn.UntilAnswer("Changed")
		}
		close(bothChanged)

		for word, turn := range turns {
			patch := turn.Finish().Want(a2a.TaskStateCompleted).Artifact("changes.patch")
			if patch == nil {
				t.Fatalf("%s has no patch", word)
			}
			s.put(word+".patch", parts.TextOf(patch.Parts))
			s.sh(fmt.Sprintf("git clone -q repo %[1]s && cd %[1]s && git apply ../%[1]s.patch", word))
			if got := s.get(word + "/notes.txt"); got != "original\n"+word+"\n" {
				t.Errorf("the %s patch gives %q", word, got)
			}
		}
		if got := s.get("repo/notes.txt"); got != "original\n" {
			t.Errorf("the operator's checkout now holds %q", got)
		}
	})
}

func cost(t *testing.T, turn *harness.Turn) float64 {
	t.Helper()
	var summary struct{ Usage struct{ CostUSD float64 } }
	if err := turn.AnswerData(&summary); err != nil {
		t.Fatal(err)
	}
	return summary.Usage.CostUSD
}

// sh runs a line of shell in the fixture's folder.
func (s *setup) sh(line string) {
	s.t.Helper()
	command := exec.CommandContext(s.t.Context(), "sh", "-c", line)
	command.Dir, command.Env = s.Dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Home}
	if out, err := command.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v: %s", line, err, out)
	}
}
