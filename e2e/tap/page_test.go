package tap_test

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/a2aagent"
)

func TestPageFollowsTasksAndWorksByKeyboard(t *testing.T) {
	const markup = `<img src="/x" onerror="document.title='run'"><script>document.title='run'</script>`
	agent := a2aagent.New(t, a2aagent.Script{OnSend: [][]a2aagent.Step{
		{a2aagent.Task(), a2aagent.Working(markup), a2aagent.Artifact("answer", "one "), a2aagent.Wait("go on"), a2aagent.Append("answer", markup), a2aagent.Completed()},
		{a2aagent.Task(), a2aagent.Append("orphan", "x"), a2aagent.Completed()},
		{a2aagent.Task(), a2aagent.Completed()},
	}})
	tap := harness.New(t).Wiretap(agent.URL)
	client, page := tap.A2A(), openPage(t, tap)
	page.Await("#status, #empty-title", "live|No traffic yet")

	// Two subscribers get every chunk, and the artifact still has each once.
	first := client.Begin("first", harness.InContext("alpha"))
	page.Await(".artifact .words", "one ")
	second := client.Subscribe(first.TaskID)
	page.Await(".exchange .chip.busy:not(.row *)", "open|open")
	page.TabTo(".row.frame button")
	page.Press(kb.Enter)
	agent.Open("go on")
	first.Finish()
	second.Finish()
	page.Await("#timeline .chip", "SUBMITTED|WORKING|COMPLETED")
	page.Await(".artifact .words", "one "+markup)
	if got := page.Eval(`[document.title, document.querySelectorAll("main img, main script").length]`); got != "wiretap,0" {
		t.Errorf("captured text became markup: %s", got)
	}
	// The frame that was opened before the updates is still open, and has the focus.
	page.Await(".row:focus-within .body", tap.AwaitLog("wire", "frame", 1)[0].Text("body"))

	client.Send("second", harness.InContext("beta"))
	client.Send("third", harness.InContext("alpha"))
	page.Await(".context h2, .thread .title", "Context alpha|third|first|Context beta|second")
	page.Await("#title", "first")
	page.TabTo(".thread")
	page.Press(kb.ArrowDown)
	page.Await("#title, .fault .label", "second|unknown_artifact")

	page.Shortcut("/")
	page.Press("THIRD alpha")
	page.Await(".thread .title", "third")
	page.Press("x")
	page.Await("#empty-title", "Nothing matches the filter")
	page.Press(kb.Escape)
	page.TabTo("#problems")
	page.Press(" ")
	page.Await(".thread .title", "second")
	page.Press(" ")

	page.TabTo("#pause")
	page.Press(kb.Enter)
	client.Send("fourth", harness.InContext("beta"))
	page.Await("#status, .thread .title", "paused|third|first|second")
	page.Press(kb.Enter)
	page.Await("#status, .thread .title", "held|fourth|second|third|first")
	page.Press(kb.Escape)
	page.Await("#status, #title", "live|fourth")

	page.Prefer("light")
	light := page.Eval("getComputedStyle(document.body).backgroundColor")
	if page.Prefer("dark"); page.Eval("getComputedStyle(document.body).backgroundColor") == light {
		t.Error("dark looks like light")
	}
}

func TestPageNeedsItsLinkAndCopiesAsCurl(t *testing.T) {
	harness.Need(t, "curl")
	const token = "sesame-1234"
	agent := a2aagent.New(t, a2aagent.Script{Token: token})
	tap := harness.New(t).Wiretap(agent.URL, harness.Env{"TAP_HOST": "0.0.0.0", "A2A_TOKEN": token})
	url := strings.Replace(tap.URL, "0.0.0.0", "127.0.0.1", 1)
	body := "\t\r\n" + strings.Replace(streamRequest, `"go"`, "\"it's $(echo run) `echo run` \\\\ \u009b é!\"", 1)
	response, err := post(t, url+"?q=[1]'", strings.NewReader(body), "Authorization: Bearer "+token, "X-Note: '$HOME'")
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, response.Body)
	_ = response.Body.Close()

	page := openTab(t, url)
	page.Do(chromedp.Navigate(url + "_tap/"))
	page.Await("h1, .thread", "This page needs its login link")
	page.Screenshot("login")
	page.Do(chromedp.Navigate(loginLink(tap)))
	page.Await("#status", "live")
	if got := page.Eval("[location.href, document.cookie]"); got != url+"_tap/," {
		t.Errorf("the address and the cookies that a script sees: %s", got)
	}
	page.Do(chromedp.Reload())
	page.Await("#status", "live")
	page.TabTo(".curl")
	page.Press(kb.Enter)
	page.Await(".command p", "Copied.")

	command := page.Texts(".command pre")
	if strings.Contains(command, token) || strings.ContainsAny(command, "\t\r\u009b") {
		t.Errorf("not safe to paste: %q", command)
	}
	shell := exec.CommandContext(harness.Context(t), harness.Need(t, "bash"), "-c", command)
	shell.Dir, shell.Env = t.TempDir(), []string{"A2A_TOKEN=" + token, "PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	if out, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if sent := agent.Requests(a2aagent.Send); len(sent) != 2 || sent[1].Body != body || sent[1].Path != sent[0].Path || sent[1].Header.Get("X-Note") != "'$HOME'" {
		t.Errorf("%s\nsent %+v", command, sent)
	}
}

// TestPageShowsRevisor also makes the picture in the manual.
func TestPageShowsRevisor(t *testing.T) {
	r := harness.New(t)
	delay := "0"
	if *browser.Screenshots != "" {
		delay = "600"
	}
	tap := r.Wiretap(r.Revisor(harness.Env{"REVISOR_STEP_DELAY_MS": delay}).URL)
	client := tap.A2A()
	tap.Get("/.well-known/agent-card.json")
	if response, err := post(t, tap.URL, strings.NewReader(streamRequest), "A2A-Version: "); err == nil {
		_ = response.Body.Close()
	}
	client.Send("How long is this sentence?", harness.InContext("release-notes"))
	client.Cancel(client.Send(" ", harness.InContext("release-notes")).TaskID)
	parked := client.Send(" ", harness.InContext("blog-draft"))
	client.Send("Agents talk to agents.", harness.ReplyTo(parked)).Want(a2a.TaskStateCompleted)

	page := openPage(t, tap)
	page.Await("#timeline .chip", "SUBMITTED|INPUT_REQUIRED|WORKING|COMPLETED")
	page.Await(".artifact h4", "text-stats")
	if *browser.Screenshots == "" {
		return
	}
	page.Resize(1280, 1120)
	page.Click(".exchange .row.frame button", "")
	page.Press(kb.Escape)
	page.Screenshot("wiretap")
}
