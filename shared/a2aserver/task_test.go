package a2aserver

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// recordCancels returns an executor's Cancel that notes each call and leaves an artifact.
func recordCancels(calls *lineLog) func(act) {
	return func(a act) {
		calls.add("Cancel")
		a.chunk("left")
		a.status(completed, "the server's ending wins")
	}
}

func TestCancelOfARunningTask(t *testing.T) {
	const byServer = "task CANCELED The caller canceled the"
	for name, c := range map[string]struct {
		onStop  func(act)
		want    string
		cancels []string
	}{
		"it returns":            {func(act) {}, byServer + " [so far]", nil},
		"it yields ctx.Err":     {func(a act) { a.yield(nil, a.ctx.Err()) }, byServer + " [so far]", nil},
		"it ends by itself":     {func(a act) { time.Sleep(5 * time.Second); a.chunk("!"); a.status(canceled, "mine") }, "task CANCELED mine [so far!]", nil},
		"parking wins the race": {func(a act) { a.status(inputRequired, "which?") }, byServer + " [so farleft]", []string{"Cancel"}},
	} {
		t.Run(name, func(t *testing.T) {
			var cancels lineLog
			execute := func(a act) {
				simpleAgent(a)
				if cause := context.Cause(a.ctx); !errors.Is(cause, ErrCanceled) {
					t.Errorf("the cause is %v", cause)
				}
				c.onStop(a)
			}
			simulate(t, Options{Executor: script{execute, recordCancels(&cancels)}}, func(t *testing.T, r *fixture) {
				id := r.launch("hold")
				for range 2 {
					task, err := r.cancel(id)
					must(t, err)
					same(t, describe(task), c.want)
				}
				same(t, cancels.read(), c.cancels)
			})
		})
	}
}

func TestCancelLosesToCompletion(t *testing.T) {
	execute := func(a act) { simpleAgent(a); a.status(completed, "") }
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		_, err := r.cancel(r.launch("hold"))
		refused(t, err, a2a.ErrTaskNotCancelable, "COMPLETED")
		lines(t, r.outcomes.read(), "COMPLETED")
	})
}

func TestCancelOutlastsADeafExecutor(t *testing.T) {
	var late lineLog
	execute := func(a act) {
		a.chunk("so far")
		time.Sleep(time.Hour)
		late.add("%v", a.status(completed, ""))
	}
	simulate(t, Options{Executor: script{execute: execute}, CancelTimeout: 7 * time.Second}, func(t *testing.T, r *fixture) {
		id, start := r.launch("go"), time.Now()
		task, err := r.cancel(id)
		must(t, err)
		same(t, describe(task), "task CANCELED The caller canceled the [so far]")
		same(t, time.Since(start), 7*time.Second)
		time.Sleep(2 * time.Hour)
		lines(t, late.read(), "false")
		lines(t, r.outcomes.read(), "CANCELED")
	})
}

func TestCancelOfAParkedTask(t *testing.T) {
	var calls lineLog
	execute := func(a act) {
		simpleAgent(a)
		time.Sleep(time.Second)
		calls.add("Execute returned")
	}
	simulate(t, Options{Executor: script{execute, recordCancels(&calls)}}, func(t *testing.T, r *fixture) {
		id := r.launch("ask")
		watched := r.watch(id)
		task, err := r.cancel(id)
		must(t, err)
		lines(t, history(task), "ask", "which?")
		lines(t, calls.read(), "Execute returned", "Cancel")
		lines(t, watched(), "task INPUT_REQUIRED which?", "[left]", "CANCELED The caller canceled the")
		same(t, r.roomToPark(), maxParked)
	})
}

func TestParkedTaskExpires(t *testing.T) {
	var cancels lineLog
	options := Options{Executor: script{simpleAgent, recordCancels(&cancels)}, ParkedTimeout: time.Hour, ParkedTimeoutSetting: "MY_TIMEOUT"}
	simulate(t, options, func(t *testing.T, r *fixture) {
		id := r.launch("ask")
		time.Sleep(59 * time.Minute)
		r.say(id, "ask") // a new question has a full hour
		start := time.Now()
		r.watch(id)()
		same(t, time.Since(start), time.Hour)
		mentions(t, parts.MessageText(r.read(id).Status.Message), "1h0m0s (MY_TIMEOUT)")
		lines(t, cancels.read(), "Cancel")
	})
}

func TestParkedTasksAreBounded(t *testing.T) {
	var cancels lineLog
	options := Options{Executor: script{simpleAgent, recordCancels(&cancels)}, MaxParked: 1, MaxParkedSetting: "MY_LIMIT"}
	simulate(t, options, func(t *testing.T, r *fixture) {
		first := r.say("", "ask")
		mentions(t, parts.MessageText(r.say("", "ask").Status.Message), "MY_LIMIT")
		lines(t, transcript(r.SendStreamingMessage(t.Context(), request("", "ask"))), "task SUBMITTED", "[left]", "REJECTED The task needs a")
		lines(t, cancels.read(), "Cancel", "Cancel")
		r.say(first.ID, "done")
		same(t, r.say("", "ask").Status.State, inputRequired)
	})
}

func TestShutdownAndRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var causes, cancels lineLog
		execute := func(a act) {
			if simpleAgent(a); a.text() == "hold" {
				causes.add("%v", context.Cause(a.ctx))
			}
		}
		options := Options{Executor: script{execute, recordCancels(&cancels)}, Store: newFailingStore(nil), ParkedTimeout: time.Hour}
		r := newFixture(t, options)
		running, answered, forgotten := r.launch("hold"), r.launch("ask"), r.launch("ask")
		watchedRunning, watchedParked := r.watch(running), r.watch(answered)

		must(t, r.Close(t.Context()))
		lines(t, causes.read(), ErrShutdown.Error())
		lines(t, watchedRunning(), "task SUBMITTED [so far]", "FAILED The agent shut down")
		lines(t, watchedParked(), "task INPUT_REQUIRED which?", "error SERVER_ERROR")
		for _, id := range []a2a.TaskID{"", answered} {
			_, err := r.SendMessage(t.Context(), request(id, "x"))
			refused(t, err, a2a.ErrServerError, "shutting down")
		}
		_, err := r.cancel(answered)
		refused(t, err, a2a.ErrServerError, "shutting down")
		lines(t, cancels.read())

		time.Sleep(40 * time.Minute)
		r = newFixture(t, options)
		same(t, describe(r.say(answered, "this")), "task COMPLETED [this]")
		start := time.Now()
		r.watch(forgotten)()
		same(t, time.Since(start), 20*time.Minute)
		lines(t, cancels.read(), "Cancel")
	})
}

func TestShutdownDoesNotWaitPastItsDeadline(t *testing.T) {
	execute := func(a act) { a.chunk("so far"); time.Sleep(time.Hour) }
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		watched, start := r.watch(r.launch("go")), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		refused(t, r.Close(ctx), context.DeadlineExceeded, "")
		same(t, time.Since(start), 10*time.Second)
		lines(t, watched(), "task SUBMITTED [so far]", "FAILED The agent shut down")
	})
}

func TestTaskFoundRunningFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFailingStore(nil)
		must(t, store.Create(t.Context(), "", &a2a.Task{
			ID: "t", ContextID: "c", Status: a2a.TaskStatus{State: working, Timestamp: new(time.Now())},
			Artifacts: []*a2a.Artifact{{ID: "a", Parts: a2a.ContentParts{parts.Text("saved")}}},
		}))
		r := newFixture(t, Options{Executor: script{}, Store: store})
		same(t, describe(r.read("t")), "task FAILED The agent was restarted [saved]")
		lines(t, r.outcomes.read(), "FAILED")
	})
}

func TestWhatIsNotStoredIsNotShown(t *testing.T) {
	is := func(state a2a.TaskState) func(taskstore.Update) bool {
		return func(u taskstore.Update) bool { return u.Status != nil && u.Status.State == state }
	}
	const failed = "FAILED The task could not"
	for name, c := range map[string]struct {
		text    string
		rule    func(taskstore.Update) bool
		want    []string
		cancels []string
	}{
		"a chunk":    {"echo", func(u taskstore.Update) bool { return u.Artifact != nil }, []string{"task SUBMITTED", failed}, nil},
		"an ending":  {"echo", is(completed), []string{"task SUBMITTED", "[echo]", failed}, nil},
		"a question": {"ask", is(inputRequired), []string{"task SUBMITTED", "[left]", failed}, []string{"Cancel"}},
	} {
		t.Run(name, func(t *testing.T) {
			var cancels lineLog
			store := newFailingStore(c.rule)
			simulate(t, Options{Executor: script{simpleAgent, recordCancels(&cancels)}, Store: store}, func(t *testing.T, r *fixture) {
				same(t, transcript(r.SendStreamingMessage(t.Context(), request("", c.text))), c.want)
				same(t, cancels.read(), c.cancels)
				mentions(t, r.reports.read()[0], errDiskFull.Error())
				store.refuse(nil)
				same(t, r.roomToPark(), maxParked)
			})
		})
	}
}

func TestFailureIsStoredOnceThereIsRoom(t *testing.T) {
	store := newFailingStore(nil)
	simulate(t, Options{Executor: script{execute: simpleAgent}, Store: store}, func(t *testing.T, r *fixture) {
		parked := r.launch("ask")
		store.refuse(func(taskstore.Update) bool { return true })
		_, err := r.SendMessage(t.Context(), request(parked, "this"))
		refused(t, err, a2a.ErrInternalError, errDiskFull.Error())

		task := r.say("", "echo")
		mentions(t, parts.MessageText(task.Status.Message), errDiskFull.Error())
		time.Sleep(time.Minute)
		list, err := r.ListTasks(t.Context(), &a2a.ListTasksRequest{ContextID: task.ContextID})
		must(t, err)
		same(t, list.Tasks[0].Status.State, a2a.TaskStateFailed)

		store.refuse(nil)
		time.Sleep(time.Minute)
		stored, err := store.Get(t.Context(), "", task.ID, taskstore.View{})
		must(t, err)
		same(t, stored.Status, task.Status)
		same(t, r.say(parked, "the refused reply can be sent again").Status.State, completed)
	})
}

// Replies, cancels, subscriptions and expiries race each other on the real clock.
func TestEveryTaskEndsOnce(t *testing.T) {
	var inCall sync.Map
	alone := func(method func(act)) func(act) {
		return func(a act) {
			if _, overlaps := inCall.LoadOrStore(a.TaskID, true); overlaps {
				t.Errorf("two calls at once for task %s", a.TaskID)
			}
			defer inCall.Delete(a.TaskID)
			method(a)
		}
	}
	r := newFixture(t, Options{Executor: script{alone(simpleAgent), alone(recordCancels(new(lineLog)))}, ParkedTimeout: 3 * time.Millisecond, MaxParked: 4})
	const callers, rounds = 8, 40
	var group sync.WaitGroup
	for seed := range uint64(callers) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0)) // seeded on purpose
			next := func(id a2a.TaskID) *a2a.SendMessageRequest {
				req := request(id, []string{"ask", "ask", "hold", "echo"}[random.IntN(4)])
				req.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
				return req
			}
			for range rounds {
				id := r.do(next("")).ID
				var (
					racers  sync.WaitGroup
					watched []string
				)
				racers.Go(func() { watched = transcript(r.subscribe(id)) })
				for range random.IntN(4) {
					reply := next(id)
					racers.Go(func() { _, _ = r.SendMessage(t.Context(), reply) }) // most lose
				}
				racers.Go(func() { _, _ = r.cancel(id) }) // this may too
				racers.Wait()
				final, last := r.read(id).Status.State, watched[len(watched)-1]
				if !final.Terminal() || !strings.HasPrefix(last, short(final)) && last != "error UNSUPPORTED_OPERATION" {
					t.Errorf("the task is %s, and its stream was %q", final, watched)
				}
			}
		})
	}
	group.Wait()
	endings := 0
	for _, outcome := range r.outcomes.read() {
		if outcome != "INPUT_REQUIRED" {
			endings++
		}
	}
	same(t, endings, callers*rounds)
	r.ParkedTimeout = time.Hour
	same(t, r.roomToPark(), 4)
}
