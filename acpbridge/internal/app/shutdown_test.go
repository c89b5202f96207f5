package app

import (
	"strings"
	"syscall"
	"testing"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestShutdownKeepsWhatIsQueuedRunningOrParked(t *testing.T) {
	f := start(t, fake.Script{}, "SHUTDOWN_TIMEOUT_MS=15s", "ACP_CANCEL_GRACE_MS=1h", "ACP_FORCE_KILL_AFTER_MS=1h")
	obeying := f.send("obeying", fake.Say("so far"), fake.Stall()).until("so far")
	queued := f.sendText("obeying", "later")
	stubborn := f.send("stubborn", fake.IgnoreCancel(), fake.IgnoreShutdown(), fake.Spawn(fake.Child{IgnoreTERM: true}), fake.Say("so far"), fake.Stall()).until("so far")
	asking := f.send("asking", fake.Say("before "), fake.PutFile("draft.txt", "x"), fake.Ask("Which?", "a")).want(parked)
	f.must(f.agent.Rewrite(fake.Script{OnInitialize: []fake.Step{fake.Mark("starting"), fake.Stall()}}))
	starting := f.sendText("starting", "hello")
	f.mark("starting")

	f.signals <- syscall.SIGTERM
	for _, k := range []*task{obeying, queued, stubborn, starting} {
		k.until("The task is kept")
	}
	f.awaitExit()

	f.must(f.agent.Rewrite(fake.Script{}))
	f.run()
	obeying.awaitStored(done).want(done, "went on").wantSession("resumed")
	stubborn.awaitStored(done).want(done, "went on")
	queued.awaitStored(done).wantSession("live")
	starting.awaitStored(done).wantSession("new")
	asking.stored().want(parked)
	asking.reply(parts.Text("a")).want(done).wantSession("resumed")
	if answer := asking.stored().answer(); !strings.HasPrefix(answer, "before \n\n") || !strings.Contains(answer, "> Which?") || !asking.hasFiles() {
		t.Errorf("after the restart the answer is %q, with files: %v", answer, asking.hasFiles())
	}
}

func TestASecondSignalHurriesTheShutdown(t *testing.T) {
	f := start(t, fake.Script{}, "SHUTDOWN_TIMEOUT_MS=1h", "ACP_CANCEL_GRACE_MS=1h", "ACP_FORCE_KILL_AFTER_MS=1h")
	k := f.send("c", fake.IgnoreCancel(), fake.IgnoreShutdown(), fake.Say("so far"), fake.Stall()).until("so far")
	f.signals <- syscall.SIGTERM
	f.eventually("the agent is asked to stop", func() bool { return len(f.record().Received("session/cancel")) > 0 })
	f.signals <- syscall.SIGTERM
	f.awaitExit()
	f.run()
	if answer := k.awaitStored(done).answer(); !strings.HasPrefix(answer, "so far\n\n") {
		t.Errorf("after the restart the answer is %q", answer)
	}
}
