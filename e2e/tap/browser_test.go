package tap_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// A tab is the live page in headless Chromium. The test fails if the page
// throws, breaks its content security policy, or asks any other server for anything.
type tab struct {
	t   *testing.T
	ctx context.Context // chromedp's handle on a tab is a context
}

// loginLink gives the first link that the tap printed.
func loginLink(tap *harness.Service) string {
	return tap.AwaitStderr(`live page at (\S+)\n`)[1]
}

func openPage(t *testing.T, tap *harness.Service) *tab {
	t.Helper()
	link := loginLink(tap)
	tapURL, _, _ := strings.Cut(link, "_tap/")
	p := openTab(t, tapURL)
	p.do(chromedp.Navigate(link))
	p.await("#status", "live")
	return p
}

// The tests share one browser, which the first of them starts. They run in turn,
// since only the tab in front is sent scroll events.
var (
	browser      context.Context
	closeBrowser = func() {}
)

func startBrowser(t *testing.T) {
	t.Helper()
	program := harness.Need(t, "chromium")
	home, err := os.MkdirTemp("", "chromium") // it outlives this test
	harness.Check(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.NoInheritEnv, chromedp.Env("HOME="+home, "PATH="+os.Getenv("PATH")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, kill := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	closeBrowser = func() {
		_ = chromedp.Cancel(ctx) // in good order, so that nothing still writes to home
		closeTab()
		kill()
		_ = os.RemoveAll(home)
	}
	if err := chromedp.Do(ctx, chromedp.Navigate("about:blank")); err != nil {
		closeBrowser()
		t.Fatal(err)
	}
	browser = ctx
}

func openTab(t *testing.T, tapURL string) *tab {
	t.Helper()
	if browser == nil {
		startBrowser(t)
	}
	limited, cancel := context.WithTimeout(browser, 4*harness.Patience)
	ctx, closeTab := chromedp.NewContext(limited)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		cancel()
		watching.Wait()
	})

	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	watching.Go(func() {
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleException || m.Type == chromedp.ConsoleError) && !strings.HasPrefix(m.Text, "Failed to load resource") {
				t.Errorf("the page's console: %s", m.Text)
			}
		}
	})
	watching.Go(func() {
		for r, err := range requests {
			if err == nil && !strings.HasPrefix(r.Request.URL, tapURL+"_tap/") && r.Request.URL != "data:," {
				t.Errorf("the page asked for %s", r.Request.URL)
			}
		}
	})
	p := &tab{t, ctx}
	p.resize(1280, 900)
	return p
}

func (p *tab) resize(width, height int64) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(width, height))
}

// click clicks the first visible match that has the text in it.
func (p *tab) click(selector, text string) {
	p.t.Helper()
	match := fmt.Sprintf(`[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
	p.until("Boolean("+match+")", "true")
	p.eval(match + ".click()")
}

func (p *tab) filter(query string) {
	p.t.Helper()
	p.eval(fmt.Sprintf(`Object.assign(filter, {value: %q}).dispatchEvent(new Event("input"))`, query))
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func (p *tab) press(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// shortcut sends a key as a keyboard does. With press, its character would be
// typed even though the page has prevented that.
func (p *tab) shortcut(key string) {
	p.t.Helper()
	if _, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyDown, Key: key, Text: key}); err != nil {
		p.t.Fatal(err)
	}
}

func (p *tab) eval(expression string) string {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		p.t.Fatal(err)
	}
	return value
}

func textsOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join("|")`, selector)
}

// texts gives the text of each visible match, with bars between.
func (p *tab) texts(selector string) string {
	p.t.Helper()
	return p.eval(textsOf(selector))
}

// await waits until the visible matches have exactly these texts.
func (p *tab) await(selector, want string) {
	p.t.Helper()
	p.until(textsOf(selector), want)
}

// shows waits until a person could read the text in the first match.
func (p *tab) shows(selector, text string) {
	p.t.Helper()
	p.until(fmt.Sprintf(`(text => text?.includes(%q) || text)(document.querySelector(%q)?.innerText)`, text, selector), "true")
}

// until waits until the expression has the value.
func (p *tab) until(expression, want string) {
	p.t.Helper()
	var got string
	if err := harness.Poll(harness.Context(p.t), func() bool { got = p.eval(expression); return got == want }); err != nil {
		p.t.Fatalf("%s\n got %.2000q\nwant %q", expression, got, want)
	}
}

// tabTo presses Tab until the focus is on a match.
func (p *tab) tabTo(selector string) {
	p.t.Helper()
	for range 40 {
		if p.press("\t"); p.eval(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	p.t.Fatalf("Tab does not reach %s", selector)
}

func (p *tab) prefer(scheme string) {
	p.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		p.t.Fatal(err)
	}
}

// screenshot saves a picture for each colour scheme, if pictures were asked for.
func (p *tab) screenshot(name string) {
	p.t.Helper()
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"light", "dark"} {
		p.prefer(scheme)
		picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		harness.Check(p.t, err)
		harness.Check(p.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o600))
	}
}
