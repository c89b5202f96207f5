package console_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestASignedOutReaderLandsOnTheLinkAndCanRevokeAndSignOut(t *testing.T) {
	t.Parallel()
	s := newScene(t, acpagent.Script{})
	laptop := s.open("/logins")
	phone := &tab{browser.Open(t, s.url+"/"), s}
	phone.visit("/logins?from=notice")
	phone.Shows("main", "acpbridge console")
	phone.look("signed-out")
	phone.Fill("[name=code]", " "+s.link("--name", "<b>phone</b>")+" ")
	phone.Click("button", "Sign in")
	phone.at("/logins?from=notice")
	phone.look("logins")

	laptop.Reload()
	laptop.Shows("#logins", "<b>phone</b>")
	laptop.settle()
	laptop.Click("button", "Revoke")
	phone.Await("h1", "Sign in to the console")

	laptop.Await("#logins h2", "Chrome on Linux")
	laptop.settle()
	laptop.Click("button", "Sign out")
	laptop.Await("h1", "Sign in to the console")
	if key := laptop.Eval(`localStorage.getItem("ambassy-key")`); key != "null" {
		t.Errorf("the browser still has the key %s", key)
	}
}

func TestAPageOnAnotherPortCannotAct(t *testing.T) {
	t.Parallel()
	s := newScene(t, acpagent.Script{})
	var leaked atomic.Value
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		leaked.Store(r.Header.Get("Cookie"))
		_, _ = fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/logins/sign-out"><button>post</button></form>`, s.url)
	}))
	defer other.Close()
	p := &tab{browser.Open(t, s.url+"/", other.URL+"/", "data:"), s}
	p.Go(s.link())
	p.at("/")
	refused := func(method, path string) {
		t.Helper()
		harness.Eventually(t, "the console has refused "+method+" "+path, func() bool {
			return slices.ContainsFunc(s.bridge.Log("calls", "console.refused"), func(r harness.LogRecord) bool {
				return r.Text("method") == method && r.Text("path") == path && strings.Contains(r.Text("reason"), "another origin")
			})
		})
	}

	p.Go(other.URL)
	if seen := p.Eval(`document.cookie + localStorage.length`); seen != "0" {
		t.Errorf("the page sees %q", seen)
	}
	p.Eval(fmt.Sprintf(`fetch("%s/live", {mode: "no-cors", credentials: "include"}).catch(() => {})`, s.url))
	refused("GET", "/live")
	p.Eval(fmt.Sprintf(`document.body.append(Object.assign(document.createElement("script"), {src: "%s/spend"}))`, s.url))
	refused("GET", "/spend")
	p.Provoke(fmt.Sprintf(`document.body.append(Object.assign(document.createElement("iframe"), {src: "%s/agents"}))`, s.url), "frame-ancestors")
	refused("GET", "/agents")
	p.Click("button", "post")
	refused("POST", "/logins/sign-out")
	p.at("/logins/sign-out")

	// The server behind that page has the cookie, and can send any header.
	request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPost, s.url+"/logins/sign-out", nil)
	harness.Check(t, err)
	request.Header = http.Header{"Cookie": {leaked.Load().(string)}, "Origin": {s.url}, "Sec-Fetch-Site": {"same-origin"}}
	response, err := http.DefaultClient.Do(request)
	harness.Check(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusForbidden || !strings.Contains(string(body), "key") {
		t.Errorf("the cookie alone gets %s: %s", response.Status, body)
	}

	// A page with no origin is another site, as a chat app is.
	p.Go(`data:text/html,<a href="` + s.url + `/logins">link</a>`)
	p.Click("a", "link")
	p.Shows("#logins", "This browser")
}
