package tools

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/rpc"
)

var withTasks = modernMeta(args{"elicitation": args{}, "extensions": args{rpc.TasksExtension: args{}}})

func heldUntilGo(ending fake.Step) fake.Script {
	return fake.Script{OnSend: fake.Always(fake.Task(), fake.Working("thinking"), fake.Wait("go"), fake.Artifact("a", "done"), ending)}
}

// startTask returns the params that name the MCP task. meta is nil for 2025-11-25.
func (r *bridge) startTask(arguments, meta args) args {
	r.t.Helper()
	type task struct{ TaskID, Status string }
	var created struct {
		task
		Task task
	}
	call := args{"name": "a2a_ask", "arguments": arguments, "_meta": meta}
	if meta == nil {
		r.client, call["task"] = formsClient, args{"ttl": 1000}
	}
	if r.request(r.ctx, "tools/call", call, &created); created.Status+created.Task.Status != "working" {
		r.t.Fatalf("the task begins as %+v", created)
	}
	return args{"taskId": created.TaskID + created.Task.TaskID, "_meta": meta}
}

// poll returns the first response to tasks/get that has a phrase.
func (r *bridge) poll(task args, phrase string) string {
	r.t.Helper()
	for {
		got := r.raw("tasks/get", task)
		if strings.Contains(got, phrase) {
			return got
		}
		select {
		case <-time.After(time.Millisecond):
		case <-r.ctx.Done():
			r.t.Fatalf("no %s in %s", phrase, got)
		}
	}
}

func TestEachVersionIsOfferedItsOwnTasks(t *testing.T) {
	r, _ := start(t, fake.Script{})
	for _, version := range []string{"2025-11-25", "2025-06-18"} {
		r.client.Version = version
		offer := r.raw("initialize", args{"protocolVersion": version}) + r.raw("tools/list", args{})
		if want := version == "2025-11-25"; strings.Contains(offer, `"requests":{"tools":{"call":{}}}`) != want || strings.Contains(offer, `"taskSupport":"optional"`) != want {
			t.Errorf("%s is offered %.500s", version, offer)
		}
	}
	holds(t, r.raw("tools/call", args{"name": "a2a_ask", "arguments": args{"text": "x"}, "task": args{}}), "TASK_STATE_COMPLETED")
	holds(t, r.raw("server/discover", args{"_meta": withTasks}), rpc.TasksExtension)
	holds(t, r.raw("tasks/get", args{"taskId": "x", "_meta": modernMeta(args{})}), "-32021")
	holds(t, r.raw("tasks/get", args{"taskId": "../requests", "_meta": withTasks}), "-32602")
}

func TestAnMCPTaskEndsAsTheAgentsDoes(t *testing.T) {
	for state, want := range map[a2a.TaskState]struct{ old, modern []string }{
		a2a.TaskStateCompleted: {[]string{`"status":"completed"`}, []string{`"status":"completed"`, `"text":"done"`}},
		a2a.TaskStateFailed:    {[]string{`"status":"failed"`, "the reason"}, []string{`"isError":true`, `"statusMessage":"Failed. the reason"`}},
		a2a.TaskStateRejected:  {[]string{`"status":"failed"`}, []string{`"isError":true`}},
		a2a.TaskStateCanceled:  {[]string{`"status":"cancelled"`}, []string{`"status":"cancelled"`}},
	} {
		r, agent := start(t, heldUntilGo(fake.Status(state, "the reason")))
		modern, old := r.startTask(args{"text": "x"}, withTasks), r.startTask(args{"text": "x", "waitSeconds": 0}, nil)
		holds(t, r.poll(old, "thinking"), `"status":"working"`, `"ttl":`)
		holds(t, r.poll(modern, "thinking"), `"status":"working"`, `"ttlMs":`, `"resultType":"complete"`)
		agent.Open("go")

		result := r.raw("tasks/result", old)
		holds(t, result, `"text":"done"`, string(state), `"io.modelcontextprotocol/related-task":{"taskId":"`+old["taskId"].(string))
		if strings.Contains(result, `"isError":true`) == (state == a2a.TaskStateCompleted) {
			t.Error(result)
		}
		holds(t, r.raw("tasks/get", old), want.old...)
		holds(t, r.raw("tasks/list", args{}), append(want.old, old["taskId"].(string))...)
		holds(t, r.raw("tasks/cancel", old), "-32602")
		holds(t, r.poll(modern, want.modern[0]), want.modern...)
	}
}

func TestAnMCPTaskOutlastsTheLimitOnAWait(t *testing.T) {
	r, agent := start(t, heldUntilGo(fake.Completed()), func(s *setup) { s.relay.MaxWait = time.Millisecond })
	for r.call("a2a_card", nil).isError && r.ctx.Err() == nil { // the limit cuts the wait for the card short too
	}
	task := r.startTask(args{"text": "x"}, nil)
	_, err := agent.Await(r.ctx, fake.Get, 2)
	must(t, err)
	agent.Open("go")
	holds(t, r.raw("tasks/result", task), "TASK_STATE_COMPLETED")
}

func TestBadArgumentsFailTheMCPTask(t *testing.T) {
	r, _ := start(t, fake.Script{})
	task := r.startTask(args{}, nil)
	holds(t, r.raw("tasks/result", task)+r.raw("tasks/get", task), `"isError":true`, "is required", `"status":"failed"`)
	holds(t, r.raw("tools/call", args{"name": "a2a_card", "task": args{}}), "-32601")
	holds(t, r.raw("tasks/list", args{"cursor": "junk"}), "-32602")
}

func TestAQuickAskIsNoMCPTask(t *testing.T) {
	r, _ := start(t, fake.Script{}, func(s *setup) { s.taskAfter = waitTimeout })
	for _, arguments := range []args{{"text": "x"}, {"text": "x", "waitSeconds": 60}} {
		holds(t, r.raw("tools/call", args{"name": "a2a_ask", "arguments": arguments, "_meta": withTasks}), `"resultType":"complete"`, "TASK_STATE_COMPLETED")
	}
	r.client = formsClient
	holds(t, r.raw("tasks/list", args{}), `"tasks":[]`)
}

func TestCancellingAnMCPTaskCancelsTheAgents(t *testing.T) {
	for _, meta := range []args{nil, withTasks} {
		script := heldUntilGo(fake.Completed())
		script.OnCancel = [][]fake.Step{{fake.Error(a2a.ErrTaskNotCancelable, "not now")}, nil}
		r, agent := start(t, script)
		task := r.startTask(args{"text": "x"}, meta)
		holds(t, r.raw("tasks/cancel", task)+r.raw("tasks/get", task), "the task was not cancelled", `"status":"working"`)
		holds(t, r.raw("tasks/cancel", task), `"result"`)
		holds(t, r.raw("tasks/get", task), `"status":"cancelled"`)
		if state := agent.Task("task-1").Status.State; state != a2a.TaskStateCanceled {
			t.Error(state)
		}
	}
}

func TestAnMCPTaskAsksItsQuestion(t *testing.T) {
	r, agent := start(t, asksOnce())
	task := r.startTask(args{"text": "x"}, nil)
	r.poll(task, `"status":"input_required"`)
	result := make(chan string, 1)
	go func() { result <- r.raw("tasks/result", task) }()
	r.respond(r.nextSent("Which colour?", "related-task", task["taskId"].(string)), "result", blue)
	holds(t, <-result, "so far, painted")
	repliedBlue(t, agent)

	for phrase, answer := range map[string]args{"so far, painted": blue, `"outcome":"interrupted"`: {"action": "decline"}} {
		r, _ = start(t, asksOnce())
		task = r.startTask(args{"text": "x"}, withTasks)
		var got struct {
			Result struct{ InputRequests args }
		}
		must(t, json.Unmarshal([]byte(r.poll(task, `"status":"input_required"`)), &got))
		responses := args{"stale": args{"action": "cancel"}}
		for key := range got.Result.InputRequests {
			responses[key] = answer
		}
		holds(t, r.raw("tasks/update", args{"taskId": task["taskId"], "inputResponses": responses, "_meta": withTasks}), `"resultType":"complete"`)
		holds(t, r.poll(task, `"status":"completed"`), phrase)
	}
}

func TestAnMCPTaskOutlivesTheProcess(t *testing.T) {
	dir := t.TempDir()
	sameFolder := func(s *setup) { s.requestDir = dir }
	r, agent := start(t, heldUntilGo(fake.Completed()), sameFolder)
	task := r.startTask(args{"text": "x"}, withTasks)
	r.poll(task, "thinking")
	r.server.Close(t.Context())

	r = newBridge(t, r.relay.Upstream.Targets, sameFolder)
	holds(t, r.raw("tasks/get", task), `"status":"working"`)
	agent.Open("go")
	holds(t, r.poll(task, `"status":"completed"`), `"text":"done"`)
	sentOnce(t, agent)

	agent.Close()
	holds(t, newBridge(t, r.relay.Upstream.Targets, sameFolder).raw("tasks/get", task), `"text":"done"`)
}

func TestTooManyMCPTasksStartNoWork(t *testing.T) {
	r, agent := start(t, heldUntilGo(fake.Completed()), func(s *setup) { s.maxWaiting = 1 })
	r.poll(r.startTask(args{"text": "x"}, nil), "thinking")
	holds(t, r.raw("tools/call", args{"name": "a2a_ask", "arguments": args{"text": "x"}, "task": args{}}), "too many tasks")
	sentOnce(t, agent)
}
