package upstream

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// agentAt serves handler, also to gRPC, and returns the agent that is configured to be there.
func agentAt(t *testing.T, target Target, handler http.HandlerFunc) *Agent {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	target.URL = &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
	agents := New(context.Background(), Options{Targets: []Target{target}, DiscoveryTimeout: time.Minute, RequestTimeout: time.Minute})
	t.Cleanup(agents.Close)
	return agents[0]
}

func sendHello(t *testing.T, agent *Agent) error {
	return agent.Send(t.Context(), a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("hello")), func(a2a.Event) bool { return true })
}

func TestRetryAfter(t *testing.T) {
	for _, c := range []struct {
		status int
		header string
		delay  time.Duration
		busy   bool
	}{
		{429, "2", 2 * time.Second, true},
		{503, "0.5", time.Second / 2, true},
		{503, "Fri, 02 Jan 2026 03:04:35 GMT", 30 * time.Second, true},
		{503, "Thu, 01 Jan 2026 00:00:00 GMT", shortestDelay, true},
		{429, "0", shortestDelay, true},
		{429, "99999999999999999999", longestDelay, true},
		{429, "soon", 0, true},
		{503, "", 0, false},
		{500, "2", 0, false},
	} {
		for _, atCard := range []bool{false, true} {
			err := sendHello(t, agentAt(t, Target{}, func(w http.ResponseWriter, r *http.Request) {
				if !atCard && strings.HasSuffix(r.URL.Path, ".json") {
					fmt.Fprint(w, `{"url":"/"}`)
					return
				}
				w.Header().Set("Date", "Fri, 02 Jan 2026 03:04:05 GMT")
				w.Header().Set("Retry-After", c.header)
				w.WriteHeader(c.status)
			}))
			if delay, busy := RetryAfter(err); delay != c.delay || busy != c.busy || (FaultOf(err) == Broken) != (!c.busy && !atCard) {
				t.Errorf("%+v, at the card: %t, gives %v, %t, %s: %v", c, atCard, delay, busy, FaultOf(err), err)
			}
		}
	}
}
