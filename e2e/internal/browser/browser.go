// Package browser drives pages in headless Chromium. The tests of a package share
// one Chromium, which the first of them starts:
//
//	func TestMain(m *testing.M) {
//		defer browser.Close()
//		harness.Main(m)
//	}
package browser

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

var shared struct {
	sync.Mutex
	ctx   context.Context
	close func()
}

// Close ends Chromium, if it was started.
func Close() {
	if shared.ctx != nil {
		shared.close()
	}
}

func chromium(t *testing.T) context.Context {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.ctx != nil {
		return shared.ctx
	}
	var err error
	shared.ctx, shared.close, err = Start(harness.Need(t, "chromium"))
	harness.Check(t, err)
	return shared.ctx
}

// Start starts Chromium with an empty tab. It can reach only 127.0.0.1.
func Start(program string) (tab context.Context, stop func(), err error) {
	home, err := os.MkdirTemp("", "chromium") // it outlives any one test
	if err != nil {
		return nil, nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.NoInheritEnv, chromedp.Env("HOME="+home, "PATH="+os.Getenv("PATH")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, kill := chromedp.NewExecAllocator(context.Background(), options...)
	tab, closeTab := chromedp.NewContext(allocator)
	stop = func() {
		_ = chromedp.Cancel(tab) // in good order, so that nothing still writes to home
		closeTab()
		kill()
		_ = os.RemoveAll(home)
	}
	if err := chromedp.Do(tab, chromedp.Navigate("about:blank")); err != nil {
		stop()
		return nil, nil, err
	}
	return tab, stop, nil
}

// A Tab is a window of 1280 by 900. The test fails if its page throws, breaks its
// content security policy, or asks for a URL that is not allowed.
type Tab struct {
	// Context is chromedp's handle on the tab.
	Context context.Context

	t       *testing.T
	allowed []string
	// awaited is the error that [Tab.Provoke] waits for.
	awaited *atomic.Pointer[string]
}

// Provoke runs a script, and waits for the error that it is meant to cause in the page's console.
func (p *Tab) Provoke(script, errorText string) {
	p.t.Helper()
	p.awaited.Store(&errorText)
	p.Eval(script)
	harness.Eventually(p.t, "the page's console says "+errorText, func() bool { return p.awaited.Load() == nil })
}

// Open opens an empty tab with cookies and storage of its own. It may ask for the URLs with these prefixes.
func Open(t *testing.T, allowed ...string) *Tab {
	t.Helper()
	return open(t, chromium(t), allowed, chromedp.WithNewBrowserContext())
}

// Another opens an empty tab that shares this one's cookies, storage and connections.
func (p *Tab) Another() *Tab {
	p.t.Helper()
	return open(p.t, p.Context, p.allowed)
}

func open(t *testing.T, parent context.Context, allowed []string, options ...chromedp.ContextOption) *Tab {
	t.Helper()
	limited, cancel := context.WithTimeout(parent, 4*harness.Patience)
	// Only the front tab of a window is visible and is sent scroll events.
	ctx, closeTab := chromedp.NewContext(limited, append(options, chromedp.WithNewWindow(true))...)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		cancel()
		watching.Wait()
	})

	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	dialogs := chromedp.Events(ctx, page.JavascriptDialogOpening)
	awaited := new(atomic.Pointer[string])
	watching.Go(func() {
		for m, err := range messages {
			if text := awaited.Load(); err == nil && text != nil && strings.Contains(m.Text, *text) {
				awaited.Store(nil)
			} else if err == nil && (m.Type == chromedp.ConsoleException || m.Type == chromedp.ConsoleError) && !strings.HasPrefix(m.Text, "Failed to load resource") {
				t.Errorf("the page's console: %s", m.Text)
			}
		}
	})
	watching.Go(func() {
		for r, err := range requests {
			if err == nil && !slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(r.Request.URL, prefix) }) {
				t.Errorf("the page asked for %s", r.Request.URL)
			}
		}
	})
	watching.Go(func() { // a person who is asked to confirm says yes
		for dialog, err := range dialogs {
			if err != nil {
				continue
			}
			if dialog.Type == "alert" {
				t.Errorf("the page called alert(%q)", dialog.Message)
			}
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true}) // the tab may have closed
		}
	})
	p := &Tab{ctx, t, allowed, awaited}
	p.Resize(1280, 900)
	return p
}
