package traces

import (
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func running(id string) acpagent.Step {
	return acpagent.Steps(acpagent.ToolCall(acpagent.Tool{ID: id, Kind: "read", Status: "in_progress"}), acpagent.Say("so far"))
}

func TestEachTaskOfASharedAdapterHasItsOwnTrace(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	bridge, agent := harness.New(t).ACPBridge(acpagent.Script{Steering: true}, c.Env(), harness.Env{"ACP_WARM": "1"})
	bridge.AwaitReady()
	here := harness.InContext("c")
	first := caller(t, bridge, 1).Begin(acpagent.Prompt(running("1"), acpagent.AwaitSteering(), acpagent.Stall()), here).UntilAnswer("so far")
	second := caller(t, bridge, 2).Begin(acpagent.Prompt(running("1"), acpagent.Ask("Which?"), acpagent.ToolStatus("1", "completed")), here)
	second.Until("word of the queue", func() bool { return strings.Contains(second.StatusText(), "Queued") })
	caller(t, bridge, 3).Begin("faster", harness.ReplyTo(first))
	caller(t, bridge, 4).Cancel(first.TaskID)
	first.Finish().Want(a2a.TaskStateCanceled)
	caller(t, bridge, 5).Send("that", harness.ReplyTo(second.Finish().Want(a2a.TaskStateInputRequired))).Want(a2a.TaskStateCompleted)
	caller(t, bridge, 6).Send(acpagent.Prompt(running("1"), acpagent.Crash(canary)), here).Want(a2a.TaskStateFailed)

	c.want(1, `
acpbridge: SendStreamingMessage
  invoke_agent custom [ERROR TASK_STATE_CANCELED]
    collect changes
    start adapter
    turn [ERROR stopped]
      execute_tool read [ERROR unfinished]`)
	c.want(2, `
acpbridge: SendStreamingMessage
  invoke_agent custom
    collect changes
    turn
      execute_tool read
    wait for reply
    wait in queue`)
	c.want(6, `
acpbridge: SendStreamingMessage [ERROR TASK_STATE_FAILED]
  invoke_agent custom [ERROR TASK_STATE_FAILED]
    collect changes
    turn [ERROR agent_error]
      execute_tool read [ERROR unfinished]`)
	request := func(id traceID) span { return c.find(id, "acpbridge", "SendStreamingMessage") }
	c.find(1, "acpbridge", "start adapter").has(t, "ambassy.adapter.spare", "true")
	request(3).linksTo(t, request(1))
	c.find(4, "acpbridge", "CancelTask").linksTo(t, request(1))
	request(5).linksTo(t, request(2))
	c.find(2, "acpbridge", "wait for reply").linksTo(t, request(5))

	bridge.Stop()
	all, _, text := c.received()
	if stray := slices.IndexFunc(all, func(s span) bool { return s.TraceId[0] != 0 || len(s.ParentSpanId) == 0 }); stray >= 0 || strings.Contains(text, canary) {
		t.Errorf("the collector got\n%s", text)
	}
	for i, id := range []traceID{1, 2, 6} {
		if got := promptMeta(t, agent)[i]["traceparent"]; !strings.Contains(got, id.String()) {
			t.Errorf("prompt %d had %q", i, got)
		}
	}
}

func TestATaskGoesOnInItsTraceAfterARestart(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{Turns: [][]acpagent.Step{{acpagent.Say("the rest")}}}, c.Env())
	here := harness.InContext("c")
	caller(t, bridge, 3).Send("").Want(a2a.TaskStateInputRequired)
	first := caller(t, bridge, 1).Begin(acpagent.Prompt(running("1"), acpagent.Stall()), here).UntilAnswer("so far")
	second := caller(t, bridge, 2).Begin("next", here)
	second.Until("word of the queue", func() bool { return strings.Contains(second.StatusText(), "Queued") })
	bridge.Stop()
	bridge.Restart()
	bridge.A2A().Await(first.TaskID).Want(a2a.TaskStateCompleted, harness.WentOn)
	bridge.A2A().Await(second.TaskID).Want(a2a.TaskStateCompleted)

	c.want(1, `
acpbridge: SendStreamingMessage [ERROR SERVER_ERROR]
  invoke_agent custom
    collect changes
    start adapter
    turn
  invoke_agent custom [ERROR unfinished]
    start adapter
    turn [ERROR stopped]
      execute_tool read [ERROR unfinished]`)
	c.want(3, `
acpbridge: SendStreamingMessage
  invoke_agent custom
    wait for reply`)
	// It had no checkpoint but for its trace.
	harness.Eventually(t, "the queued task has gone on in its trace", func() bool {
		return slices.ContainsFunc(c.trace(2), func(s span) bool {
			return s.get("ambassy.task.resumed") == "true" && s.get("a2a.task.state") == string(a2a.TaskStateCompleted)
		})
	})
}
