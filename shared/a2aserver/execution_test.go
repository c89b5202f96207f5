package a2aserver

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/parts"
)

func TestQuestionAndReply(t *testing.T) {
	var onReply *a2a.Task
	execute := func(a act) {
		if a.StoredTask != nil {
			onReply = a.StoredTask
			a.status(working, "progress")
			a.chunk("first ")
		}
		simpleAgent(a)
	}
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		parked := r.say("", "ask")
		same(t, describe(parked), "task INPUT_REQUIRED which?")
		lines(t, transcript(r.SendStreamingMessage(t.Context(), request(parked.ID, "this"))),
			"task WORKING", "WORKING progress", "[first ]", "[this]", "COMPLETED")

		same(t, describe(onReply), "task INPUT_REQUIRED which?")
		lines(t, history(onReply), "ask", "this")
		done := r.read(parked.ID)
		same(t, describe(done), "task COMPLETED [first this]")
		lines(t, history(done), "ask", "which?", "this")
		lines(t, r.outcomes.read(), "INPUT_REQUIRED", "COMPLETED")
	})
}

// Whatever an executor does, its caller gets a well-formed stream with one ending.
func TestEveryKindOfExecutor(t *testing.T) {
	data := func(value any) func(act) {
		return func(a act) {
			a.chunk("kept")
			a.yield(a2a.NewArtifactEvent(a, a2a.NewDataPart(value)), nil)
			a.status(completed, "")
		}
	}
	failed := func(words string) []string { return []string{"task SUBMITTED", "[kept]", "FAILED " + words} }
	for name, c := range map[string]struct {
		execute func(act)
		want    []string
	}{
		"a direct answer":  {func(a act) { a.yield(a2a.NewMessage(a2a.MessageRoleAgent, parts.Text("hi")), nil) }, []string{"message hi"}},
		"an error first":   {func(a act) { a.yield(nil, a2a.ErrInvalidParams) }, []string{"error INVALID_PARAMS"}},
		"a panic first":    {func(act) { panic("secret") }, []string{"error INTERNAL_ERROR"}},
		"nothing at all":   {func(act) {}, []string{"error INVALID_AGENT_RESPONSE"}},
		"a nil event":      {func(a act) { a.yield(nil, nil) }, []string{"error INVALID_AGENT_RESPONSE"}},
		"an error later":   {func(a act) { a.chunk("kept"); a.yield(nil, errors.New("boom")) }, failed("The agent failed: boom")},
		"a panic later":    {func(a act) { a.chunk("kept"); panic("secret") }, failed("The agent failed: it")},
		"no ending":        {func(a act) { a.chunk("kept") }, failed("The agent stopped without")},
		"data with a NaN":  {data(math.NaN()), failed("The agent failed: the")},
		"data with a func": {data(map[string]any{"f": func() {}}), failed("The agent failed: the")},
		"another task's event": {func(a act) {
			a.chunk("kept")
			a.yield(a2a.NewStatusUpdateEvent(a2a.TaskInfo{TaskID: "other"}, completed, nil), nil)
		}, failed("The agent failed: the")},
		"events after the ending": {func(a act) {
			a.status(completed, "")
			a.chunk("late")
			a.status(a2a.TaskStateFailed, "")
			panic("later still")
		}, []string{"task SUBMITTED", "COMPLETED"}},
		"one finished task": {func(a act) {
			a.yield(&a2a.Task{Status: a2a.TaskStatus{State: completed}, Artifacts: []*a2a.Artifact{{ID: "a", Parts: a2a.ContentParts{parts.Text("all")}}}}, nil)
		}, []string{"task SUBMITTED [all]", "COMPLETED"}},
		"a snapshot as the ending": {func(a act) {
			a.yield(a2a.NewSubmittedTask(a, a.Message), nil)
			a.yield(&a2a.Task{Status: a2a.TaskStatus{State: completed}, Artifacts: []*a2a.Artifact{{ID: "a", Parts: a2a.ContentParts{parts.Text("all")}}}}, nil)
		}, []string{"task SUBMITTED", "[all]", "COMPLETED"}},
		"a message as the ending": {func(a act) {
			a.status(working, "")
			a.yield(a2a.NewMessage(a2a.MessageRoleAgent, parts.Text("done")), nil)
		}, []string{"task SUBMITTED", "WORKING", "COMPLETED done"}},
		"text that is not UTF-8": {func(a act) { a.chunk("a\xffb"); a.status(completed, "") }, []string{"task SUBMITTED", "[a\uFFFDb]", "COMPLETED"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, Options{Executor: script{execute: c.execute}}, func(t *testing.T, r *fixture) {
				same(t, transcript(r.SendStreamingMessage(t.Context(), request("", "go"))), c.want)
				synctest.Wait()
				list, err := r.ListTasks(t.Context(), &a2a.ListTasksRequest{})
				must(t, err)
				made := min(len(c.want)-1, 1)
				same(t, []int{len(list.Tasks), len(r.outcomes.read())}, []int{made, made})
				// The task has given back its share of both limits.
				same(t, transcript(r.SendStreamingMessage(t.Context(), request("", "go"))), c.want)
			}, oneRunning, oneStream)
		})
	}
}

func TestOnlyTheOperatorSeesAPanic(t *testing.T) {
	execute := func(a act) {
		if a.text() == "later" {
			a.status(working, "")
		}
		panic("secret")
	}
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		_, err := r.SendMessage(t.Context(), request("", "first"))
		for _, told := range []string{err.Error(), parts.MessageText(r.say("", "later").Status.Message)} {
			if strings.Contains(told, "secret") || strings.Contains(told, ".go") {
				t.Errorf("the caller was told %q", told)
			}
		}
		mentions(t, r.reports.read()[0], "secret")
		mentions(t, r.reports.read()[1], "execution_test.go")
	})
}

func TestReplyBeforeExecuteHasReturned(t *testing.T) {
	var calls lineLog
	execute := func(a act) {
		calls.add("start %s", a.text())
		simpleAgent(a)
		time.Sleep(time.Second)
		calls.add("end %s, late event taken: %v", a.text(), a.chunk("stray"))
	}
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		same(t, describe(r.say(r.say("", "ask").ID, "this")), "task COMPLETED [this]")
		lines(t, calls.read(), "start ask", "end ask, late event taken: false", "start this")
	})
}

func TestMessagesThatATaskCannotTake(t *testing.T) {
	simulate(t, Options{Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
		running, parked, done := r.launch("hold"), r.launch("ask"), r.launch("echo")
		_, err := r.SendMessage(t.Context(), request(running, "x"))
		refused(t, err, a2a.ErrUnsupportedOperation, "is at work")
		_, err = r.SendMessage(t.Context(), request(done, "x"))
		refused(t, err, a2a.ErrUnsupportedOperation, "has finished")
		_, err = r.SendMessage(t.Context(), request("unknown", "x"))
		refused(t, err, a2a.ErrTaskNotFound, "unknown")
		elsewhere := request(parked, "x")
		elsewhere.Message.ContextID = "another"
		_, err = r.SendMessage(t.Context(), elsewhere)
		refused(t, err, a2a.ErrInvalidParams, "contextId")
		lines(t, history(r.read(parked)), "ask")
	})
}

func TestHangingUpDoesNotStopTheWork(t *testing.T) {
	execute := func(a act) {
		a.status(working, "")
		time.Sleep(time.Minute)
		if a.ctx.Err() == nil {
			simpleAgent(a)
		}
	}
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		transcript(r.SendStreamingMessage(ctx, request("", "streamed")))
		_, err := r.SendMessage(ctx, request("", "blocking"))
		refused(t, err, context.DeadlineExceeded, "")
		time.Sleep(2 * time.Minute)
		lines(t, r.outcomes.read(), "COMPLETED", "COMPLETED")
	})
}

func TestAuthRequired(t *testing.T) {
	execute := func(a act) {
		if a.StoredTask != nil || a.text() == "ask" {
			simpleAgent(a)
			return
		}
		a.status(authRequired, "sign in")
		switch a.text() {
		case "go on":
			time.Sleep(time.Minute)
			a.status(working, "")
			simpleAgent(a)
		case "wait":
			<-a.ctx.Done()
		}
	}
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		// Credentials that arrive out of band let the execution, and its stream, go on.
		lines(t, transcript(r.SendStreamingMessage(t.Context(), request("", "go on"))),
			"task SUBMITTED", "AUTH_REQUIRED sign in", "WORKING", "[go on]", "COMPLETED")
		lines(t, transcript(r.SendStreamingMessage(t.Context(), request("", "return"))), "task SUBMITTED", "AUTH_REQUIRED sign in")
		for _, style := range []string{"return", "wait"} {
			parked := r.say("", style)
			same(t, describe(parked), "task AUTH_REQUIRED sign in")
			same(t, describe(r.say(parked.ID, "token")), "task COMPLETED [token]")
			task, err := r.cancel(r.say("", style).ID)
			must(t, err)
			same(t, task.Status.State, canceled)
		}
		same(t, r.roomToPark(), maxParked-1)
	})
}

func TestProgressLeavesNoTrace(t *testing.T) {
	execute := func(a act) {
		for _, state := range []a2a.TaskState{working, working, completed} {
			event := a2a.NewStatusUpdateEvent(a, state, a2a.NewMessage(a2a.MessageRoleAgent, parts.Text("note")))
			event.SetMeta(short(state), 1)
			a.yield(event, nil)
		}
	}
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		task := r.say("", "go")
		lines(t, history(task), "go")
		same(t, task.Metadata, map[string]any{"COMPLETED": 1.0})
	})
}

func TestHistoryLength(t *testing.T) {
	simulate(t, Options{Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
		id := r.say("", "ask").ID
		req := request(id, "ask")
		req.Config = &a2a.SendMessageConfig{HistoryLength: new(2)}
		lines(t, history(r.do(req)), "which?", "ask")
		req = request(id, "ask")
		req.Config = &a2a.SendMessageConfig{HistoryLength: new(0), ReturnImmediately: true}
		early := r.do(req)
		same(t, describe(early), "task WORKING")
		lines(t, history(early))
		_, err := r.GetTask(t.Context(), &a2a.GetTaskRequest{ID: id, HistoryLength: new(-1)})
		refused(t, err, a2a.ErrInvalidParams, "historyLength")
	})
}

func TestHistoryIsBounded(t *testing.T) {
	simulate(t, Options{Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
		id := r.say("", "ask").ID
		for range maxHistory / 2 {
			r.say(id, "ask")
		}
		_, err := r.SendMessage(t.Context(), request(id, "ask"))
		refused(t, err, a2a.ErrUnsupportedOperation, "is full")
	})
}

func TestRunningTasksAreBounded(t *testing.T) {
	simulate(t, Options{Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
		parked, running := r.launch("ask"), r.launch("hold")
		_, err := r.SendMessage(t.Context(), request("", "x"))
		refused(t, err, a2a.ErrServerError, "limit of 1 running")
		same(t, r.say(parked, "a reply is always taken").Status.State, completed)
		_, err = r.cancel(running)
		must(t, err)
		synctest.Wait()
		same(t, r.say("", "x").Status.State, completed)
	}, oneRunning)
}

// A queued task keeps its message in memory, and there may be thousands of them.

type tidyScript struct {
	script
	cleaned *lineLog
}

func (s tidyScript) Cleanup(_ context.Context, _ *a2asrv.ExecutorContext, result a2a.SendMessageResult, err error) {
	s.cleaned.add("%s, %v", describe(result), err)
}

func TestCleanupIsCalled(t *testing.T) {
	var cleaned lineLog
	simulate(t, Options{Executor: tidyScript{script{execute: simpleAgent}, &cleaned}}, func(t *testing.T, r *fixture) {
		_, err := r.cancel(r.launch("ask"))
		must(t, err)
		synctest.Wait()
		lines(t, cleaned.read(), "task INPUT_REQUIRED which?, <nil>", "task CANCELED The caller canceled the, <nil>")
	})
}

// Such a part is written as JSON that cannot be read back. Stored, it would
// break every read of its task, and every list that the task is in.
func TestAPartWithNoContentIsNeverStored(t *testing.T) {
	for _, content := range []a2a.PartContent{a2a.URL(""), a2a.Data{}, a2a.Data{Value: map[string]any(nil)}, a2a.Data{Value: []any(nil)}, a2a.Data{Value: (*int)(nil)}} {
		execute := func(a act) {
			a.status(working, "")
			a.yield(a2a.NewArtifactEvent(a, &a2a.Part{Content: content}), nil)
			a.status(completed, "")
		}
		simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
			same(t, r.say("", "x").Status.State, a2a.TaskStateFailed)
			req := request("", "x")
			req.Message.Parts[0].Content = content
			_, err := r.SendMessage(t.Context(), req)
			refused(t, err, a2a.ErrInvalidParams, "parts[0]")
		})
	}
}

func TestAnEmptyFileCanBeReadBack(t *testing.T) {
	execute := func(a act) {
		a.yield(a2a.NewArtifactEvent(a, a2a.NewRawPart(nil)), nil)
		a.status(completed, "")
	}
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		req := request("", "x")
		req.Message.Parts[0] = a2a.NewRawPart(nil)
		wire, err := json.Marshal(r.do(req))
		must(t, err)
		same(t, strings.Count(string(wire), `"raw":""`), 2)
	})
}

// A stream's own clean end is io.EOF too.
func TestAnExecutorsEOFIsAnError(t *testing.T) {
	simulate(t, Options{Executor: script{execute: func(a act) { a.yield(nil, io.EOF) }}}, func(t *testing.T, r *fixture) {
		lines(t, transcript(r.SendStreamingMessage(t.Context(), request("", "x"))), "error INTERNAL_ERROR")
	})
}
