package traffic

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestWhatATaskSpentBeforeAKillCountsTowardItsCap(t *testing.T) {
	t.Parallel()
	bridge, requests := meteredBridge(t, nil)
	agent := harness.New(t).FakeAgent(acpagent.Script{Turns: [][]acpagent.Step{{acpagent.Repeat(3, askModel(pricedModel)), acpagent.Say("uncapped")}}})
	bridge.Restart(harness.Env{"ACP_COMMAND": agent.Command()})
	turn := bridge.A2A().Begin(acpagent.Prompt(askModel(pricedModel), acpagent.Say("so far"), acpagent.Stall()),
		harness.WithOptions(harness.Options{"maxCostUsd": 0.5})).UntilAnswer("so far")
	harness.Eventually(t, "the request is counted", func() bool { return len(bridge.Log("work", "model.request")) > 0 })
	bridge.A2A().Send("a task that ends writes out all that waits").Want(a2a.TaskStateCompleted)
	before := requests.Load()
	bridge.Kill()
	bridge.Restart()

	ended := bridge.A2A().Await(turn.TaskID).Want(a2a.TaskStateFailed, "$0.6000", "maxCostUsd (0.5)", harness.WentOn)
	if s := summaryOf(t, ended); s.Usage.CostUSD != 0.6 || s.Budget.CostUSD != 0.6 || requests.Load()-before != 1 {
		t.Errorf("the summary is %+v, after %d more requests", s, requests.Load()-before)
	}
}
