package traffic

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// behindProxy returns settings with an operator's own proxy, which stands in for every host.
func behindProxy(t *testing.T, env harness.Env) harness.Env {
	harness.NeedConfinement(t)
	harness.Need(t, "curl")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "reached "+r.Host+";")
	}))
	t.Cleanup(proxy.Close)
	return env.With(harness.Env{"ACP_CONFINE": "", "HTTP_PROXY": proxy.URL})
}

func fetch(hosts ...string) string {
	return acpagent.Prompt(acpagent.Shell("for host in "+strings.Join(hosts, " ")+"; do curl -sf http://$host/; done; true"), acpagent.SayResult())
}

func TestARefusedHostIsNamedOnceWithTheSettingThatWouldAllowIt(t *testing.T) {
	t.Parallel()
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, behindProxy(t, harness.Env{"ACP_NETWORK": "listed.example"}))
	turn := bridge.A2A().Send(fetch("other.example", "listed.example", "other.example")).
		Want(a2a.TaskStateCompleted, "Connect to other.example:80", "ACP_NETWORK=other.example:80")
	if refusals := summaryOf(t, turn).Refusals; strings.TrimSpace(turn.Answer()) != "reached listed.example;" || len(refusals) != 1 || refusals[0].Kind != "fetch" {
		t.Errorf("answer %q, refusals %+v", turn.Answer(), refusals)
	}
}

func TestTheOperatorAllowsAHostForOneConversation(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	bridge, agent := f.ACPBridge(acpagent.Script{}, behindProxy(t, harness.Env{"ACP_APPROVAL": "ask"}))
	decide := func(contextID, verb string) *harness.Turn {
		turn := bridge.A2A().Begin(fetch("wanted.example", "wanted.example"), harness.InContext(contextID))
		turn.Until("it waits for the operator", func() bool { return len(turn.Progress("permission")) > 0 })
		var waiting []struct{ ID, Title string }
		harness.Check(t, json.Unmarshal([]byte(f.Run("acpbridge", agent.Env(), "approvals", "--json").Stdout), &waiting))
		if len(waiting) != 1 || waiting[0].Title != "Connect to wanted.example:80" {
			t.Fatalf("waiting: %+v", waiting)
		}
		f.Run("acpbridge", agent.Env(), verb, waiting[0].ID)
		return turn.Finish().Want(a2a.TaskStateCompleted)
	}
	wantReached := func(turn *harness.Turn, times int) {
		t.Helper()
		if strings.Count(turn.Answer(), "reached wanted.example;") != times {
			t.Errorf("answer %q, status %q", turn.Answer(), turn.StatusText())
		}
	}

	wantReached(decide("trusted", "approve"), 2)
	wantReached(decide("another", "deny"), 0)
	bridge.Restart()
	wantReached(bridge.A2A().Send(fetch("wanted.example"), harness.InContext("trusted")), 1)
	bridge.Restart(harness.Env{"ACP_APPROVAL": "deny"})
	wantReached(bridge.A2A().Send(fetch("wanted.example"), harness.InContext("trusted")), 0)
}
