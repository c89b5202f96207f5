package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
)

const operator = "console:phone"

func refTo(contextID string) domain.Ref {
	return domain.Ref{Agent: "custom", Key: domain.Key{ContextID: contextID}}
}

func (f *fixture) wantRefusal(err error, sentence string) {
	f.t.Helper()
	if err == nil || !strings.Contains(err.Error(), sentence) {
		f.t.Errorf("got %v, want a refusal with %q", err, sentence)
	}
}

// wantActions compares the log with actions such as "cancel", or "cancel!" for one that was refused.
func (f *fixture) wantActions(want ...string) {
	f.t.Helper()
	var got []string
	for _, e := range f.awaitLog("operator.action", len(want)) {
		if e.Actor != operator {
			f.t.Errorf("%s has the actor %q", e.Action, e.Actor)
		}
		if e.Refused != "" {
			e.Action += "!"
		}
		got = append(got, e.Action)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("the log has %v, want %v", got, want)
	}
}

func (f *fixture) openTasks(contextID string) []admin.OpenTask {
	f.t.Helper()
	open, err := f.bridge.admin.OpenTasks(f.ctx, refTo(contextID))
	f.must(err)
	return open
}

func TestTheOperatorsAnswerReachesOnlyItsOwnQuestion(t *testing.T) {
	f := start(t, fake.Script{Steering: true})
	k := f.send("c", fake.Ask("Which colour?", "red", "blue"), fake.Ask("Which again?", "red", "blue")).want(parked)
	api, ref, id := f.bridge.admin, refTo("c"), k.info.TaskID
	k.reply(parts.Text("pink")).want(parked)
	first := f.openTasks("c")[0].Question
	if first.Text != "Which colour?" || !strings.HasSuffix(first.Problem, `"pink" is not one of the choices.`) || len(first.Form.Fields[0].Choices) != 2 {
		t.Fatalf("the question is %+v", first)
	}
	answer := func(messageID, question, colour string) error {
		return api.Answer(f.ctx, operator, ref, id, admin.Reply{Message: admin.Message{ID: messageID}, Question: question, Fields: map[string]any{"answer": colour}})
	}

	f.wantRefusal(answer("1", first.ID, "green"), `that answer does not fit: answer: "green" is not one of the choices`)
	f.wantRefusal(api.Steer(f.ctx, operator, ref, id, admin.Message{ID: "2", Text: "red"}), "has asked a question meanwhile")
	_, err := api.FollowUp(f.ctx, operator, ref, admin.Message{ID: "3", Text: "more"})
	f.wantRefusal(err, "a task of this conversation waits for the answer")
	f.must(answer("1", first.ID, "blue"))
	k.awaitStored(parked)
	f.must(answer("1", first.ID, "blue")) // a retry
	f.wantRefusal(answer("1", first.ID, "red"), "this form has been sent already")
	f.wantRefusal(answer("4", first.ID, "blue"), "the question has changed")
	f.must(answer("4", f.openTasks("c")[0].Question.ID, "red"))
	k.awaitStored(done).wantAnswer("bluered")
	f.wantRefusal(answer("5", first.ID, "red"), "the task has ended meanwhile")
	f.wantActions("answer!", "steer!", "follow_up!", "answer", "answer", "answer!", "answer!", "answer", "answer!")
}

func TestTheOperatorSteersFollowsUpAndCancelsInTheCallersSight(t *testing.T) {
	f := start(t, fake.Script{Steering: true})
	k := f.send("c", fake.Say("Going. "), fake.AwaitSteering(), fake.Say("{{result}}"), fake.Stall()).until("Going.")
	api, ref, id := f.bridge.admin, refTo("c"), k.info.TaskID

	var taps sync.WaitGroup
	var queued [2]a2a.TaskID
	for i := range queued {
		taps.Go(func() { queued[i], _ = api.FollowUp(f.ctx, operator, ref, admin.Message{ID: "1", Text: "next"}) })
	}
	taps.Wait()
	if open := f.openTasks("c"); len(open) != 2 || open[0].ID != id || !open[0].Steerable || open[1].Steerable || queued != [2]a2a.TaskID{open[1].ID, open[1].ID} {
		t.Fatalf("a double tap gave %v, and these are open: %+v", queued, open)
	}
	f.wantRefusal(api.Steer(f.ctx, operator, ref, queued[0], admin.Message{ID: "2", Text: "early"}), "the task is still queued")
	f.wantRefusal(api.Answer(f.ctx, operator, ref, id, admin.Reply{Message: admin.Message{ID: "2", Text: "yes"}}), "no longer open")
	f.must(api.Steer(f.ctx, operator, ref, id, admin.Message{ID: "2", Text: "turn\r\nleft\r\n"}))
	k.until("turn\nleft")

	f.must(api.Cancel(f.ctx, operator, ref, queued[0]))
	if err := api.Cancel(f.ctx, operator, refTo("other"), id); !errors.Is(err, admin.ErrNotFound) {
		t.Errorf("a cancel in another conversation gave %v", err)
	}
	f.must(api.Cancel(f.ctx, operator, ref, id))
	f.must(api.Cancel(f.ctx, operator, ref, id))
	k.want(canceled, "by the operator")
	asking := f.send("c", fake.Ask("Well?", "y")).want(parked)
	f.must(api.Cancel(f.ctx, operator, ref, asking.info.TaskID))
	asking.stored().want(canceled, "The operator")
	f.wantRefusal(api.Cancel(f.ctx, operator, ref, f.say("c", "hi").info.TaskID), "already ended")

	if _, err := api.FollowUp(f.ctx, operator, refTo("other"), admin.Message{ID: "3", Text: "next"}); !errors.Is(err, admin.ErrNotFound) {
		t.Errorf("a follow-up to nothing gave %v", err)
	}
	f.wantActions("follow_up", "follow_up", "steer!", "answer!", "steer", "cancel", "cancel!", "cancel", "cancel", "cancel!", "follow_up!")
}

func TestATaskStartsOnlyWithOptionsThatCanBeKept(t *testing.T) {
	f := start(t, fake.Script{}, `A2A_TOKENS={"bob":"bobs-token","alice":"alices-token"}`, "ACP_REPOS="+t.TempDir())
	api := f.bridge.admin
	begin := func(caller, text string, o options.Options) ([]domain.Ref, error) {
		return api.Start(f.ctx, operator, admin.NewTask{Message: admin.Message{ID: "1", Text: text}, Caller: caller, Tries: []admin.Try{{Agent: "custom", Options: o}}})
	}
	if fmt.Sprint(api.Callers) != "[alice bob]" {
		t.Errorf("the callers are %q", api.Callers)
	}
	var logged []string
	for _, c := range []struct {
		caller, text string
		options      options.Options
		refusal      string
	}{
		{"", "hi", options.Options{}, "nobody could fetch the work"},
		{"bob", " \r\n", options.Options{}, "write what the agent should do"},
		{"bob", "hi", options.Options{Repo: f.dir}, "not in a folder that ACP_REPOS allows"},
		{"bob", "hi", options.Options{ReadOnly: new(true)}, "ACP_CONFINE is off"},
		{"bob", "hi", options.Options{MaxCostUSD: new(-1.0)}, "above 0"},
		{"bob", "hi", options.Options{MaxCostUSD: new(1.0)}, "no API key"},
	} {
		_, err := begin(c.caller, c.text, c.options)
		f.wantRefusal(err, c.refusal)
		logged = append(logged, "start!")
	}

	started, err := begin("bob", "hi", options.Options{})
	again, errAgain := begin("bob", "hi", options.Options{})
	if f.must(errors.Join(err, errAgain)); started[0].Owner != "bob" || !slices.Equal(started, again) {
		t.Errorf("started %v, and on a retry %v", started, again)
	}
	if ended := f.awaitLog("task.finish", 1); ended[0].ContextID != started[0].ContextID || len(f.log("task.start")) != 1 {
		t.Errorf("%+v ended, of %+v", ended, f.log("task.start"))
	}
	f.wantActions(append(logged, "start", "start")...)
}

func TestAVerdictThatComesTooLateIsOnRecordToo(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_APPROVAL=ask", "ACP_ALLOW_EXECUTE=false")
	k, api := f.send("c", fake.CreateTerminal(fake.Terminal{Command: "true"})).until("Waiting for the operator"), f.bridge.admin
	waiting, _ := api.Approvals.Snapshot()
	id := waiting.Waiting[0].ID
	_, err := api.Decide(operator, approval.Answer{ID: id})
	f.must(err)
	_, err = api.Decide(operator, approval.Answer{ID: id, Approve: true})
	f.wantRefusal(err, "is waiting")

	f.wantActions("deny", "approve!")
	if late := f.log("operator.action")[1]; late.TaskID != string(k.info.TaskID) {
		t.Errorf("it is logged as %+v", late)
	}
	if request, decision, err := api.Approval(id); err != nil || decision.Outcome != approval.Denied || decision.Actor != operator || request.ContextID != "c" {
		t.Errorf("it is remembered as %+v, %+v, %v", request, decision, err)
	}
}

func TestTheTranscriptNamesTheOperatorAndNoCallerCanPassForOne(t *testing.T) {
	f := start(t, fake.Script{Steering: true})
	api, ref := f.bridge.admin, refTo("c")
	forge := func(info a2a.TaskInfo) {
		message := a2a.NewMessageForTask(a2a.MessageRoleUser, info, parts.Text("y"))
		message.Metadata = map[string]any{"actor": operator}
		_, err := f.client.SendMessage(f.ctx, &a2a.SendMessageRequest{Message: message, Metadata: message.Metadata})
		f.must(err)
	}
	forge(a2a.TaskInfo{ContextID: "c"})
	id, err := api.FollowUp(f.ctx, operator, ref, admin.Message{ID: "1", Text: fake.Prompt(fake.Ask("One?", "y"), fake.Ask("Two?", "y"), fake.Say("Going."), fake.Stall())})
	f.must(err)
	k := &task{fixture: f, info: a2a.TaskInfo{TaskID: id, ContextID: "c"}}
	k.awaitStored(parked)
	forge(k.info)
	f.must(api.Answer(f.ctx, operator, ref, id, admin.Reply{Message: admin.Message{ID: "2", Text: "y"}, Question: f.openTasks("c")[0].Question.ID}))
	k.subscribe().until("Going.")
	f.must(api.Steer(f.ctx, operator, ref, id, admin.Message{ID: "3", Text: "left"}))
	var taps sync.WaitGroup
	for range 2 {
		taps.Go(func() { _ = api.Cancel(f.ctx, operator, ref, id) }) // the transcript shows whether one worked
	}
	taps.Wait()

	var got []string
	f.eventually("the cancel is in the transcript", func() bool {
		transcript, err := api.Transcript(f.ctx, ref, domain.TranscriptQuery{})
		f.must(err)
		got = nil
		for _, entry := range transcript.Entries {
			if entry.Actor != "" || entry.Kind == domain.EntryPrompt || entry.Kind == domain.EntryReply {
				got = append(got, string(entry.Kind)+":"+strings.TrimPrefix(entry.Actor, "console:"))
			}
		}
		return len(got) > 5
	})
	if want := "prompt: prompt:phone reply: reply:phone steer:phone ending:phone"; strings.Join(got, " ") != want {
		t.Errorf("the transcript has %v, want %s", got, want)
	}
}
