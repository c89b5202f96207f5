package console_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestANoticeLeadsToWhatWaitsAndTellsNothingElse(t *testing.T) {
	t.Parallel()
	type notice struct{ Text, click, whole string }
	notices := make(chan notice, 10)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		n := notice{click: r.Header.Get("X-Click"), whole: string(body)}
		if user, password, _ := r.BasicAuth(); json.Unmarshal(body, &n) != nil || user+password != "mehook-password" {
			t.Errorf("%s sent %s", user, body)
		}
		notices <- n
	}))
	defer webhook.Close()
	s := newScene(t, acpagent.Script{}, harness.Env{"ACP_ALLOW_EXECUTE": "false", "ACP_NOTIFY_URL": "me:hook-password@" + webhook.Listener.Addr().String() + "/topic"})
	p := s.open("/")
	follow := func(want string) {
		t.Helper()
		select {
		case n := <-notices:
			if n.Text != want+" "+n.click || strings.Contains(n.whole, "private") {
				t.Errorf("got %+v, want %q and the link", n, want)
			}
			response, err := http.Get(n.click)
			harness.Check(t, err)
			defer response.Body.Close()
			if response.StatusCode != http.StatusUnauthorized {
				t.Errorf("with no login the link gives %s", response.Status)
			}
			p.Go(n.click)
		case <-harness.Context(t).Done():
			t.Fatalf("no notice says %q", want)
		}
	}

	s.bridge.A2A().Begin(acpagent.Prompt(
		acpagent.UseTool(acpagent.ShellTool("run", "echo private-command")), acpagent.Ask("A private question?"),
	), harness.InContext("private-context"))
	follow("custom waits for your approval to run a command.")
	p.Shows("main", "echo private-command")
	p.settle()
	p.Click("button", "Approve")
	follow("custom has a question.")
	p.Shows("main", "A private question?")

	if shown := s.Run("acpbridge", s.bridge.Env, "config"); strings.Contains(shown.Stdout+s.bridge.Stderr(), "hook-password") {
		t.Errorf("the URL is shown: %+v", shown)
	}
}
