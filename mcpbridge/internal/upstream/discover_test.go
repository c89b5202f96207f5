package upstream

import (
	"net/url"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

func TestChoiceOfInterface(t *testing.T) {
	card := &Card{SupportedInterfaces: []a2a.AgentInterface{
		{URL: "/old-rest", ProtocolBinding: "HTTP+JSON", ProtocolVersion: "0.3"},
		{URL: "/old", ProtocolBinding: "jsonrpc", ProtocolVersion: "0.3.0"},
		{URL: "http://other.test/first", ProtocolBinding: "HTTP+JSON", ProtocolVersion: "1.0"},
		{URL: "http://other.test/second", ProtocolBinding: "JSONRPC", ProtocolVersion: "1.0"},
	}}
	for token, want := range map[string]string{"": "/first", "set": "/old"} {
		agent := Agent{target: Target{URL: &url.URL{Scheme: "http", Host: "agent.test"}, Token: token}}
		if got, err := agent.choose(card); err != nil || got.address.Path != want {
			t.Errorf("with the token %q: %+v, %v; want %s", token, got, err, want)
		}
	}
}
