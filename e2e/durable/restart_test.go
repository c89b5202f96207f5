package durable_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

const completed = a2a.TaskStateCompleted

// stateFolder is where a bridge on the scripted agent keeps things.
func stateFolder(r *harness.Fixture) string { return filepath.Join(r.StateDir, "acpbridge", "custom") }

func TestAParkedTaskCanBeAnsweredOrCancelledAfterARestart(t *testing.T) {
	question := acpagent.Prompt(acpagent.Say("Before."), acpagent.Ask("Which colour?", "red", "green"))
	for name, restart := range map[string]func(*harness.Service){
		"SIGKILL": crash,
		"SIGTERM": func(bridge *harness.Service) { bridge.Restart() },
	} {
		t.Run(name, func(t *testing.T) {
			bridge, agent := harness.New(t).ACPBridge(acpagent.Script{})
			park := func(text string) *harness.Turn { return bridge.A2A().Send(text).Want(a2a.TaskStateInputRequired) }
			empty, asked, unwanted := park(""), park(question), park(question)
			restart(bridge)
			client := bridge.A2A()

			equal(t, "the first words", client.Send("hello", harness.ReplyTo(empty)).Want(completed).Session(), "new")

			client.Get(asked.TaskID).Want(a2a.TaskStateInputRequired, "Which colour?")
			equal(t, "the session", client.Send("green", harness.ReplyTo(asked)).Want(completed).Session(), "resumed")
			prompts := agent.Record().Prompts()
			if last := prompts[len(prompts)-1]; !strings.Contains(last, "Which colour?") || !strings.Contains(last, "green") {
				t.Errorf("the agent was not given its question with the reply: %q", last)
			}
			if answer := client.Get(asked.TaskID).Answer(); !strings.HasPrefix(answer, "Before.") {
				t.Errorf("the answer lost its start: %q", answer)
			}

			equal(t, "the cancelled task's output", client.Cancel(unwanted.TaskID).Want(a2a.TaskStateCanceled).Answer(), "Before.")
			client.Send("next", harness.InContext(unwanted.ContextID)).Want(completed)
		})
	}
}

// promptedPID is the agent that got the first prompt. The start-up probe is an agent too.
func promptedPID(agent *harness.Agent) int { return agent.Record().Received("session/prompt")[0].PID }

// awaitExit waits until the bridge knows that an agent is gone.
func awaitExit(t *testing.T, bridge *harness.Service, pid int) {
	t.Helper()
	harness.Eventually(t, "the agent's exit is logged", func() bool {
		return slices.ContainsFunc(bridge.Log("calls", "adapter.exit"), func(exit harness.LogRecord) bool { return exit["pid"] == float64(pid) })
	})
}

func TestTheNextMessageSaysWhetherTheAgentRemembers(t *testing.T) {
	refuse := []acpagent.Step{acpagent.Fail(-32002, "no such session", nil)}
	restart := func(_ *testing.T, bridge *harness.Service, _ *harness.Agent) { crash(bridge) }
	for name, c := range map[string]struct {
		script    acpagent.Script
		env       harness.Env
		interrupt func(*testing.T, *harness.Service, *harness.Agent)
		want      string
	}{
		"resumed after a restart": {interrupt: restart, want: "resumed"},
		"loaded, with no replay":  {script: acpagent.Script{NoResume: true}, interrupt: restart, want: "resumed"},
		"resumed after reaping": {env: harness.Env{"ACP_IDLE_TIMEOUT_MS": "1"}, want: "resumed",
			interrupt: func(t *testing.T, bridge *harness.Service, agent *harness.Agent) {
				awaitExit(t, bridge, promptedPID(agent))
			}},
		"resumed after the agent died": {want: "resumed", interrupt: func(t *testing.T, bridge *harness.Service, agent *harness.Agent) {
			pid := promptedPID(agent)
			must(t, syscall.Kill(pid, syscall.SIGKILL))
			awaitExit(t, bridge, pid)
		}},
		"the agent cannot restore": {script: acpagent.Script{NoResume: true, NoLoad: true}, interrupt: restart, want: "restarted"},
		"the agent refuses to":     {script: acpagent.Script{OnResume: refuse, OnLoad: refuse}, interrupt: restart, want: "restarted"},
	} {
		t.Run(name, func(t *testing.T) {
			bridge, agent := harness.New(t).ACPBridge(c.script, c.env)
			usage := acpagent.Usage(acpagent.Tokens{Input: 10, Output: 5})
			first := bridge.A2A().Send("the word is plum " + acpagent.Prompt(usage, acpagent.Say("replayed"), acpagent.PutFile("note", "kept"))).Want(completed)
			equal(t, "the first session", first.Session(), "new")
			c.interrupt(t, bridge, agent)

			second := bridge.A2A().Send(acpagent.Prompt(usage, acpagent.GetFile("note"), acpagent.Say("{{result}}|{{history}}")), harness.InContext(first.ContextID)).Want(completed)
			note, history, _ := strings.Cut(second.Answer(), "|")
			var data struct {
				Budget struct{ Turns, TotalTokens int }
			}
			must(t, second.AnswerData(&data))
			equal(t, "the session, the file, turns and tokens", []any{second.Session(), note, data.Budget.Turns, data.Budget.TotalTokens}, []any{c.want, "kept", 2, 30})
			equal(t, "whether the agent remembers", strings.Contains(history, "plum"), c.want == "resumed")
			equal(t, "whether the caller is told that it does not", strings.Contains(second.StatusText(), "lost its memory"), c.want == "restarted")
			equal(t, "whether the old file came back again", second.Artifact("files") != nil, false)
		})
	}
}

func TestAWorkspaceThatIsGoneIsReplacedAndTheCallerTold(t *testing.T) {
	r := harness.New(t)
	bridge, _ := r.ACPBridge(acpagent.Script{})
	first := bridge.A2A().Send("hello").Want(completed)
	bridge.Stop()
	must(t, os.RemoveAll(filepath.Join(stateFolder(r), "workspaces")))
	bridge.Restart()

	second := bridge.A2A().Send("again", harness.InContext(first.ContextID)).Want(completed, "workspace is gone", "lost its memory")
	equal(t, "the session", second.Session(), "restarted")
}

func TestASecondBridgeOrADamagedDatabaseIsRefused(t *testing.T) {
	r := harness.New(t)
	bridge, _ := r.ACPBridge(acpagent.Script{})
	refused := func(phrase string) {
		t.Helper()
		if got := r.Run("acpbridge", bridge.Env); got.Code == 0 || !strings.Contains(got.Stderr, phrase) {
			t.Errorf("want a refusal with %q, got %+v", phrase, got)
		}
	}
	refused("STATE_DIR")
	bridge.A2A().Send("still here").Want(completed)

	bridge.Stop()
	must(t, os.Truncate(filepath.Join(stateFolder(r), "acpbridge.db"), 5000))
	refused("is damaged")
	if entries, _ := os.ReadDir(filepath.Join(stateFolder(r), "workspaces")); len(entries) != 1 {
		t.Errorf("the workspaces are now %v", entries)
	}
}
