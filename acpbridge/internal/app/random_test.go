package app

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

// Five callers share four contexts and three adapters. The seed fixes what each does, not how they interleave.
func TestRandomWorkEndsEveryTaskOnceAndLeavesNothingRunning(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := startBridge(t, fake.Script{}, "ACP_WARM="+fmt.Sprint(seed%2), "ACP_MAX_ADAPTERS=3", "ACP_MAX_QUEUED=3",
				"ACP_IDLE_TIMEOUT_MS=30", "ACP_CANCEL_GRACE_MS=300", "ACP_FORCE_KILL_AFTER_MS=50")
			var seen sync.Map // the final state that a caller saw, by task id
			var callers sync.WaitGroup
			for caller := range uint64(5) {
				callers.Go(func() {
					random := rand.New(rand.NewPCG(seed, caller))
					for range 25 {
						id, state := randomTask(f, random)
						seen.Store(id, state)
					}
				})
			}
			callers.Wait()

			outcomes := map[a2a.TaskState]int{}
			for id, saw := range seen.Range {
				k := &task{fixture: f, info: a2a.TaskInfo{TaskID: id.(a2a.TaskID)}}
				var final a2a.TaskState
				f.eventually("every task has ended", func() bool { final = k.stored().status.State; return final.Terminal() })
				if outcomes[final]++; saw.(a2a.TaskState).Terminal() && saw != final {
					t.Errorf("task %s was seen to end as %s, and is stored as %s", id, saw, final)
				}
			}
			t.Log(outcomes)
			f.stop()

			endings := map[string]int{}
			for _, e := range f.log("") {
				if e.Event == "task.finish" || e.Event == "task.failed" || e.Event == "task.cancel" {
					endings[e.TaskID]++
				}
			}
			for id := range seen.Range {
				if n := endings[string(id.(a2a.TaskID))]; n != 1 {
					t.Errorf("task %s ended %d times", id, n)
				}
			}
			if spawned, exited := len(f.log("adapter.spawn")), len(f.log("adapter.exit")); spawned != exited || outcomes[done] == 0 {
				t.Errorf("%d adapters spawned and %d exited; outcomes %v", spawned, exited, outcomes)
			}
		})
	}
}

// randomTask sends one task and meddles with it. It returns the last state that it saw.
func randomTask(f *fixture, random *rand.Rand) (id a2a.TaskID, state a2a.TaskState) {
	pause := func() time.Duration { return time.Duration(random.IntN(40)) * time.Millisecond }
	text := []string{
		"hello", "",
		fake.Prompt(fake.Flood(200), fake.Sleep(pause())),
		fake.Prompt(fake.Say("half"), fake.Sleep(pause()), fake.Crash("oops")),
		fake.Prompt(fake.Ask("Which?", "a")),
		fake.Prompt(fake.Spawn(fake.Child{OwnSession: true, IgnoreTERM: true}), fake.IgnoreCancel(), fake.Sleep(10*pause())),
		fake.Prompt(fake.ShellTerminal("sleep 600"), fake.Sleep(pause())),
	}[random.IntN(7)]
	info := a2a.TaskInfo{ContextID: fmt.Sprint("context", random.IntN(4))}
	cancel := func() {
		time.Sleep(pause())
		task, err := f.client.CancelTask(f.ctx, &a2a.CancelTaskRequest{ID: info.TaskID})
		if err == nil {
			state = task.Status.State
		} else if !errors.Is(err, a2a.ErrTaskNotCancelable) {
			f.t.Errorf("cancel: %v", err)
		}
	}

	for meddling := random.IntN(8); ; meddling, text = -1, "a" {
		message := a2a.NewMessageForTask(a2a.MessageRoleUser, info, parts.Text(text))
		for event, err := range f.client.SendStreamingMessage(f.ctx, &a2a.SendMessageRequest{Message: message}) {
			if err != nil {
				f.t.Errorf("send: %v", err)
				return info.TaskID, state
			}
			info = event.TaskInfo()
			if update, ok := event.(*a2a.TaskStatusUpdateEvent); ok {
				state = update.Status.State
			}
			if meddling <= 1 && meddling >= 0 {
				break // hang up
			}
		}
		switch {
		case meddling == 0, meddling == 1, state == parked && meddling == 2:
			cancel()
			return info.TaskID, state
		case state != parked:
			return info.TaskID, state
		case meddling == 3: // the adapter that asked dies before the reply
			for _, e := range f.log("prompt.start") {
				if e.TaskID == string(info.TaskID) {
					killAsker(f, e.SessionID)
				}
			}
		}
		time.Sleep(pause())
	}
}

// killAsker kills the process that last served a session, if it is still there.
func killAsker(f *fixture, session string) {
	record, _ := f.agent.Record()
	asked := record.Sent("elicitation/create").Where(func(e fake.Entry) bool {
		var params struct{ SessionID string }
		return e.Decode(&params) == nil && params.SessionID == session
	})
	if len(asked) > 0 && !slices.ContainsFunc(f.log("adapter.exit"), func(e entry) bool { return e.PID == asked[len(asked)-1].PID }) {
		_ = syscall.Kill(asked[len(asked)-1].PID, syscall.SIGKILL)
	}
}
