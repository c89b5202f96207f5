package app

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

func TestCancellingAQueuedTaskLeavesTheRestInOrder(t *testing.T) {
	f := start(t, fake.Script{})
	a := f.sendText("c", "A"+fake.Prompt(fake.Wait("go"), fake.Say("untouched")))
	b, c, d := f.sendText("c", "B"), f.sendText("c", "C"), f.sendText("c", "D")
	for len(b.updates(translate.KindWaiting)) < 3 { // the first, and two heartbeats
		b.read()
	}
	if _, metrics := f.get("metrics"); !strings.Contains(metrics, "acpbridge_queue_depth 3\n") {
		t.Error("/metrics does not show three queued tasks")
	}
	b.cancel().want(canceled)
	b.want(canceled)

	f.open("go")
	a.want(done).wantAnswer("untouched")
	c.want(done)
	d.want(done)
	record := f.record()
	if prompts := record.Prompts(); !slices.Equal(prompts, []string{"A", "C", "D"}) || len(record.Received("session/cancel")) > 0 {
		t.Errorf("the agent got %q and %d cancels", prompts, len(record.Received("session/cancel")))
	}
}

func TestCancelDuringStartUp(t *testing.T) {
	f := start(t, fake.Script{OnNewSession: []fake.Step{fake.AfterStarts(1, fake.FirstStarts(2, fake.Mark("starting"), fake.Stall()))}})
	k, empty := f.sendText("c", "hello"), f.sendText("c", "")
	pid := f.mark("starting")
	empty.cancel().want(canceled)
	k.cancel().want(canceled)
	f.wantGone(pid)
	f.say("c", "fine").wantSession("new")
}

func TestCancelOfARunningTurn(t *testing.T) {
	for name, c := range map[string]struct {
		then            fake.Step
		grace           string
		answer, session string
	}{
		"that obeys":            {fake.Stall(), "1m", "so far", "live"},
		"that answers end_turn": {fake.WaitForCancel().Then(fake.Say(", and more")), "1m", "so far, and more", "live"},
		"that answers an error": {fake.WaitForCancel().Then(fake.Fail(-32603, "aborted", nil)), "1m", "so far", "live"},
		"that has to be killed": {fake.Steps(fake.IgnoreCancel(), fake.IgnoreShutdown(), fake.Stall()), "100", "so far", "resumed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, fake.Script{}, "ACP_CANCEL_GRACE_MS="+c.grace)
			k := f.send("c", fake.Mark("running"), fake.PutFile("draft.txt", "x"), fake.Say("so far"), c.then).until("so far")
			k.cancel().want(canceled).wantAnswer(c.answer)
			if killed := !alive(f.mark("running")); killed != (c.session == "resumed") {
				t.Errorf("killed: %v", killed)
			}
			if !k.want(canceled).wantAnswer(c.answer).hasFiles() {
				t.Error("the file that the turn made did not come back")
			}

			// A second cancel changes nothing, and cannot reach the next task.
			next := f.send("c", fake.Say("next"), fake.Wait("go")).until("next")
			if _, err := f.client.CancelTask(f.ctx, &a2a.CancelTaskRequest{ID: k.info.TaskID}); err != nil && !errors.Is(err, a2a.ErrTaskNotCancelable) {
				t.Error(err)
			}
			f.open("go")
			next.want(done).wantSession(c.session)
			k.stored().want(canceled)
		})
	}
}

// Codex answers a cancel and leaves its command running.
func TestACancelledCodexIsStoppedIfACommandWasRunning(t *testing.T) {
	f := start(t, fake.Script{Modes: []string{"agent", "read-only"}}, "ACP_AGENT=codex", "ACP_MODE=")
	f.send("c", fake.ToolCall(fake.ShellTool("t", "sleep")), fake.Spawn(fake.Child{OwnSession: true}), fake.Say("spawned"), fake.Stall()).
		until("spawned").cancel().want(canceled)
	f.wantGone(f.record().PIDs()...)
}

func TestCancelInARaceWithTheEnding(t *testing.T) {
	f := start(t, fake.Script{})
	for i := range 100 {
		ending := fake.Say("done")
		if i%2 == 1 {
			ending = fake.Ask("Which?", "a")
		}
		k := f.send("c", ending)
		answer, err := f.client.CancelTask(f.ctx, &a2a.CancelTaskRequest{ID: k.info.TaskID})
		switch {
		case err == nil && answer.Status.State == canceled:
			k.stored().want(canceled)
		case errors.Is(err, a2a.ErrTaskNotCancelable) && i%2 == 0:
			k.want(done).wantAnswer("done")
		default:
			t.Fatalf("round %d: %+v, %v", i, answer, err)
		}
		k.hangUp()
	}
}

func TestCancelOfAParkedTaskEndsItsTurnAndItsStreams(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_IDLE_TIMEOUT_MS=50")
	k := f.send("c", fake.Mark("asking"), fake.Say("so far"), fake.Ask("Which?", "a")).want(parked)
	watcher := k.subscribe()
	if s := k.cancel().want(canceled).summary(); s.StopReason != "cancelled" {
		t.Errorf("the stop reason is %q", s.StopReason)
	}
	watcher.want(canceled)
	f.awaitGone(f.mark("asking"))
	f.say("c", "free again")
}

func TestACallerThatLeavesOrStallsStopsNothing(t *testing.T) {
	f := start(t, fake.Script{})
	gone := f.send("gone", fake.Wait("go"), fake.Say("finished"))
	gone.hangUp()
	stalled := f.send("stalled", fake.Repeat(15, fake.Oversize(1<<20))) // and never read again
	f.say("other", "served")
	f.open("go")
	gone.awaitStored(done).wantAnswer("finished")
	f.awaitLog("task.finish", 3)
	stalled.hangUp()
}
