package app

import (
	"strings"
	"syscall"
	"testing"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestShutdownSettlesWhatRunsAndLeavesWhatIsParked(t *testing.T) {
	r := start(t, fake.Script{}, "SHUTDOWN_TIMEOUT_MS=15s", "ACP_CANCEL_GRACE_MS=1h", "ACP_FORCE_KILL_AFTER_MS=1h")
	obeying := r.send("obeying", fake.Say("so far"), fake.Stall()).until("so far")
	queued := r.sendText("obeying", "never run")
	stubborn := r.send("stubborn", fake.IgnoreCancel(), fake.IgnoreShutdown(), fake.Spawn(fake.Child{IgnoreTERM: true}), fake.Say("so far"), fake.Stall()).until("so far")
	asking := r.send("asking", fake.Say("before "), fake.PutFile("draft.txt", "x"), fake.Ask("Which?", "a")).want(parked)
	r.must(r.agent.Rewrite(fake.Script{OnInitialize: []fake.Step{fake.Mark("starting"), fake.Stall()}}))
	starting := r.sendText("starting", "hello")
	r.mark("starting")

	r.signals <- syscall.SIGTERM
	for _, k := range []*task{obeying, queued, stubborn, starting} {
		k.want(failed, "shut")
	}
	stubborn.wantAnswer("so far").summary()
	r.awaitExit()

	r.must(r.agent.Rewrite(fake.Script{}))
	r.run()
	asking.stored().want(parked)
	asking.reply(parts.Text("a")).want(done).wantSession("resumed")
	if answer := asking.stored().answer(); !strings.HasPrefix(answer, "before \n\n") || !strings.Contains(answer, "> Which?") || !asking.hasFiles() {
		t.Errorf("after the restart the answer is %q, with files: %v", answer, asking.hasFiles())
	}
}

func TestASecondSignalHurriesTheShutdown(t *testing.T) {
	r := start(t, fake.Script{}, "SHUTDOWN_TIMEOUT_MS=1h", "ACP_CANCEL_GRACE_MS=1h", "ACP_FORCE_KILL_AFTER_MS=1h")
	k := r.send("c", fake.IgnoreCancel(), fake.IgnoreShutdown(), fake.Say("so far"), fake.Stall()).until("so far")
	r.signals <- syscall.SIGTERM
	r.eventually("the agent is asked to stop", func() bool { return len(r.record().Received("session/cancel")) > 0 })
	r.signals <- syscall.SIGTERM
	r.awaitExit()
	r.run()
	k.stored().want(failed, "shut").wantAnswer("so far")
}
