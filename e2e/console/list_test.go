package console_test

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestAFirstRunSaysHowToStartAndAWrongAddressSaysSo(t *testing.T) {
	t.Parallel()
	s := newScene(t, acpagent.Script{})
	p := s.open("/")
	p.Shows("main", "No work yet")
	p.look("first-run")

	for path, cause := range map[string]string{
		"/nowhere": "The console has no page at this address.",
		pathOf("/conversation", "nobody", "", "gone"): "was not found",
		"/?state=bored": `"bored" is not one of the states`,
	} {
		p.visit(path)
		p.Shows("#cause", cause)
	}
	p.look("error")
}

const (
	approvalTitle = "Upgrade the payment client and publish the package"
	questionTitle = "Add a cache in front of the price service"
	runningTitle  = "Make the flaky checkout test pass"
	failedTitle   = "Explain <img src=x onerror=alert(1)> in the release notes"
	hebrewTitle   = "תקן את הבדיקה שנכשלת ב-main, בבקשה!"
	longTitle     = "Review my changes to the session store, and say whether the new locking can deadlock when two tabs sign out at the same moment"
)

// busyScene has two agents, two callers, two repositories, and a conversation in each kind of state.
func busyScene(t *testing.T) (*scene, harness.Agents) {
	f := harness.New(t)
	agents := f.FakeAgents(map[string]acpagent.Script{"claude": {}, "codex": {}})
	repos := filepath.Join(f.Dir, "src")
	for _, name := range []string{"shop", "docs"} {
		inFolder(t, f, filepath.Join(repos, name), firstCommit)
	}
	s := startScene(t, f, agents.Env().With(harness.Env{"ACP_REPOS": repos, "A2A_TOKENS": `{"laptop":"laptop-token-0123456789abcdef","ci":"ci-token-0123456789abcdef"}`}))
	begin := func(agent, caller, repo, title string) *harness.Turn {
		client := harness.DialA2A(t, s.bridge.At("/"+agent+"/"), caller+"-token-0123456789abcdef")
		first := client.Send(title, harness.WithOptions(harness.Options{"repo": filepath.Join(repos, repo)}))
		if listSteps[title] == nil {
			return first
		}
		return client.Begin(acpagent.Prompt(listSteps[title]...), harness.InContext(first.ContextID))
	}
	begin("codex", "laptop", "shop", longTitle).Finish().Want(a2a.TaskStateCompleted)
	begin("claude", "ci", "docs", failedTitle).Finish().Want(a2a.TaskStateFailed)
	begin("codex", "laptop", "docs", "\u200f"+hebrewTitle).Want(a2a.TaskStateCompleted)
	begin("codex", "ci", "shop", questionTitle).Finish().Want(a2a.TaskStateInputRequired)
	begin("claude", "laptop", "shop", approvalTitle).UntilAnswer("Publishing")
	begin("claude", "laptop", "shop", runningTitle).UntilAnswer("Looking")
	return s, agents
}

var listSteps = map[string][]acpagent.Step{
	approvalTitle: {acpagent.Say("Publishing"), acpagent.Permission(acpagent.EditTool("1", "/etc/npmrc", "registry"))},
	questionTitle: {acpagent.Ask("Should prices be cached for a minute or an hour?", "A minute", "An hour")},
	runningTitle:  {acpagent.ToolCall(acpagent.ShellTool("1", "go test ./checkout -count=50")), acpagent.Say("Looking"), acpagent.Wait("fixed")},
	failedTitle:   {acpagent.Fail(-32603, "the model is overloaded", nil)},
	longTitle:     {acpagent.Say("The mutex is safe."), acpagent.UsageUpdate(1000, 200000, 0.42)},
}

func (p *tab) lists(titles ...string) {
	p.scene.t.Helper()
	p.Await(".row-title", strings.Join(titles, "|"))
}

func TestTheListOfAllAgents(t *testing.T) {
	t.Parallel()
	s, agents := busyScene(t)
	p := s.open("/")
	everything := []string{approvalTitle, questionTitle, runningTitle, hebrewTitle, failedTitle, longTitle}

	t.Log("what waits for a person comes first, is counted, and leads to the decision")
	p.lists(everything...)
	p.Await(".group h2", "Needs you 2|At work 1|Ended 3")
	p.Until("document.title", "(2) Work · Ambassy")
	p.Await("#waiting b", "2")
	p.Until(`[...document.querySelectorAll(".row-decide")].map(a => a.pathname)`, "/approval,/conversation")
	p.Await("#needs-you .row:last-child .row-status", "Should prices be cached for a minute or an hour?")
	p.look("list")
	for _, scheme := range []string{"light", "dark"} {
		p.Prefer(scheme)
		p.Until(lowContrast, "")
	}

	t.Log("the search and each filter apply at once, and are in the URL and the history")
	p.Shortcut("/")
	p.Press("MUTEX")
	p.lists(longTitle)
	p.at("/?q=MUTEX")
	p.Until("document.activeElement.value", "MUTEX")
	p.Fill("#search", "nowhere to be found")
	p.Shows("#nothing", "No conversation matches")
	p.look("list-nothing")
	p.Click("#clear", "")
	p.at("/")
	p.Fill("[name=agent]", "codex")
	p.lists(questionTitle, hebrewTitle, longTitle)
	p.Fill("[name=caller]", "laptop")
	p.lists(hebrewTitle, longTitle)
	docs := p.Eval(`[...document.querySelector("[name=repo]").options].find(o => o.text.startsWith("docs")).value`)
	p.Fill("[name=repo]", docs)
	p.lists(hebrewTitle)
	p.at("/?repo=" + url.QueryEscape(docs) + "&agent=codex&caller=laptop")
	p.Reload()
	p.lists(hebrewTitle)
	p.look("list-filtered")
	p.Eval("history.back()")
	p.lists(hebrewTitle, longTitle)
	p.Until(`[...document.querySelectorAll("select")].map(s => s.value)`, ",codex,laptop,")
	p.Eval("history.forward()")
	p.lists(hebrewTitle)
	p.visit("/?state=Failed")
	p.lists(failedTitle)
	p.Until(`document.querySelector("[name=state]").value`, "failed")

	t.Log("the keyboard walks the list and picks two to compare")
	p.visit("/")
	p.Press("\t")
	p.Until("document.activeElement.textContent", "Skip to the content")
	p.Shortcut("j")
	p.Until("document.activeElement.pathname", "/approval")
	for _, key := range "jjjxkx" {
		p.Shortcut(string(key))
	}
	p.Await(".row:has(:checked) .row-title", runningTitle+"|"+hebrewTitle)
	p.Until(`(url => url.pathname + " " + url.searchParams.getAll("agent"))(new URL(document.getElementById("compare").href))`, "/compare codex,claude")
	p.look("list-picked")

	t.Log("a row that moves to another section keeps the focus and the pick")
	agents["claude"].Open("fixed")
	p.Await(".group h2", "Needs you 2|Ended 4")
	p.Until("document.activeElement.textContent", runningTitle)
	p.Await(".row:has(:checked) .row-title", runningTitle+"|"+hebrewTitle)

	p.Shortcut("?")
	p.Shows("dialog[open]", "Next and previous item")
	p.look("keys")
}

// lowContrast lists the texts whose contrast is under WCAG's 4.5.
const lowContrast = `(() => {
	const light = color => color.match(/[\d.]+/g).slice(0, 3).map(v => v / 255).map(v => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4)
		.reduce((sum, v, i) => sum + v * [.2126, .7152, .0722][i], .05);
	const behind = e => (color => color.startsWith("rgb(") ? color : behind(e.parentElement))(getComputedStyle(e).backgroundColor);
	return [...document.querySelectorAll("body *")]
		.filter(e => e.checkVisibility() && [...e.childNodes].some(n => n.nodeValue?.trim()))
		.filter(e => (ratio => Math.max(ratio, 1 / ratio))(light(getComputedStyle(e).color) / light(behind(e))) < 4.5)
		.map(e => e.outerHTML).join("\n");
})()`

func TestALongListIsPagedAndStaysPutUnderItsReader(t *testing.T) {
	t.Parallel()
	s := newScene(t, acpagent.Script{})
	client := s.bridge.A2A()
	// A task that is refused for its options needs no agent.
	add := func(i int) {
		client.Send(fmt.Sprintf("Task %d", i), harness.WithOptions(harness.Options{"repo": "/nowhere"}))
	}
	for i := range 53 {
		add(i)
	}
	p := s.open("/")
	p.Shows("#total", "50 of 53 conversations")

	row := browser.Match(".row-title", "Task 30")
	p.Eval(`document.documentElement.style.overflowAnchor = "none"`) // as in a browser that does not do it for us
	p.Eval(row + `.scrollIntoView({block: "center"})`)
	p.Eval(`getSelection().selectAllChildren(` + row + `)`)
	top := p.Eval("Math.round(" + row + ".getBoundingClientRect().top)")
	add(53)
	p.Shows("#total", "50 of 54 conversations")
	p.Until("Math.round("+row+".getBoundingClientRect().top)", top)
	p.Until("getSelection()", "Task 30")

	p.Click("#next-page", "")
	p.lists("Task 3", "Task 2", "Task 1", "Task 0")
	p.Click("#first-page", "")
	p.Shows(".row-title", "Task 53")
}
