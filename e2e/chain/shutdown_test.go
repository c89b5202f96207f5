package chain_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/a2aagent"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

// endless is an A2A agent whose tasks give some output and never end.
var endless = a2aagent.Script{OnSend: a2aagent.Always(
	a2aagent.Task(), a2aagent.Artifact("out", "so far"), a2aagent.Working("busy"), a2aagent.Stall(),
)}

// wantGone does not wait: a service must have waited for its children before it exited.
func wantGone(t *testing.T, pids []int) {
	t.Helper()
	if len(pids) == 0 {
		t.Fatal("no process was there to watch")
	}
	for _, pid := range pids {
		if harness.Alive(pid) {
			t.Errorf("the process %d outlived the bridge", pid)
		}
	}
}

func TestSIGTERMSettlesRevisorsRunningTask(t *testing.T) {
	t.Parallel()
	revisor := harness.New(t).Revisor(harness.Env{"REVISOR_STEP_DELAY_MS": "10m"})
	turn := revisor.A2A().Begin("Some words.").UntilState(a2a.TaskStateWorking)
	revisor.Stop()
	turn.Finish().Want(a2a.TaskStateFailed, "shut")
	if records := revisor.Log("calls"); len(records) == 0 || records[len(records)-1].Text("taskId") != string(turn.TaskID) {
		t.Errorf("the log does not end with the task: %v", records)
	}
}

func TestSIGTERMKeepsTheBridgesTasksAndEndsItsChildren(t *testing.T) {
	t.Parallel()
	bridge, agent := harness.New(t).ACPBridge(fake.Script{}, harness.Env{"ACP_FORCE_KILL_AFTER_MS": "200", "SHUTDOWN_TIMEOUT_MS": "1m"})
	client := bridge.A2A()
	parked := client.Send(" ").Want(a2a.TaskStateInputRequired)
	questioned := client.Send(fake.Prompt(fake.Ask("Go on?"))).Want(a2a.TaskStateInputRequired)
	running := client.Begin(fake.Prompt(
		fake.Spawn(fake.Child{OwnSession: true, IgnoreTERM: true}), fake.Say("so far"), fake.Stall(),
	)).UntilAnswer("so far")
	subscriber := client.Subscribe(running.TaskID)
	queued := client.Begin("not yet sent", harness.InContext(running.ContextID))
	agent.Rewrite(fake.Script{OnInitialize: []fake.Step{fake.IgnoreShutdown(), fake.Mark("starting"), fake.Stall()}})
	starting := client.Begin("not yet started")
	pids := append(agent.AwaitMark("starting").PIDs(), bridge.Descendants()...)

	bridge.Stop()
	wantGone(t, pids)
	if endings := bridge.Log("calls", "task.failed", "task.finish"); len(endings) > 0 {
		t.Errorf("the log has the endings %v", endings)
	}
	for _, turn := range []*harness.Turn{running, subscriber, queued, starting} {
		turn.WantKept().Want(a2a.TaskStateWorking, "shutting down")
	}
	if prompts := agent.Record().Prompts(); len(prompts) != 2 {
		t.Errorf("the agent got the prompts %q", prompts)
	}

	agent.Rewrite(fake.Script{})
	bridge.Restart()
	client = bridge.A2A()
	if got := client.Await(running.TaskID).Want(a2a.TaskStateCompleted, harness.WentOn).Answer(); !strings.HasPrefix(got, "so far\n\n") {
		t.Errorf("the stored output is %q", got)
	}
	contains(t, "the queued task's answer", client.Await(queued.TaskID).Want(a2a.TaskStateCompleted).Answer(), "not yet sent")
	contains(t, "the starting task's answer", client.Await(starting.TaskID).Want(a2a.TaskStateCompleted).Answer(), "not yet started")
	for _, turn := range []*harness.Turn{parked, questioned} {
		client.Get(turn.TaskID).Want(a2a.TaskStateInputRequired)
		client.Send("yes", harness.ReplyTo(turn)).Want(a2a.TaskStateCompleted)
	}
}

// Every wait here is longer than the test's patience, so only the second signal can end it.
func TestSecondSignalStopsTheBridgeAtOnce(t *testing.T) {
	t.Parallel()
	bridge, agent := harness.New(t).ACPBridge(fake.Script{}, harness.Env{
		"SHUTDOWN_TIMEOUT_MS": "10m", "ACP_CANCEL_GRACE_MS": "5m", "ACP_FORCE_KILL_AFTER_MS": "5m",
	})
	bridge.A2A().Begin(fake.Prompt(fake.IgnoreShutdown(), fake.IgnoreCancel(), fake.Say("stubborn"), fake.Stall())).UntilAnswer("stubborn")
	pids := append(agent.Record().PIDs(), bridge.Descendants()...)

	bridge.Signal(syscall.SIGTERM)
	bridge.AwaitStderr(`(?i)stopping|shutting down`)
	if _, err := harness.Collect(bridge.A2A().SendStreamingMessage(harness.Context(t), harness.Message("late"))); err == nil {
		t.Error("a new task was accepted during the shutdown")
	}
	bridge.Signal(syscall.SIGTERM)
	if code := bridge.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	harness.AwaitGone(t, pids...)
}

func TestShutdownTimeoutBoundsAStubbornAgent(t *testing.T) {
	t.Parallel()
	bridge, agent := harness.New(t).ACPBridge(fake.Script{}, harness.Env{
		"SHUTDOWN_TIMEOUT_MS": "2s", "ACP_CANCEL_GRACE_MS": "5m", "ACP_FORCE_KILL_AFTER_MS": "5m",
	})
	turn := bridge.A2A().Begin(fake.Prompt(fake.IgnoreShutdown(), fake.IgnoreCancel(), fake.Say("stubborn"), fake.Stall())).UntilAnswer("stubborn")
	pids := append(agent.Record().PIDs(), bridge.Descendants()...)
	bridge.Stop()
	turn.WantKept()
	harness.AwaitGone(t, pids...)
}

// The task belongs to the agent: the caller is told how to find it, and it is not cancelled.
func TestSIGTERMAnswersMCPBridgesOpenCall(t *testing.T) {
	t.Parallel()
	agent := a2aagent.New(t, endless)
	bridge := harness.New(t).MCPBridge(agent.URL)
	result := bridge.MCP().Watch("a2a_ask", harness.Args{"text": "go"}, func(message string) {
		if strings.Contains(message, "busy") {
			_ = syscall.Kill(bridge.PID(), syscall.SIGTERM) // an undelivered signal leaves the call hanging
		}
	})
	if code := bridge.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	if result.TaskID != "task-1" || result.Outcome == "task" || len(agent.Requests(a2aagent.Cancel)) > 0 {
		t.Errorf("after %d cancels:\n%s", len(agent.Requests(a2aagent.Cancel)), result.Text)
	}
	contains(t, "the result", result.Text, "shut", "so far", "a2a_task")
	if len(bridge.Log("calls", "mcp.ask", "mcp.ask.abandoned")) == 0 {
		t.Error("the call is not in the log")
	}
}

func TestSIGTERMEndsWiretapsOpenStream(t *testing.T) {
	t.Parallel()
	agent := a2aagent.New(t, endless)
	tap := harness.New(t).Wiretap(agent.URL, harness.Env{"SHUTDOWN_TIMEOUT_MS": "2s"})
	var failure error
	for event, err := range tap.A2A().SendStreamingMessage(harness.Context(t), harness.Message("go")) {
		if _, working := event.(*a2a.TaskStatusUpdateEvent); working {
			tap.Stop()
		}
		failure = err
	}
	if failure == nil {
		t.Error("the stream ended as if the agent had finished it")
	}
	if err := agent.Idle(harness.Context(t)); err != nil {
		t.Error(err)
	}
	contains(t, "the log", fmt.Sprint(tap.Log("wire")), "busy", "shut")
}
