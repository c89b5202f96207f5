package approval_test

import (
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// The scripted agent starts, and is restored, in a mode in which it approves
// itself. It then says "unasked" here.
var showsThatItAsks = acpagent.Prompt(asking(acpagent.ShellTool("1", "make")))

func TestAskingModeIsSetAtFirstAndAfterARestore(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]acpagent.Script{
		"set_mode and resume":      {},
		"a config option and load": {ModeAsOption: true, NoResume: true},
	} {
		t.Run(name, func(t *testing.T) {
			bridge, _ := harness.New(t).ACPBridge(script)
			wantAnswer(t, bridge.A2A().Send(showsThatItAsks, harness.InContext("c")), "allow-once")
			bridge.Restart()
			turn := bridge.A2A().Send(showsThatItAsks, harness.InContext("c"))
			if wantAnswer(t, turn, "allow-once"); turn.Session() != "resumed" {
				t.Errorf("session = %s", turn.Session())
			}
		})
	}
}

func TestNoPromptWithoutTheAskingMode(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]acpagent.Script{
		"not offered": {Modes: []string{"auto", "plan"}},
		"no modes":    {NoModes: true},
		"refused":     {OnSetMode: []acpagent.Step{acpagent.Fail(-32603, "not today", nil)}},
		"not kept":    {OnSetMode: []acpagent.Step{acpagent.SwitchMode("auto"), acpagent.Reply(`{}`)}},
	} {
		t.Run(name, func(t *testing.T) {
			// The agent is sound when the bridge starts, so that it is a task that meets the fault.
			bridge, agent := harness.New(t).ACPBridge(acpagent.Script{})
			bridge.AwaitReady()
			agent.Rewrite(script)

			bridge.A2A().Send("hello").Want(a2a.TaskStateFailed, `asking mode "default"`)
			record := agent.Record()
			if prompts := record.Prompts(); len(prompts) > 0 {
				t.Errorf("prompted with %q", prompts)
			}
			harness.AwaitGone(t, record.PIDs()...)
		})
	}
}

func TestAgentThatLeavesTheModeIsPutBack(t *testing.T) {
	t.Parallel()
	bridge, agent := harness.New(t).ACPBridge(acpagent.Script{}, patient)
	turn := bridge.A2A().Begin(acpagent.Prompt(
		acpagent.Mark("leaving"), acpagent.SwitchMode("auto"), acpagent.Wait("back"), asking(acpagent.ShellTool("1", "make"))))

	agent.Await(func(record acpagent.Record) bool {
		// The start-up probe has its mode set too, at any time.
		left := map[int]bool{}
		for _, entry := range record {
			left[entry.Start] = left[entry.Start] || entry.Text == "leaving"
			if left[entry.Start] && entry.Response && entry.Method == "session/set_mode" {
				return true
			}
		}
		return false
	})
	agent.Open("back")
	wantAnswer(t, turn.Finish().Want(a2a.TaskStateCompleted), "allow-once")
}

func TestAgentThatCannotBePutBackIsStopped(t *testing.T) {
	t.Parallel()
	// Setting the mode works until the turn has made the file.
	refuseLater := acpagent.GetFile("left").Then(acpagent.Fail(-32603, "I like it here", nil))
	bridge, agent := harness.New(t).ACPBridge(acpagent.Script{OnSetMode: []acpagent.Step{refuseLater}})
	turn := bridge.A2A().Send(acpagent.Prompt(acpagent.PutFile("left", ""), acpagent.SwitchMode("auto"), acpagent.Stall()))
	if turn.Want(a2a.TaskStateFailed, "left the asking mode"); !strings.Contains(turn.StatusText(), "auto") {
		t.Errorf("status = %q", turn.StatusText())
	}
	harness.AwaitGone(t, agent.Record().PIDs()...)
}
