package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

type object = map[string]any

func chatOf(turn *harness.Turn) string { return pathOf("/conversation", "custom", "", turn.ContextID) }

// submit presses a form's button once a person could have seen it.
func (p *tab) submit(selector, text string) {
	p.scene.t.Helper()
	p.Until(`document.readyState == "complete" && !document.querySelector("form[aria-busy]") && Boolean(`+browser.Match(selector, text)+")", "true")
	p.settle()
	p.Click(selector, text)
}

func toolText(text string) []object {
	return []object{{"type": "content", "content": object{"type": "text", "text": text}}}
}

const (
	atEnd = `scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 2`

	reportInMarkdown = "## The cause\n\nThe test **raced** the cache's `Vec<T>` of timers, as [the docs](https://pkg.go.dev/time) warn.\n\n" +
		"- [x] Stop the timer\n- [ ] Remove the sleep\n\n```go\nif !timer.Stop() {\n\t<-timer.C\n}\n```\n\n" +
		"| Run | Before | After |\n|---|--:|--:|\n| `-count=500` | 31 failed | 0 failed |\n\n" +
		"הבדיקה עוברת עכשיו, גם עם `-race`.\n\n1. המטמון נסגר בזמן\n2. אין יותר המתנה\n"
)

func TestAConversationReadsLikeAChatAndTakesSteeringFollowUpsAndACancel(t *testing.T) {
	t.Parallel()
	plan := func(second string) acpagent.Step {
		return acpagent.Plan(acpagent.PlanEntry{Content: "Reproduce the failure", Status: "completed"}, acpagent.PlanEntry{Content: "Fix the race", Status: second})
	}
	s := newScene(t, acpagent.Script{Steering: true, Turns: [][]acpagent.Step{{
		acpagent.Think("**Finding the race**\n\nThe timer may fire after *Close*."),
		acpagent.Say("I will run the test many times first."),
		plan("in_progress"),
		acpagent.ToolCall(acpagent.Tool{ID: "1", Title: "Read cache/cache.go", Kind: "read", Status: "completed"}),
		acpagent.ToolCall(acpagent.Tool{ID: "2", Title: "go test -count=500 ./cache", Kind: "execute", Status: "in_progress", Input: object{"command": "go test -count=500 ./cache"}}),
		acpagent.AwaitSteering(),
		acpagent.ToolUpdate(acpagent.Tool{ID: "2", Status: "failed", Content: toolText("\x1b[31m--- FAIL\x1b[0m: TestExpiry (0.01s)\r\n    got 1 entry, want 0")}),
		acpagent.ToolCall(acpagent.Tool{ID: "3", Title: "Edit cache/cache.go", Kind: "edit", Status: "completed", Content: []object{
			{"type": "diff", "path": "cache/cache.go", "oldText": "func (c *Cache) Close() {\n\tc.timer.Reset(0)\n}", "newText": "func (c *Cache) Close() {\n\tc.timer.Stop()\n}"},
		}}),
		plan("completed"), acpagent.Say(reportInMarkdown), acpagent.UsageUpdate(100, 1000, 0.42), acpagent.Usage(acpagent.Tokens{Input: 12000, Output: 345}),
	}, {
		acpagent.Fail(-32603, "the model is overloaded", nil),
	}, {
		acpagent.Say("Starting again."), acpagent.Stall(),
	}}})
	turn := s.bridge.A2A().Begin("Make the flaky cache test pass").UntilAnswer("first.")
	p := s.open(chatOf(turn))
	p.Shows("#plan", "1 of 2 done")
	p.Click("summary", "go test")
	p.Shows("#timeline", "command")
	p.look("chat-running")

	p.Fill("#message", "Do not add a sleep")
	p.submit("#composer button", "Steer")
	p.Shows(".entry-steer", "Operator")
	p.Await(".output", "--- FAIL: TestExpiry (0.01s)\n    got 1 entry, want 0") // the fold stayed open, and follows its call
	p.Await(".entry-tool .badge", "Failed")
	p.Await("#cost", "$0.42")
	p.Await(".entry-ending .badge", "Completed")
	p.Await(".entry-answer .address", "(pkg.go.dev)")
	p.Until(`getComputedStyle(document.querySelector(".entry-answer ol")).direction`, "rtl")
	p.Click("summary", "Edit cache")
	p.Await("ins mark", "Stop")
	p.Click("summary", "Thought")
	p.Await(".entry-thought em", "Close")
	p.Eval(`navigator.clipboard.writeText = async text => { window.copied = text }`)
	p.Click(".code button", "Copy")
	p.Until("window.copied", "if !timer.Stop() {\n\t<-timer.C\n}")
	// A page without TLS has no clipboard to write to.
	p.Eval(`(delete Navigator.prototype.clipboard, window.copied = "", addEventListener("copy", e => { window.copied = e.clipboardData.getData("text/plain") }))`)
	p.Tap(".code button", "Copy")
	p.Until("window.copied", "if !timer.Stop() {\n\t<-timer.C\n}")
	p.look("chat-done")

	p.Fill("#message", "ועכשיו עדכן את התיעוד")
	p.submit("#composer button", "Follow up")
	p.Shows(".entry-ending .notice.bad", "the model is overloaded")
	p.Await("#state", "Failed")
	p.Until(`document.getElementById("message").value`, "")

	p.Fill("#message", "Try again")
	p.submit("#composer button", "Follow up")
	p.Shows("#timeline", "Starting again.")
	p.Click(".open-task button", "Cancel task")
	p.Await(".entry-ending .badge", "Completed|Failed|Cancelled")
	p.Shows(".entry:last-child", "Cancelled by the operator. console:")
	p.Await(".entry-notice", "")
	p.Eval(`document.getElementById("now").scrollIntoView()`)
	p.look("chat-endings")
}

func TestAQuestionIsAnsweredByItsFormAndNeverByWhatWasTypedBefore(t *testing.T) {
	t.Parallel()
	form := object{"type": "object", "required": []string{"store"}, "properties": object{
		"store": object{"type": "string", "title": "Database", "oneOf": []object{
			{"const": "pg", "title": "PostgreSQL", "description": "Needs a server"}, {"const": "lite", "title": "SQLite", "description": "One file"},
		}},
		"extras":  object{"type": "array", "items": object{"type": "string", "enum": []string{"cache", "search"}}, "default": []string{"cache"}},
		"workers": object{"type": "integer", "minimum": 1, "maximum": 8, "default": 2},
		"migrate": object{"type": "boolean", "title": "Migrate the old data"},
		"token":   object{"type": "string", "format": "password"},
	}}
	s := newScene(t, acpagent.Script{Steering: true, Turns: [][]acpagent.Step{{
		acpagent.Say("Looking. "), acpagent.Wait("ask"), acpagent.AskForm("Where should the **orders** live?", form),
		acpagent.AskForm("Go on?", object{"type": "object", "properties": object{}}),
	}}})
	client := s.bridge.A2A()
	turn := client.Begin("Store the orders").UntilAnswer("Looking.")
	p := s.open(chatOf(turn))
	p.Fill("#message", "half a thought")
	p.Shows("#composer", "Steering reaches")
	steer := p.Eval(`document.querySelector("#composer [formaction]").formAction`)
	s.agent.Open("ask")
	p.Shows(".question", "Where should the orders live?")
	p.Await("#composer button", "Queue follow-up")
	p.Until(`document.activeElement.value`, "half a thought")
	if refusal := p.post(steer, "text=pg"); !strings.Contains(refusal, "asked a question meanwhile") {
		t.Errorf("steering from a page that is out of date: %s", refusal)
	}

	p.Click(".choice", "SQLite")
	p.Click(".choice", "cache")
	p.Click(".choice", "Yes")
	p.Fill("[type=password]", "hunter2")
	p.Fill("[type=number]", "9")
	p.submit(".question button", "Answer")
	p.Shows(".question .form-error", "at most 8")
	p.look("question")
	p.Until(`JSON.stringify(localStorage).includes("hunter2")`, "false")
	p.Fill("[type=number]", "")
	p.submit(".question button", "Answer")
	p.Shows(".question", "Go on?")
	p.submit(".question button", "No")
	p.Await("#state", "Completed")
	if got, want := client.Get(turn.TaskID).Answer(), `{"extras":[],"migrate":true,"store":"lite","token":"hunter2","workers":2}`; !strings.Contains(got, want) || !strings.Contains(got, "decline") {
		t.Errorf("the agent got %s, want %s and a no", got, want)
	}
	p.Until(`document.getElementById("message").value`, "half a thought")
}

// post sends a form as a page would that has not caught up, and returns the answer.
func (p *tab) post(url, form string) string {
	p.scene.t.Helper()
	p.Eval(fmt.Sprintf(`(window.answered = "", fetch(%q, {method: "POST", headers: {"Ambassy-Key": localStorage.getItem("ambassy-key")}, body: new URLSearchParams(%q)})
		.then(response => response.text()).then(text => { window.answered = text }))`, url, form+"&messageId=late"))
	p.Until(`window.answered != ""`, "true")
	return p.Eval("window.answered")
}

func TestALongConversationOpensAtItsEndAndEveryPlaceCanBeReached(t *testing.T) {
	t.Parallel()
	var steps []acpagent.Step
	for i := range 400 {
		steps = append(steps, acpagent.ToolCall(acpagent.Tool{ID: fmt.Sprint(i), Title: fmt.Sprint("Step ", i), Kind: "read", Status: "completed"}))
	}
	steps[0] = acpagent.ToolCall(acpagent.Tool{ID: "0", Title: "Step 0", Kind: "read", Status: "pending"})
	steps = append(steps, acpagent.Say("One."), acpagent.Wait("two"), acpagent.ToolStatus("0", "in_progress"), acpagent.Say("\n\nTwo."),
		acpagent.Wait("three"), acpagent.ToolStatus("0", "failed"), acpagent.Say("\n\nThree."))
	s := newScene(t, acpagent.Script{Turns: [][]acpagent.Step{steps}})
	turn := s.bridge.A2A().Begin("Read everything").UntilAnswer("One.")
	p := s.open(chatOf(turn))
	p.Shows("#timeline", "One.")
	p.Go("about:blank")
	p.visit(chatOf(turn))
	p.Await(".earlier", "Earlier entries (252)")
	s.agent.Open("two")
	p.Shows("#timeline", "Two.")
	p.Until(atEnd, "true")

	p.Eval("scrollTo(0, 0)")
	p.Click(".earlier", "")
	p.Await(".earlier", "Earlier entries (102)")
	p.Click(".earlier", "")
	p.Shows(".entry-prompt", "Read everything")
	place := p.Eval("scrollY")
	s.agent.Open("three")
	p.Await(".entry-ending .badge", "Completed")
	p.Await(".entry-tool .badge", "Failed") // what was loaded later is kept current too
	p.Until("scrollY", place)
	p.Until(`[...document.querySelectorAll(".tool-title")].filter((title, i) => title.textContent == "Step " + i).length`, "400")

	p.Go(p.Eval(`document.querySelector(".entry-prompt a").href`))
	p.Shows(":target", "Read everything")
	p.Click("#later a", "Later entries")
	p.Shows(".entry", "Step 149")
}
