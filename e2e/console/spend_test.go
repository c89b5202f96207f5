package console_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestSpendIsShownByDayAgentAndCallerWithTheCaps(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"type":"message","content":[],"usage":{"input_tokens":100000,"output_tokens":0}}`) // $0.30
	}))
	t.Cleanup(provider.Close)
	s := newScene(t, acpagent.Script{}, harness.Env{
		"ACP_AGENT": "claude", "ANTHROPIC_API_KEY": "dummy-key-for-the-test", "ANTHROPIC_BASE_URL": provider.URL, "ACP_MAX_DAILY_COST_USD": "2",
		"A2A_TOKENS": `{"laptop":"laptop-token-0123456789abcdef","<i>ci":"ci-token-0123456789abcdef"}`,
	})
	p := s.open("/spend")
	p.Shows("#nothing", "Nothing was used")
	p.look("spend-empty")

	ask := acpagent.Shell(`curl -s -H "x-api-key: $ANTHROPIC_API_KEY" -H 'content-type: application/json' -d '{"model":"claude-sonnet-4-5","messages":[]}' "$ANTHROPIC_BASE_URL/v1/messages"`)
	for caller, requests := range map[string]int{"laptop": 2, "ci": 1} {
		harness.DialA2A(t, s.bridge.URL, caller+"-token-0123456789abcdef").Send(acpagent.Prompt(acpagent.Repeat(requests, ask))).Want(a2a.TaskStateCompleted)
	}
	p.Click(".tabs a", "7 days")
	p.at("/spend?days=7")
	p.Await("#total", "$0.90")
	p.Await("#by-Agent tbody :is(th, td)", "claude|2|300,000|$0.90")
	p.Await("#by-Caller tbody :is(th, td:last-child)", "laptop|$0.60|<i>ci|$0.30")
	p.Shows("#caps", "$2.00")
	// Past midnight in UTC, the spend is no longer today's.
	p.Until(`document.querySelector("#by-Day tbody th").textContent != new Date().toISOString().slice(0, 10) || document.querySelector("#caps").textContent.includes(" of $2.00")`, "true")
	p.Until(`Math.max(...[...document.querySelectorAll("#chart rect")].map(bar => bar.getBoundingClientRect().height)) > 100`, "true")
	p.look("spend")

	p.visit("/spend?days=-1")
	p.Shows("#cause", "number of days")
}
