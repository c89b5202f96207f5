// Package traffic checks what the caller and the operator see of a sandbox's model
// requests and connections, with the scripted agent behind the built bridge.
package traffic

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

// pricedModel takes $3 for a million tokens of input, so each of the provider's replies costs $0.30.
const pricedModel = "claude-sonnet-4-5"

type summary struct {
	Usage, Budget struct {
		InputTokens int
		CostUSD     float64
		Unpriced    bool
	}
	Refusals []struct{ Title, Kind, Reason string }
}

func summaryOf(t *testing.T, turn *harness.Turn) (s summary) {
	t.Helper()
	harness.Check(t, turn.AnswerData(&s))
	return s
}

// meteredBridge runs the scripted agent as Claude with an API key, and counts what reaches the provider.
func meteredBridge(t *testing.T, env harness.Env) (*harness.Service, *atomic.Int32) {
	harness.Need(t, "curl")
	requests := new(atomic.Int32)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"type":"message","content":[],"usage":{"input_tokens":100000,"output_tokens":0}}`)
	}))
	t.Cleanup(provider.Close)
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{
		"ACP_AGENT": "claude", "ANTHROPIC_API_KEY": "dummy-key-for-the-test", "ANTHROPIC_BASE_URL": provider.URL,
	}, env)
	return bridge, requests
}

func askModel(model string) acpagent.Step {
	return acpagent.Shell(fmt.Sprintf(`curl -s -H "x-api-key: $ANTHROPIC_API_KEY" -H 'content-type: application/json' -d '{"model":%q,"messages":[]}' "$ANTHROPIC_BASE_URL/v1/messages"`, model))
}

func TestATaskIsStoppedAtItsCapWithItsWorkKept(t *testing.T) {
	t.Parallel()
	bridge, requests := meteredBridge(t, harness.Env{"ACP_MAX_COST_USD": "0.50"})
	turn := bridge.A2A().Send(acpagent.Prompt(
		acpagent.PutFile("notes.txt", "half done"), acpagent.Say("so far"), acpagent.Repeat(3, askModel(pricedModel)), acpagent.Stall(),
	), harness.InContext("c")).Want(a2a.TaskStateFailed, "$0.6000", "ACP_MAX_COST_USD")
	if used := summaryOf(t, turn).Usage; used.CostUSD != 0.6 || used.InputTokens != 200_000 || requests.Load() != 2 {
		t.Errorf("usage %+v, from %d requests", used, requests.Load())
	}
	if turn.Answer() != "so far" || turn.Artifact("files") == nil {
		t.Errorf("the answer is %q, and the artifacts are %v", turn.Answer(), turn.Artifacts())
	}

	next := bridge.A2A().Send(acpagent.Prompt(askModel(pricedModel)), harness.InContext("c")).Want(a2a.TaskStateCompleted)
	if s := summaryOf(t, next); s.Usage.CostUSD != 0.3 || s.Budget.CostUSD != 0.9 {
		t.Errorf("the next task's summary: %+v", s)
	}
	bridge.A2A().Send(acpagent.Prompt(askModel("home-made"))).Want(a2a.TaskStateFailed, `"home-made" is not known`)
	if requests.Load() != 3 {
		t.Errorf("%d requests reached the provider", requests.Load())
	}
}

func TestACallerCanOnlyLowerTheCap(t *testing.T) {
	t.Parallel()
	bridge, requests := meteredBridge(t, nil)
	send := func(context string, given harness.Options, steps ...acpagent.Step) *harness.Turn {
		return bridge.A2A().Send(acpagent.Prompt(steps...), harness.InContext(context), harness.WithOptions(given))
	}
	thrice := acpagent.Repeat(3, askModel(pricedModel))
	send("c", harness.Options{"maxCostUsd": 0.5}, thrice, acpagent.Stall()).Want(a2a.TaskStateFailed, "$0.6000", "maxCostUsd (0.5)")
	send("unpriced", harness.Options{"maxCostUsd": 1}, askModel("home-made"), acpagent.Stall()).Want(a2a.TaskStateRejected, "option maxCostUsd", "home-made")
	if requests.Load() != 2 {
		t.Errorf("%d requests reached the provider", requests.Load())
	}
	send("unpriced", nil, askModel("home-made")).Want(a2a.TaskStateCompleted)

	bridge.Restart(harness.Env{"ACP_MAX_COST_USD": "2"})
	send("c", harness.Options{"maxCostUsd": 3}).Want(a2a.TaskStateRejected, "option maxCostUsd", "ACP_MAX_COST_USD")
	send("c", nil, thrice, acpagent.Stall()).Want(a2a.TaskStateFailed, "maxCostUsd (0.5)")
	send("c", harness.Options{"maxCostUsd": 2}, thrice).Want(a2a.TaskStateCompleted)
}

func TestWithNoCapNothingIsStoppedAndTheSpendStillCountsForTheDay(t *testing.T) {
	t.Parallel()
	bridge, requests := meteredBridge(t, nil)
	turn := bridge.A2A().Send(acpagent.Prompt(acpagent.Repeat(3, askModel(pricedModel)), askModel("home-made"))).Want(a2a.TaskStateCompleted)
	if used := summaryOf(t, turn).Usage; !used.Unpriced {
		t.Errorf("a part of the cost passes for all of it: %+v", used)
	}
	if _, metrics := bridge.Get("/metrics"); requests.Load() != 4 || !strings.Contains(metrics, `acpbridge_cost_usd_total{caller=""} 0.`) {
		t.Errorf("%d requests, and the metrics:\n%s", requests.Load(), metrics)
	}
	bridge.Restart(harness.Env{"ACP_MAX_DAILY_COST_USD": "0.90"})
	bridge.A2A().Send("hello").Want(a2a.TaskStateRejected, "$0.9000 today", "ACP_MAX_DAILY_COST_USD")
}

func TestACapThatCannotBeKeptStopsTheStart(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	out := f.Run("acpbridge", f.FakeAgent(acpagent.Script{}).Env().With(harness.Env{"PORT": "0", "ACP_MAX_COST_USD": "1"}))
	if out.Code != 2 || !strings.Contains(out.Stderr, "cannot be kept") {
		t.Errorf("exit code %d: %s", out.Code, out.Stderr)
	}
}
