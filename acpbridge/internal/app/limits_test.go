package app

import (
	"fmt"
	"strings"
	"testing"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestAFullQueueAndTooManyParkedTasksAreRejectedByName(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_MAX_QUEUED=1", "ACP_MAX_PARKED=1")
	running, queued := f.send("c", fake.Wait("go")), f.sendText("c", "queued")
	f.sendText("c", "one too many").want(rejected, "ACP_MAX_QUEUED")
	f.open("go")
	running.want(done)
	queued.want(done)

	f.sendText("c", "").want(parked)
	f.sendText("c", "").want(rejected, "ACP_MAX_PARKED")
	f.send("c", fake.Ask("Which?", "a")).want(rejected, "ACP_MAX_PARKED")
	f.say("c", "not blocked by the rejected question")
}

func TestAParkedTaskExpires(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_PARKED_TIMEOUT_MS=100")
	f.send("c", fake.Ask("Which?", "a")).want(parked).awaitStored(canceled).want(canceled, "ACP_PARKED_TIMEOUT_MS")
	f.say("c", "free again").wantSession("live")
	if logged := f.log("task.cancel"); len(logged) != 1 || logged[0].Budget.Turns != 1 {
		t.Errorf("logged %+v", logged)
	}
}

func TestAtTheAdapterLimitIdleGoesFirstThenAskingAndElseTheTaskWaits(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_MAX_ADAPTERS=2")
	asking := f.send("asking", fake.Mark("asking"), fake.Ask("Which colour?", "red", "blue")).want(parked)
	f.send("idle", fake.Mark("idle")).want(done)

	var busy []*task
	for i, evicted := range []string{"idle", "asking"} {
		if !alive(f.mark(evicted)) {
			t.Fatalf("the %s adapter went too early", evicted)
		}
		busy = append(busy, f.send(fmt.Sprint("busy", i), fake.Say("busy"), fake.Wait("go")).until("busy"))
		f.wantGone(f.mark(evicted))
	}
	f.sendText("impatient", "hello").until("ACP_MAX_ADAPTERS").cancel().want(canceled)

	asking.stored().want(parked)
	asking.reply(parts.Text("blue")).until("ACP_MAX_ADAPTERS")
	f.open("go")
	busy[0].want(done)
	busy[1].want(done)
	if answer := asking.want(done).wantSession("resumed").answer(); !strings.Contains(answer, "> Which colour?") || !strings.HasSuffix(answer, "blue") {
		t.Errorf("the agent was prompted with %q", answer)
	}
}
