package durable_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

var seed = flag.Uint64("seed", 1, "picks the load and the moments of the kills")

const (
	kills   = 50
	callers = 4
	chunks  = 50 // in each half of an answer

	// A kill comes after at most this many events, and a caller sends at most this many messages before one.
	maxEvents = 120
)

func TestNothingAcknowledgedIsLostToSIGKILL(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	bridge, agent := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_WARM": "1"})
	var all []*harness.Turn
	tally := map[string]int{}
	gone := 0 // how many of the record's processes have been seen to go

	for round := range kills {
		seen := loadAndKill(t, bridge, random)
		if round%10 == 9 { // recovery has to survive a kill too
			bridge.Restart()
			bridge.Kill()
		}
		started := agent.Record().PIDs()
		bridge.Restart()
		// Round by round, since a busy machine gives an id to another process within a minute.
		harness.AwaitGone(t, started[gone:]...)
		gone = len(started)

		client := bridge.A2A()
		for _, state := range []a2a.TaskState{a2a.TaskStateSubmitted, a2a.TaskStateWorking} {
			equal(t, fmt.Sprint("round ", round, ": tasks left in ", state), len(list(t, client, state)), 0)
		}
		for _, turn := range seen {
			tally[harness.ShortState(turn.State())]++
			checkKept(t, client, turn)
			if turn.State().Terminal() {
				all = append(all, turn)
			}
		}
		for _, parked := range list(t, client, a2a.TaskStateInputRequired) {
			client.Cancel(parked.ID).Want(a2a.TaskStateCanceled)
		}
	}

	client := bridge.A2A()
	for _, turn := range all {
		checkKept(t, client, turn)
	}
	t.Logf("seed %d; the last states that callers saw: %v", *seed, tally)
	if tally["COMPLETED"] == 0 || tally["WORKING"] == 0 || tally["INPUT_REQUIRED"] == 0 {
		t.Error("the kills did not fall among finished, running and parked tasks")
	}
	bridge.Stop()
	harness.AwaitGone(t, agent.Record().PIDs()[gone:]...)
}

// loadAndKill has callers send messages until the bridge is killed, and returns what each saw of its tasks.
func loadAndKill(t *testing.T, bridge *harness.Service, random *rand.Rand) []*harness.Turn {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	client := bridge.A2A()
	// Counting events, not time, spreads the kills over a task's life on a fast machine and a slow one alike.
	eventsLeft, delay := 1+random.IntN(maxEvents), time.Duration(random.IntN(3000))*time.Microsecond
	due := make(chan struct{})

	var mu sync.Mutex
	var seen []*harness.Turn
	var running sync.WaitGroup
	for caller := range callers {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		running.Go(func() {
			for range maxEvents {
				turn := &harness.Turn{}
				for event, err := range client.SendStreamingMessage(ctx, someMessage(caller, random)) {
					if err != nil {
						return
					}
					turn.Add(event)
					mu.Lock()
					if len(turn.Events) == 1 {
						seen = append(seen, turn)
					}
					if eventsLeft--; eventsLeft == 0 {
						close(due)
					}
					mu.Unlock()
				}
			}
		})
	}
	select {
	case <-due:
	case <-ctx.Done():
		t.Error("the load stalled")
	}
	time.Sleep(delay)
	bridge.Kill()
	running.Wait()
	return seen
}

func someMessage(caller int, random *rand.Rand) *a2a.SendMessageRequest {
	if random.IntN(8) == 0 {
		return harness.Message("") // parks
	}
	return harness.Message(acpagent.Prompt(
		acpagent.Flood(chunks),
		acpagent.PutFile("result.txt", fmt.Sprint(random.Uint64())),
		acpagent.Sleep(time.Duration(random.IntN(10))*time.Millisecond),
		acpagent.Flood(chunks),
	), harness.InContext(fmt.Sprint("caller-", caller)))
}

func wholeAnswer() string {
	var half strings.Builder
	for i := range chunks {
		fmt.Fprintln(&half, i)
	}
	return half.String() + half.String()
}

// checkKept compares what a caller saw of a task with what the bridge now has.
func checkKept(t *testing.T, client *harness.A2A, seen *harness.Turn) {
	t.Helper()
	stored := client.Get(seen.TaskID)
	what := fmt.Sprintf("task %s, seen as %q", seen.TaskID, seen.Course())
	equal(t, what+": its messages", len(stored.Task.History) > 0, true)
	if seen.State().Terminal() || seen.State() == a2a.TaskStateInputRequired {
		equal(t, what+": its status", stored.Status, seen.Status)
		equal(t, what+": its artifacts", stored.Artifacts(), seen.Artifacts())
	}
	switch stored.State() {
	case a2a.TaskStateInputRequired:
	case a2a.TaskStateCompleted:
		equal(t, what+": its answer", stored.Answer(), wholeAnswer())
		equal(t, what+": whether it has its file", stored.Artifact("files") != nil, true)
	default:
		stored.Want(a2a.TaskStateFailed, "restarted while the task was running")
		equal(t, what+": whether its output is the start of the answer", strings.HasPrefix(wholeAnswer(), stored.Answer()), true)
	}
}

func list(t *testing.T, client *harness.A2A, state a2a.TaskState) []*a2a.Task {
	t.Helper()
	page, err := client.ListTasks(harness.Context(t), &a2a.ListTasksRequest{Status: state, PageSize: 100})
	must(t, err)
	equal(t, "the total of "+string(state), page.TotalSize, len(page.Tasks))
	return page.Tasks
}
