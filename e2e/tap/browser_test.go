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
	p := openBrowser(t, tapURL)
	p.do(chromedp.Navigate(link))
	return p
}

func openBrowser(t *testing.T, tapURL string) *tab {
	t.Helper()
	home := t.TempDir()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(harness.Need(t, "chromium")), chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.NoInheritEnv, chromedp.Env("HOME="+home, "PATH="+os.Getenv("PATH")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	limited, cancel := context.WithTimeout(context.Background(), 4*harness.Patience)
	allocator, closeBrowser := chromedp.NewExecAllocator(limited, options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // in good order, so that nothing still writes to home
		closeTab()
		closeBrowser()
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
	p.do(chromedp.EmulateViewport(1280, 900))
	return p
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

// texts gives the text of each visible match, with bars between.
func (p *tab) texts(selector string) string {
	p.t.Helper()
	return p.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join("|")`, selector))
}

// await waits until the visible matches have exactly these texts.
func (p *tab) await(selector, want string) {
	p.t.Helper()
	var got string
	defer func() {
		if got != want {
			p.t.Logf("the page has %q", got)
		}
	}()
	harness.Eventually(p.t, fmt.Sprintf("%s to be %q", selector, want), func() bool {
		got = p.texts(selector)
		return got == want
	})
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
