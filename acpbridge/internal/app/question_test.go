package app

import (
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestAQuestionParksTheTaskAndTheReplyContinuesTheTurn(t *testing.T) {
	f := start(t, fake.Script{})
	k := f.send("c", fake.Wait("queued"), fake.Ask("Which colour?", "red", "blue"), fake.Ask("Which size?", "S", "L"))
	queued := f.sendText("c", "queued before the question")
	f.open("queued")
	k.want(parked, "Which colour?", "1. red", "2. blue")
	for _, other := range []*task{queued, f.sendText("c", "sent after it"), f.sendText("c", "")} {
		other.want(rejected, string(k.info.TaskID))
	}

	k.reply(parts.Text("green")).want(parked, `"green" is not one of the choices`, "Which colour?")
	k.reply(parts.Text("Blue")).want(parked, "Which size?")
	k.reply(a2a.NewDataPart(map[string]any{"answer": "L"})).want(done).stored().wantAnswer("blueL")
	if prompts := len(f.record().Prompts()); prompts != 1 {
		t.Errorf("%d prompts", prompts)
	}
}

func TestAReplyIsAcceptedTheInstantTheQuestionIsSeen(t *testing.T) {
	f := start(t, fake.Script{})
	k := f.send("c", fake.Repeat(100, fake.Ask("Again?", "y")))
	for range 100 {
		for k.status.State != parked {
			k.read()
		}
		k.status = a2a.TaskStatus{}
		k.reply(parts.Text("y"))
	}
	k.want(done).stored().wantAnswer(strings.Repeat("y", 100))
}

func TestAReplyToAQuestionWhoseTurnIsGoneIsANewPrompt(t *testing.T) {
	ask := fake.Ask("Which colour?", "red")
	for name, c := range map[string]struct {
		steps []fake.Step
		end   func(*fixture)
	}{
		"the agent crashed": {[]fake.Step{fake.Mark("asking"), ask}, func(f *fixture) { f.must(syscall.Kill(f.mark("asking"), syscall.SIGKILL)) }},
		"the agent gave up": {[]fake.Step{fake.Background(fake.Ask("Which colour?", "red").Else(fake.Mark("told"))), fake.Wait("go")}, func(f *fixture) { f.open("go") }},
		"it did not wait": {[]fake.Step{fake.Request("elicitation/create", `{"mode":"form","message":"m","_meta":{"codex":{"delivery":"async"}},
			"requestedSchema":{"properties":{"q":{"type":"string","title":"Which colour?"}}}}`)}, func(*fixture) {}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, fake.Script{})
			k := f.send("c", c.steps...).want(parked, "Which colour?")
			c.end(f)
			f.eventually("the conversation is free again", func() bool {
				other := f.sendText("c", "other work")
				for other.read() {
				}
				return other.status.State == done
			})

			k.reply(parts.Text(" ")).want(parked, "Which colour?")
			k.reply(parts.Text("red")).want(done)
			if answer := k.answer(); !strings.Contains(answer, "Which colour?") || !strings.HasSuffix(answer, "red") || k.summary().Usage.Turns != 2 {
				t.Errorf("the agent was prompted with %q", answer)
			}
		})
	}
}

// Nobody reads a parked task, so the final status has to say what became of its turn.
func TestWhatEndedATurnBehindItsQuestionIsTold(t *testing.T) {
	for cause, step := range map[string]fake.Step{"out of memory": fake.Crash("out of memory"), "ACP_MAX_OUTPUT_BYTES": fake.Flood(5000)} {
		t.Run(cause, func(t *testing.T) {
			f := start(t, fake.Script{}, "ACP_MAX_OUTPUT_BYTES=1000")
			k := f.send("c", fake.Background(fake.Ask("Which?", "a")), fake.Wait("go"), step, fake.Stall()).want(parked)
			f.open("go")
			f.awaitLog("prompt.stop", 1)
			k.reply(parts.Text("a")).want(done, "new prompt", cause)
		})
	}
}

func TestTheCallerIsNeverAskedForAnApproval(t *testing.T) {
	f := start(t, fake.Script{})
	for _, request := range []string{
		`{"mode":"form","message":"Run it?","_meta":{"codex_approval_kind":"mcp_tool_call"},"requestedSchema":{"properties":{}}}`,
		`{"mode":"url","message":"Log in","elicitationId":"e","url":"http://127.0.0.1/"}`,
	} {
		f.send("c", fake.Request("elicitation/create", request), fake.Say("{{result}}")).want(done).wantAnswer(`{"action":"decline"}`)
	}
}
