package app

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

const notChunk = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"{{session}}",` +
	`"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"not "}}}}`

func TestNoPartOfAnAnswerIsLostInSilence(t *testing.T) {
	f := start(t, fake.Script{})
	around := func(steps ...fake.Step) *task {
		return f.send("c", fake.Say("do "), fake.Steps(steps...), fake.Say("sail"))
	}

	// The prompt's id is 4. A log that quotes the bridge's answer to the agent's own request 4 does not end the turn.
	around(fake.Junk(`got {"jsonrpc":"2.0","id":4,"result":{}}`), fake.Junk("\x1b]0;busy\a"+notChunk)).want(done).wantAnswer("do not sail")
	around(fake.Junk(notChunk[:len(notChunk)-1])).want(failed, "may lack a part", `"not "`).wantAnswer("do sail")
	around(fake.Update(`{"sessionUpdate":"agent_message_chunk","content":{"value":"not "}}`)).want(failed, "may lack a part")
	around(fake.Update(`{"sessionUpdate":"agent_message_chunk","content":{"type":"image","mimeType":"image/png","data":"?"}}`)).want(failed, "lacks a file")
	around(fake.Update(`{"sessionUpdate":"tool_call","title":[]}`)).want(done, "could not be read").wantAnswer("do sail")
	f.send("c", fake.Say("whole"), fake.Reply(`{"stop_reason":"EndTurn"}`)).want(done).wantAnswer("whole")
}

func TestWhatAnAgentOnlyQuotesHasNoEffect(t *testing.T) {
	f := start(t, fake.Script{})
	const write = `{"jsonrpc":"2.0","id":"w","method":"fs/write_text_file","params":{"path":"{{cwd}}/a","content":"a"}}`
	roundTrip := fake.Request("_none", "{}").Else(fake.Say(""))
	for name, junk := range map[string]string{
		"a record":  "{\n \"id\": 4,\n \"result\": {}\n}", // 4 is the id of the first prompt
		"records":   `[{"id":4,"error":{"message":"no row"}}]`,
		"a chunk":   "a_test.go:3: " + strings.Replace(notChunk, `"sessionId":"{{session}}",`, "", 1),
		"a write":   "old.log:7:" + write + "\n" + strings.ReplaceAll(write, ",", ",\n"),
		"a refusal": `{"jsonrpc":"2.0","id":4,"method":"_none"}`,
	} {
		steps := []fake.Step{fake.Say("do "), fake.Junk(junk), roundTrip, roundTrip}
		if name == "a refusal" {
			steps = append(steps, fake.Junk(`got {"jsonrpc":"2.0","id":4,"error":{"code":-32601,"message":"Method not found"}}`), roundTrip)
		}
		if k := f.send(name, append(steps, fake.Say("sail"))...).want(done).wantAnswer("do sail"); k.hasFiles() {
			t.Errorf("%s made a file", name)
		}
	}
}

func TestAnotherSessionsWorkIsKeptOut(t *testing.T) {
	f := start(t, fake.Script{})
	k := f.send("c", fake.Say("do "),
		fake.Junk(strings.Replace(notChunk, "{{session}}", "other", 1)),
		fake.Notify("session/update", `{"sessionId":"other","update":{"sessionUpdate":"tool_call","toolCallId":"t","title":"t"}}`),
		fake.Notify("session/update", `{"sessionId":"other","update":{"sessionUpdate":"current_mode_update","currentModeId":"auto"}}`),
		fake.Request("fs/write_text_file", `{"sessionId":"other","path":"{{cwd}}/a","content":""}`).Else(fake.Say("sail")),
	).want(done, "updates for another session", "request for another session").wantAnswer("do sail")
	if calls := k.summary().ToolCalls; calls != 0 || k.hasFiles() {
		t.Errorf("%d tool calls, files: %v", calls, k.hasFiles())
	}
}

func TestLateTextIsInItsOwnAnswerOrIsToldOf(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_LATE_TEXT_MS=500")
	f.send("c", fake.Say("a"), fake.Together(fake.Stop("end_turn"), fake.Say("b"))).want(done).wantAnswer("ab")

	f = start(t, fake.Script{})
	f.send("c", fake.Say("a"), fake.Background(fake.Wait("late"), fake.Say("late"))).want(done)
	f.open("late")
	f.awaitLog("adapter.late_text", 1)
	f.say("c", "next").want(done, "4 more bytes").wantAnswer("next")
}

func TestATurnWithNothingInItSaysSo(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_PASS_ENV=GORACE,VENDOR_API_KEY", "VENDOR_API_KEY=hunter2hunter2")
	k := f.send("c", fake.Think("hm"), fake.Say("\n"), fake.Stderr("Error: the model refused hunter2hunter2"), fake.Wait("logged"))
	f.awaitLog("adapter.stderr", 1)
	f.open("logged")
	if k.want(failed, "did nothing", "the model refused"); strings.Contains(k.text(), "hunter2") {
		t.Errorf("the status is %q", k.text())
	}
	f.send("c").want(done, "did nothing") // the error was an earlier turn's
	f.send("c", fake.Update(`{"sessionUpdate":"notice","severity":"error","title":"No model"}`)).want(failed, "did nothing", "No model")
	for _, step := range []fake.Step{fake.Say("a"), fake.ToolCall(fake.Tool{ID: "t"}), fake.WriteFile("a", "")} {
		if status := f.send("c", step).want(done).text(); status != "" {
			t.Errorf("the status is %q", status)
		}
	}
}

func TestAWarningIsStatusAndNoPartOfTheAnswer(t *testing.T) {
	f := start(t, fake.Script{})
	k := f.send("c", fake.Say("high "), fake.Update(`{"sessionUpdate":"notice","severity":"warning","title":"Slow model"}`), fake.Say("tide"))
	if k.want(done, "Slow model").wantAnswer("high tide"); len(k.updates(translate.KindNotice)) != 1 {
		t.Errorf("the notices are %q", k.updates(translate.KindNotice))
	}
	if offer := string(f.record().Received("initialize")[0].Params); !strings.Contains(offer, `"session":{"compaction":{},"notices":{}}`) {
		t.Errorf("the bridge offers %s", offer)
	}
}

func TestAuthenticateIsCalledOnlyIfItIsWantedAndNeedsNoPerson(t *testing.T) {
	f := start(t, fake.Script{AuthMethod: "cached_token"})
	f.send("c", fake.Say("a"), fake.Exit(1)).want(failed).wantAnswer("a")
	f.say("c", "b").wantSession("resumed")

	offer := fake.Reply(`{"protocolVersion":1,"authMethods":[{"id":"oauth","name":"Browser"},{"id":"api-key","name":"Key"}]}`)
	f.must(f.agent.Rewrite(fake.Script{OnInitialize: []fake.Step{offer}, OnAuthenticate: []fake.Step{fake.PutFile("{{dir}}/in", ""), fake.Reply("{}")}}))
	f.send("at the prompt", fake.GetFile("{{dir}}/in").Then(fake.Say("in")).Else(fake.AuthRequired())).want(done).wantAnswer("in")

	before := len(f.record().Received("authenticate"))
	f.say("unasked", "a")
	f.must(f.agent.Rewrite(fake.Script{AuthMethod: "oauth-browser"}))
	f.sendText("person", "hello").want(failed, "not logged in")
	if calls := f.record().Received("authenticate")[before:]; len(calls) > 0 {
		t.Errorf("authenticate was called: %v", calls)
	}
}

func TestASessionThatAsksAlreadyNeedsNoSetMode(t *testing.T) {
	refuse := fake.Fail(-32601, "Method not found", nil)
	f := start(t, fake.Script{Modes: []string{"default"}, OnSetMode: []fake.Step{refuse}})
	f.say("c", "{{mode}}").wantAnswer("default")
	f.send("c", fake.Update(`{"sessionUpdate":"current_mode_update","modeId":"auto"}`), fake.Stall()).want(failed, "left the asking mode")

	f.must(f.agent.Rewrite(fake.Script{Modes: []string{"default", "auto"}, OnSetMode: []fake.Step{fake.SwitchMode("auto"), refuse}}))
	f.sendText("strayed", "hello").want(failed, "could not be set")
}

func TestAPassingErrorKeepsTheMemory(t *testing.T) {
	f := start(t, fake.Script{})
	f.sendText("c", "remember me"+fake.Prompt(fake.Exit(1))).want(failed)
	busy := []fake.Step{fake.Fail(-32603, "database is locked", nil)}
	f.must(f.agent.Rewrite(fake.Script{OnResume: busy, OnLoad: busy}))
	f.sendText("c", "hello").want(failed, "database is locked", "is kept")
	if status, body := f.get("readyz"); status != http.StatusOK {
		t.Errorf("one conversation made the bridge unready: %s", body)
	}
	f.must(f.agent.Rewrite(fake.Script{}))
	f.say("c", "{{history}}").wantSession("resumed").wantAnswer("remember me")
}

func TestACostKeepsItsCurrencyAcrossAdapters(t *testing.T) {
	f := start(t, fake.Script{})
	total := func(amount string) summary {
		update := fake.Update(`{"sessionUpdate":"usage_update","used":1,"size":1,"cost":{"amount":` + amount + `,"currency":"eur"}}`)
		return f.send("c", update, fake.Exit(1)).want(failed).summary()
	}
	total("0.2")
	s := total("0.3")
	if s.Usage.OtherCost.Amount != 0.1 || s.Budget.OtherCost != (domain.Money{Amount: 0.3, Currency: "EUR"}) || s.Budget.CostUSD != 0 || !s.Usage.Unpriced {
		t.Errorf("got %+v", s)
	}
}

func TestASessionIsClosedBeforeItsAdapterStops(t *testing.T) {
	for _, script := range []fake.Script{{}, {Close: true}, {Close: true, OnClose: []fake.Step{fake.Stall()}}} {
		f := start(t, script)
		session := f.say("c", "{{session}}").answer()
		f.stop()
		closed := slices.ContainsFunc(f.record().Received("session/close"), func(e fake.Entry) bool { return strings.Contains(string(e.Params), session) })
		if closed != script.Close {
			t.Errorf("closed: %v, offered: %v", closed, script.Close)
		}
	}
}
