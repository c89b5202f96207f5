package traffic

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestTheConsoleAddsWhatOnlyTheAgentCouldPriceAndTheCapsDoNot(t *testing.T) {
	t.Parallel()
	bridge, _ := meteredBridge(t, nil)
	for _, steps := range [][]acpagent.Step{
		{askModel(pricedModel), acpagent.UsageUpdate(1, 10, 0.5)},                         // the gateway's $0.30 holds
		{askModel(pricedModel), askModel("home-made"), acpagent.UsageUpdate(1, 10, 1.25)}, // the agent's $0.75 holds
	} {
		bridge.A2A().Send(acpagent.Prompt(steps...), harness.InContext("c")).Want(a2a.TaskStateCompleted)
	}
	bridge.Restart(harness.Env{"ACP_MAX_DAILY_COST_USD": "0.60"})
	bridge.A2A().Send("hello").Want(a2a.TaskStateRejected, "$0.6000 today")

	link, err := url.Parse(strings.TrimSpace(harness.New(t).Run("acpbridge", bridge.Env, "console", "--link").Stdout))
	harness.Check(t, err)
	jar, err := cookiejar.New(nil)
	harness.Check(t, err)
	var page []byte
	for _, target := range []string{link.String(), "http://" + link.Host + "/spend"} {
		response, err := (&http.Client{Jar: jar, Timeout: harness.Patience}).Get(target)
		harness.Check(t, err)
		page, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
		harness.Check(t, err)
	}
	if !strings.Contains(string(page), "$1.05") || !strings.Contains(string(page), "$0.45") {
		t.Errorf("the page lacks a total of $1.05, of which the agent reported $0.45:\n%s", page)
	}
}
