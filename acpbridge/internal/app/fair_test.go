package app

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

const twoCallers = `A2A_TOKENS={"alice":"alice","bob":"bob"}`

type withToken struct {
	token string
	next  http.RoundTripper
}

func (w withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+w.token)
	return w.next.RoundTrip(r)
}

// as returns the same bridge with the client of one of twoCallers.
func (f *fixture) as(caller string) *fixture {
	other := *f
	var err error
	other.client, err = a2aclient.NewFromEndpoints(f.ctx, []*a2a.AgentInterface{a2a.NewAgentInterface(f.url, a2a.TransportProtocolJSONRPC)},
		a2aclient.WithJSONRPCTransport(&http.Client{Transport: withToken{caller, f.web.Transport}}))
	f.must(err)
	return &other
}

func TestOneCallerCannotPutEveryAdapterToWork(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_MAX_ADAPTERS=2", "A2A_TOKEN=", twoCallers)
	alice, bob := f.as("alice"), f.as("bob")
	alice.say("idle", "this adapter is there already")
	first := alice.send("busy", fake.Say("busy"), fake.Wait("go")).until("busy")
	second := alice.sendText("idle", "more").until("kept for other callers")

	bob.say("c", "served at once")
	second.stored().want(working)
	f.open("go")
	first.want(done)
	second.want(done)
}

func TestASecondCallerWaitsForOneTurnAndNotForABacklog(t *testing.T) {
	for name, contextOf := range map[string]func(int) string{
		"in one conversation":   func(int) string { return "c" },
		"in many conversations": func(i int) string { return fmt.Sprint(i) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, fake.Script{}, "ACP_MAX_ADAPTERS=1", "A2A_TOKEN=", twoCallers)
			alice, bob := f.as("alice"), f.as("bob")
			alice.send(contextOf(0), fake.Say("busy"), fake.Wait("first")).until("busy")
			last := alice.send(contextOf(1), fake.Say("later"), fake.Wait("second"))
			waiting := bob.sendText("c", "hello").until("ACP_MAX_ADAPTERS")
			f.open("first")
			waiting.want(done)
			f.open("second")
			last.want(done)
		})
	}
}
