package app

import (
	"fmt"
	"strings"
	"testing"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestAFullQueueAndTooManyParkedTasksAreRejectedByName(t *testing.T) {
	r := start(t, fake.Script{}, "ACP_MAX_QUEUED=1", "ACP_MAX_PARKED=1")
	running, queued := r.send("c", fake.Wait("go")), r.sendText("c", "queued")
	r.sendText("c", "one too many").want(rejected, "ACP_MAX_QUEUED")
	r.open("go")
	running.want(done)
	queued.want(done)

	r.sendText("c", "").want(parked)
	r.sendText("c", "").want(rejected, "ACP_MAX_PARKED")
	r.send("c", fake.Ask("Which?", "a")).want(rejected, "ACP_MAX_PARKED")
	r.say("c", "not blocked by the rejected question")
}

func TestAParkedTaskExpires(t *testing.T) {
	r := start(t, fake.Script{}, "ACP_PARKED_TIMEOUT_MS=100")
	r.send("c", fake.Ask("Which?", "a")).want(parked).awaitStored(canceled).want(canceled, "ACP_PARKED_TIMEOUT_MS")
	r.say("c", "free again").wantSession("live")
	if logged := r.log("task.cancel"); len(logged) != 1 || logged[0].Budget.Turns != 1 {
		t.Errorf("logged %+v", logged)
	}
}

func TestAtTheAdapterLimitIdleGoesFirstThenAskingAndElseTheTaskWaits(t *testing.T) {
	r := start(t, fake.Script{}, "ACP_MAX_ADAPTERS=2")
	asking := r.send("asking", fake.Mark("asking"), fake.Ask("Which colour?", "red", "blue")).want(parked)
	r.send("idle", fake.Mark("idle")).want(done)

	var busy []*task
	for i, evicted := range []string{"idle", "asking"} {
		if !alive(r.mark(evicted)) {
			t.Fatalf("the %s adapter went too early", evicted)
		}
		busy = append(busy, r.send(fmt.Sprint("busy", i), fake.Say("busy"), fake.Wait("go")).until("busy"))
		r.wantGone(r.mark(evicted))
	}
	r.sendText("impatient", "hello").until("ACP_MAX_ADAPTERS").cancel().want(canceled)

	asking.stored().want(parked)
	asking.reply(parts.Text("blue")).until("ACP_MAX_ADAPTERS")
	r.open("go")
	busy[0].want(done)
	busy[1].want(done)
	if answer := asking.want(done).wantSession("resumed").answer(); !strings.Contains(answer, "> Which colour?") || !strings.HasSuffix(answer, "blue") {
		t.Errorf("the agent was prompted with %q", answer)
	}
}
