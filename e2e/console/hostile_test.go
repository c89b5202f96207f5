package console_test

import (
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// The tab fails the test if a page runs a script of this, or asks for one of its addresses.
func TestWhatCallersAndAgentsWriteStaysTextOnEveryPage(t *testing.T) {
	t.Parallel()
	markup := `"'><img id=planted src=http://planted.invalid/a onerror=alert(1)></pre></textarea><script>alert(2)</script>` + strings.Repeat("W", 90)
	text := markup + "\n\n![image](http://planted.invalid/b) [link](javascript:alert(3)) <http://planted.invalid/c> \u202e\n\n```" + markup + "\n" + markup + "\n```\n"
	const name = `<img id=planted src=x onerror=alert(4)>.html`
	tool := acpagent.Tool{
		ID: markup, Title: markup, Kind: "execute", Paths: []string{markup},
		Input:   object{"command": text, "cwd": markup, "env": object{markup: markup}, markup: text},
		Content: append(toolText(text), object{"type": "diff", "path": markup, "oldText": markup + " a", "newText": markup + " b"}),
	}
	field := object{"type": "string", "title": markup, "description": markup, "oneOf": []object{{"const": markup, "title": markup, "description": markup}}}
	s := newScene(t, acpagent.Script{Turns: [][]acpagent.Step{{
		acpagent.Think(text), acpagent.Say(text), acpagent.Plan(acpagent.PlanEntry{Content: markup}), acpagent.PutFile(name, text),
		acpagent.ToolCall(tool), acpagent.Permission(tool),
		acpagent.AskForm(text, object{"type": "object", "properties": object{markup: field, "action": object{"type": "string", "default": markup}}}),
		acpagent.Fail(-32603, markup, nil),
	}}}, noCommands)
	turn := s.bridge.A2A().Begin(strings.Repeat(text, 4), harness.InContext(`a&b="<c> #/../d`)).UntilState(a2a.TaskStateWorking)
	p := s.open(chatOf(turn))
	check := func(page, selector string) {
		t.Helper()
		p.Shows(selector, "onerror=alert")
		p.Until(`(document.querySelectorAll("details").forEach(fold => { fold.open = true }), document.querySelectorAll("[data-lazy]:not(:has(*))").length)`, "0")
		p.Until(`[...document.querySelectorAll("#planted, main :is(img, script, a[href^=javascript])")].map(e => e.outerHTML)`, "")
		p.look("hostile-" + page)
	}
	check("chat", ".approval")
	p.visit("/approval?id=" + p.request())
	check("approval", ".approval")
	p.Fill(".deny input", markup)
	p.submit(".deny button", "Deny")
	check("settled", "#settled")
	p.Click("#settled a", "Open the conversation")
	check("question", ".question")
	p.Click(".choice", "onerror")
	p.submit(".question button", "Answer")
	check("ending", ".entry-ending")

	p.Click("#views a", "Changes")
	check("files", ".file")
	if got := p.fetched(".file a[download]"); !strings.HasPrefix(got, "application/octet-stream\nattachment;") || !strings.HasSuffix(got, text) {
		t.Errorf("the download is %s", got)
	}
	_, query, _ := strings.Cut(chatOf(turn), "?")
	p.visit("/compare?" + query + "&" + query)
	check("compare", "#answers")
}
