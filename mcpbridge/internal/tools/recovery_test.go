package tools

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/parts"
)

func snapshotOf(state a2a.TaskState, text string) *a2a.Task {
	return &a2a.Task{
		ID: "task-1", ContextID: "context-1", Status: a2a.TaskStatus{State: state},
		Artifacts: []*a2a.Artifact{{ID: "a", Name: "a", Parts: a2a.ContentParts{parts.Text(text)}}},
	}
}

func chunk(text string) a2a.Event {
	return a2a.NewArtifactUpdateEvent(a2a.TaskInfo{TaskID: "task-1", ContextID: "context-1"}, "a", parts.Text(text))
}

func status(state a2a.TaskState) a2a.Event {
	return a2a.NewStatusUpdateEvent(a2a.TaskInfo{TaskID: "task-1", ContextID: "context-1"}, state, nil)
}

// In each case the stream stops after "1", and "2" is made while nobody listens.
func TestBrokenStreamIsPickedUp(t *testing.T) {
	junk := func(events ...a2a.Event) (steps []fake.Step) {
		for _, event := range events {
			steps = append(steps, fake.Junk(frame(t, event)))
		}
		return steps
	}
	finish := []fake.Step{fake.Open("go"), fake.Wait("finished")}
	for name, onSubscribe := range map[string][]fake.Step{
		"by subscribing": {fake.Wait("missed"), fake.Task(), fake.Open("go"), fake.Follow()},
		"by reading, when the task has ended meanwhile": append(finish[:2:2], fake.Error(a2a.ErrUnsupportedOperation, "it has ended")),
		"from a subscription that has no snapshot":      append(finish[:2:2], junk(chunk("3"), status(a2a.TaskStateCompleted))...),
		"from a subscription that drops a chunk": append(finish[:2:2],
			junk(snapshotOf(a2a.TaskStateWorking, "1"), chunk("3"), status(a2a.TaskStateCompleted))...),
		"from a last snapshot that comes in instalments": append(finish[:2:2], junk(snapshotOf(a2a.TaskStateCompleted, "1"), chunk("23"))...),
	} {
		for how, stop := range map[string]fake.Step{"cut": fake.Cut(), "ended": fake.End(), "garbled": fake.Junk("data: {\n\n")} {
			t.Run(how+" and picked up "+name, func(t *testing.T) {
				r, agent := start(t, fake.Script{
					OnSend: fake.Always(fake.Task(), fake.Artifact("a", "1"), stop, fake.Append("a", "2"), fake.Open("missed"),
						fake.Wait("go"), fake.Append("a", "3"), fake.Completed(), fake.Open("finished")),
					OnSubscribe: fake.Always(onSubscribe...),
				})
				r.call("a2a_ask", hello).is(t, "task COMPLETED a=123").hasIDs(t)
				sentOnce(t, agent)
			})
		}
	}
}

// Ambassy's own agents do both: a snapshot in instalments, on a stream that stays open.
func TestInterruptedSnapshotInInstalments(t *testing.T) {
	r, _ := start(t, fake.Script{
		OnSend: fake.Always(fake.Task(), fake.Cut(), fake.Artifact("a", "12"), fake.Status(a2a.TaskStateInputRequired, "Well?"), fake.Open("waiting")),
		OnSubscribe: fake.Always(fake.Wait("waiting"),
			fake.Junk(frame(t, snapshotOf(a2a.TaskStateInputRequired, "1"))), fake.Junk(frame(t, chunk("2"))), fake.Stall()),
	})
	r.call("a2a_ask", hello).is(t, "interrupted INPUT_REQUIRED a=12", "Well?")
}

func TestFirstSnapshotInInstalments(t *testing.T) {
	steps := []fake.Step{fake.Junk(frame(t, snapshotOf(a2a.TaskStateCompleted, "1"))), fake.Junk(frame(t, chunk("2")))}
	stored := fake.Junk(`{"jsonrpc":"2.0","id":"1","result":{"id":"task-1","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"artifactId":"a","name":"a","parts":[{"text":"12"}]}]}}`)
	r, _ := start(t, fake.Script{OnSend: fake.Always(steps...), OnGet: fake.Always(stored)})
	r.call("a2a_ask", hello).is(t, "task COMPLETED a=12").hasIDs(t)

	// An agent that stores nothing is taken at its word.
	r, _ = start(t, fake.Script{OnSend: fake.Always(steps[0]), OnGet: fake.Always(fake.Error(a2a.ErrTaskNotFound, ""))})
	r.call("a2a_ask", hello).is(t, "task COMPLETED a=1").hasIDs(t)
}

func TestRecoveryIsBounded(t *testing.T) {
	dies := fake.Always(fake.Task(), fake.Artifact("a", "123"), fake.Working("last words"), fake.End(), fake.Wait("never"))
	down := fake.Always(fake.HTTPError(http.StatusBadGateway, "upstream is down"))
	for name, c := range map[string]struct {
		script  fake.Script
		mention string
		rounds  int
	}{
		"every stream ends early": {fake.Script{OnSubscribe: fake.Always(fake.Task())}, "not followed to its end", 6},
		"the agent is down":       {fake.Script{OnSubscribe: down, OnGet: down}, "upstream is down", 6},
		"the agent has forgotten": {fake.Script{OnSubscribe: down, OnGet: fake.Always(fake.Error(a2a.ErrTaskNotFound, "no such task"))}, "no such task", 1},
		"a short snapshot is the last word": {
			fake.Script{OnSubscribe: fake.Always(fake.Junk(frame(t, snapshotOf(a2a.TaskStateWorking, "1")))), OnGet: down}, "upstream is down", 6,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.script.OnSend = dies
			r, agent := start(t, c.script)
			r.call("a2a_ask", hello).is(t, "truncated WORKING! a=123", c.mention, "last words", "do not send it again").hasIDs(t)
			sentOnce(t, agent)
			if n := len(agent.Requests(fake.Subscribe)); n != c.rounds {
				t.Errorf("%d subscriptions, want %d", n, c.rounds)
			}
			if cancels := agent.Requests(fake.Cancel); len(cancels) > 0 {
				t.Error("the task was cancelled")
			}
		})
	}
}

// A proxy that cuts every stream must not use up the attempts of a task that moves.
func TestProgressRenewsTheAttempts(t *testing.T) {
	script := fake.Script{OnSend: fake.Always(fake.Task(), fake.Artifact("a", ""), fake.Cut())}
	for i := range 8 {
		script.OnSubscribe = append(script.OnSubscribe, []fake.Step{fake.Task(), fake.Append("a", fmt.Sprint(i)), fake.Cut()})
	}
	script.OnSubscribe = append(script.OnSubscribe, []fake.Step{fake.Task(), fake.Completed()})
	r, _ := start(t, script)
	r.call("a2a_ask", hello).is(t, "task COMPLETED a=01234567")
}

func TestWhetherTheWorkWasAccepted(t *testing.T) {
	const doubt = "nobody knows whether the work was accepted"
	for name, c := range map[string]struct {
		step          fake.Step
		want, mention string
		sends         int // after the same request is made again
	}{
		"an empty stream":   {fake.End(), "truncated!", doubt, 1},
		"a cut connection":  {fake.Cut(), "truncated!", doubt, 1},
		"a gateway timeout": {fake.HTTPError(http.StatusGatewayTimeout, "slow"), "truncated!", doubt, 1},
		"an internal error": {fake.Error(a2a.ErrInternalError, "oops"), "truncated!", doubt, 1},
		"a protocol error":  {fake.Error(a2a.ErrInvalidParams, "bad part"), "!", "started no work", 2},
		"too large":         {fake.HTTPError(http.StatusRequestEntityTooLarge, "limit is 1 kB"), "!", "limit is 1 kB", 2},
	} {
		t.Run(name, func(t *testing.T) {
			r, agent := start(t, play(c.step))
			for range 2 {
				r.call("a2a_ask", args{"text": "x", "requestId": "r"}).is(t, c.want, c.mention, "agent: default")
			}
			if n := len(agent.Requests(fake.Send)); n != c.sends {
				t.Errorf("sent %d times, want %d", n, c.sends)
			}
		})
	}
}

func TestReplyWhoseStreamIsLost(t *testing.T) {
	question := []fake.Step{fake.Task(), fake.Status(a2a.TaskStateInputRequired, "Well?")}
	reply := args{"text": "yes", "taskId": "task-1"}
	t.Run("and was acted on", func(t *testing.T) {
		r, _ := start(t, fake.Script{
			OnSend: [][]fake.Step{question, {fake.Cut(), fake.Artifact("a", "done"), fake.Completed(), fake.Open("finished")}},
			OnGet:  [][]fake.Step{nil, nil, {fake.Wait("finished")}},
		})
		r.call("a2a_ask", hello)
		r.call("a2a_ask", reply).is(t, "task COMPLETED a=done")
	})
	t.Run("and was not", func(t *testing.T) {
		r, _ := start(t, fake.Script{OnSend: [][]fake.Step{question, {fake.Cut()}}})
		r.call("a2a_ask", hello)
		r.call("a2a_ask", reply).is(t, "truncated!", "Nobody knows whether the reply was accepted").hasIDs(t)
	})
}

func TestCallerThatHungUpFindsItsWork(t *testing.T) {
	r, agent := start(t, play(fake.Task(), fake.Wait("go"), fake.Artifact("a", "done"), fake.Completed()))
	ask := args{"text": "long work", "requestId": "work-1"}
	_, hangUp := r.begin("a2a_ask", ask)
	if first := r.awaitProgress(""); !strings.Contains(first, "agent: default, taskId: task-1, contextId: context-1") {
		t.Errorf("the first progress is %q", first)
	}
	hangUp()
	must(t, agent.Idle(r.ctx)) // the stream is closed
	if want := `"taskId":"task-1","contextId":"context-1","requestId":"work-1"`; !logged(r, "mcp.ask.abandoned", want) {
		t.Errorf("the log is\n%s", r.log.String())
	}

	listed := r.call("a2a_task", nil).is(t, "", "taskId: task-1", "requestId: work-1", "long work")
	if len(listed.Tasks) != 1 || listed.Tasks[0].State != a2a.TaskStateSubmitted {
		t.Errorf("the list is %+v", listed.Tasks)
	}
	r.call("a2a_task", args{"requestId": "work-1"}).is(t, "running SUBMITTED").hasIDs(t)
	r.call("a2a_ask", args{"text": "other work", "requestId": "work-1"}).is(t, "!", "already used for a different message").hasIDs(t)
	agent.Open("go")
	r.call("a2a_ask", ask).is(t, "task COMPLETED a=done", "nothing was sent again").hasIDs(t)
	sentOnce(t, agent)
	if len(agent.Requests(fake.Cancel)) > 0 {
		t.Error("hanging up cancelled the task")
	}
}

func logged(r *bridge, event, part string) bool {
	for line := range strings.Lines(r.log.String()) {
		if strings.Contains(line, `"`+event+`"`) && strings.Contains(line, part) {
			return true
		}
	}
	return false
}

func TestHangUpBeforeTheFirstEventLosesNothing(t *testing.T) {
	for want, steps := range map[string][]fake.Step{
		"task COMPLETED a=done": {fake.Wait("go"), fake.Task(), fake.Artifact("a", "done"), fake.Completed()},
		"message message=done":  {fake.Wait("go"), fake.Message("done")},
	} {
		r, agent := start(t, play(steps...))
		_, hangUp := r.begin("a2a_ask", args{"text": "x", "requestId": "r"})
		_, err := agent.Await(r.ctx, fake.Send, 1)
		must(t, err)
		hangUp()
		agent.Open("go")
		r.call("a2a_task", args{"requestId": "r", "waitSeconds": 60}).is(t, want)
		sentOnce(t, agent)
	}
}

func TestSimultaneousRepeatsMakeOneTask(t *testing.T) {
	r, agent := start(t, play(fake.Task(), fake.Artifact("a", "done"), fake.Completed()))
	answers := make([]*answer, 20)
	var calls sync.WaitGroup
	for i := range answers {
		calls.Go(func() { answers[i] = r.call("a2a_ask", args{"text": "x", "requestId": "r"}) })
	}
	calls.Wait()
	for _, a := range answers {
		a.is(t, "task COMPLETED a=done").hasIDs(t)
	}
	sentOnce(t, agent)
}

func TestRequestIDOutlivesTheBridge(t *testing.T) {
	dir := t.TempDir()
	sameState := func(s *setup) { s.requestDir = dir }
	r, agent := start(t, play(fake.Task(), fake.Artifact("a", "done"), fake.Completed()), sameState)
	ask := args{"text": "x", "requestId": "../r"}
	r.call("a2a_ask", ask)

	restarted := newBridge(t, []upstream.Target{target(t, "default", agent.URL, "")}, sameState)
	restarted.call("a2a_ask", ask).is(t, "task COMPLETED a=done").hasIDs(t)
	restarted.call("a2a_task", args{"requestId": "../r"}).is(t, "task COMPLETED a=done")
	restarted.call("a2a_ask", args{"text": "y", "requestId": "../r"}).is(t, "!", "already used")
	sentOnce(t, agent)
}

func TestWaitRunsOutAndTaskWaitsForTheRest(t *testing.T) {
	steps := []fake.Step{fake.Event(snapshotOf(a2a.TaskStateWorking, "so far")), fake.Wait("go"), fake.Append("a", ", the rest"), fake.Completed()}
	for name, edit := range map[string]func(*setup){
		"waitSeconds":      func(*setup) {},
		"too many waiting": func(s *setup) { s.maxWaiting = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			r, agent := start(t, fake.Script{OnSend: fake.Always(steps...)}, edit)
			running := r.call("a2a_ask", args{"text": "x", "waitSeconds": 0}).is(t, "running WORKING a=so far").hasIDs(t)
			wait, _ := r.begin("a2a_task", args{"taskId": "task-1", "waitSeconds": 60})
			r.awaitProgress("task-1")
			if name == "too many waiting" {
				r.follow(running, nil).is(t, "running WORKING a=so far", "Too many calls are waiting")
			}
			agent.Open("go")
			wait().is(t, "task COMPLETED a=so far, the rest")
		})
	}
}

// vacantAddress returns a loopback address where nobody listens. A connection
// holds its port, or another test that asks for any free port could be given it.
func vacantAddress(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	near, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	must(t, err)
	far, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return listener.Addr().String()
}

func TestAgentThatIsDownAndComesBack(t *testing.T) {
	address := vacantAddress(t)
	r := newBridge(t, []upstream.Target{target(t, "default", "http://"+address+"/", "")})
	ask := args{"text": "x", "requestId": "r"}
	r.call("a2a_ask", ask).is(t, "!", "cannot reach", "was not sent")
	r.call("a2a_card", nil).is(t, "!", "cannot reach")
	r.call("a2a_task", nil).is(t, "!", "cannot reach")
	r.call("a2a_cancel", args{"taskId": "t"}).is(t, "!", "was not cancelled", "taskId: t")

	back := fake.New(t, fake.Script{Addr: address, OnSend: fake.Always(fake.Task(), fake.Completed())})
	r.call("a2a_ask", ask).is(t, "task COMPLETED")
	back.Close()
	// What this bridge has seen is still listed, and still carried by errors.
	r.call("a2a_task", nil).is(t, "", "taskId: task-1", "last ones seen")
	r.call("a2a_task", args{"taskId": "task-1"}).is(t, "!", "cannot read the task").hasIDs(t)
	r.call("a2a_ask", args{"text": "x", "taskId": "task-1"}).is(t, "!", "was not sent").hasIDs(t)
}

func TestShutdownEndsCallsWithAReason(t *testing.T) {
	r, agent := start(t, play(fake.Task(), fake.Artifact("a", "half"), fake.Wait("never")))
	wait, _ := r.begin("a2a_ask", hello)
	r.awaitProgress("half")
	r.relay.Close(r.ctx)
	wait().is(t, "truncated SUBMITTED! a=half", "shutting down", "was not cancelled").hasIDs(t)
	r.call("a2a_ask", hello).is(t, "!", "shutting down", "was not sent")
	sentOnce(t, agent)
}

func TestNoProgressWithoutAToken(t *testing.T) {
	r, _ := start(t, play(fake.Task(), fake.Working("step"), fake.Sleep(time.Millisecond), fake.Completed()))
	r.call("a2a_ask", hello).is(t, "task COMPLETED")
	if len(r.progress) > 0 {
		t.Errorf("progress came unasked: %q", <-r.progress)
	}
}
