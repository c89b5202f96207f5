package tap_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// A tab is the live page. The test fails if it asks for anything but the tap's own URLs.
type tab struct{ *browser.Tab }

// loginLink gives the first link that the tap printed.
func loginLink(tap *harness.Service) string {
	return tap.AwaitStderr(`live page at (\S+)\n`)[1]
}

func openPage(t *testing.T, tap *harness.Service) *tab {
	t.Helper()
	link := loginLink(tap)
	tapURL, _, _ := strings.Cut(link, "_tap/")
	p := openTab(t, tapURL)
	p.Go(link)
	p.Await("#status", "live")
	return p
}

func openTab(t *testing.T, tapURL string) *tab {
	t.Helper()
	return &tab{browser.Open(t, tapURL+"_tap/", "data:,")}
}

func (p *tab) filter(query string) {
	p.Eval(fmt.Sprintf(`Object.assign(filter, {value: %q}).dispatchEvent(new Event("input"))`, query))
}
