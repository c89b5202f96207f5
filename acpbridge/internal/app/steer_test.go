package app

import (
	"errors"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

// steer sends a message to the task, and follows it on a stream of its own.
func (k *task) steer(content ...*a2a.Part) *task {
	k.fixture.t.Helper()
	return (&task{fixture: k.fixture, info: k.info}).reply(content...)
}

func (k *task) wantSteeringRefused(text, phrase string) {
	k.fixture.t.Helper()
	_, err := k.fixture.client.SendMessage(k.fixture.ctx, &a2a.SendMessageRequest{
		Message: a2a.NewMessageForTask(a2a.MessageRoleUser, k.info, parts.Text(text)),
		Config:  &a2a.SendMessageConfig{ReturnImmediately: true},
	})
	if !errors.Is(err, a2a.ErrUnsupportedOperation) || !strings.Contains(err.Error(), phrase) {
		k.fixture.t.Errorf("the message gave %v, want a refusal with %q", err, phrase)
	}
}

func TestAMessageReachesTheRunningTurnAndNoOther(t *testing.T) {
	f := start(t, fake.Script{Steering: true})
	running := f.send("c", fake.Say("Going. "), fake.AwaitSteering(), fake.Say("{{result}} "), fake.GetFile(".attachments/a.txt"), fake.Say("{{result}}")).until("Going.")
	queued := f.send("c", fake.Say("Next.")).until("Queued")
	queued.wantSteeringRefused("Early", "still queued")
	running.wantSteeringRefused(" ", "empty")

	const want = "Going. Message from the caller:\n/logout attached"
	running.steer(parts.Text("/logout"), parts.File("a.txt", parts.MediaText, []byte("attached"))).want(done).wantAnswer(want)
	running.want(done).wantAnswer(want)
	queued.want(done).wantAnswer("Next.")
}

func TestSteeringThatTheAgentDoesNotTakeIsRefused(t *testing.T) {
	for phrase, script := range map[string]fake.Script{
		"cancel this task first": {},
		"just ending":            {Steering: true, OnSteer: []fake.Step{fake.Reply(`{"outcome":"promptRequired"}`)}},
		"could not add":          {Steering: true, OnSteer: []fake.Step{fake.Reply(`{"outcome":"failed"}`)}},
		"no images":              {Steering: true, OnSteer: []fake.Step{fake.Fail(-32600, "no images", nil)}},
	} {
		f := start(t, script)
		k := f.send("c", fake.Say("Going. "), fake.Wait("on"), fake.Say("Done.")).until("Going.")
		k.wantSteeringRefused("Left", phrase)
		f.open("on")
		k.want(done).wantAnswer("Going. Done.")
	}
}

func TestSteeringThatTheAgentDoesNotConfirmIsSaidInTheEnding(t *testing.T) {
	f := start(t, fake.Script{Steering: true, OnSteer: []fake.Step{fake.Reply(`{}`)}})
	k := f.send("c", fake.Say("Going."), fake.Wait("on")).until("Going.").steer(parts.Text("Left"))
	f.open("on")
	k.want(done, "did not confirm")
}
