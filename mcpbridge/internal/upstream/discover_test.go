package upstream

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/dialect"
)

func TestChoiceOfInterface(t *testing.T) {
	card := &Card{Card: dialect.Card{SupportedInterfaces: []a2a.AgentInterface{
		{URL: "/old-rest", ProtocolBinding: "HTTP+JSON", ProtocolVersion: "0.3"},
		{URL: "/old", ProtocolBinding: "JSONRPC", ProtocolVersion: "0.3"},
		{URL: "http://other.test/first", ProtocolBinding: "HTTP+JSON", ProtocolVersion: "1.0"},
		{URL: "http://other.test/second", ProtocolBinding: "JSONRPC", ProtocolVersion: "1.0"},
	}}}
	for token, want := range map[string]string{
		"":    "/first 1.0, /second 1.0, /old 0.3, /second 0.3, /old 1.0",
		"set": "/old 0.3, /first 1.0, /second 1.0, /old 1.0, /second 0.3",
	} {
		all, err := Target{URL: &url.URL{Scheme: "http", Host: "agent.test"}, Token: token}.endpointsOf(card)
		var got []string
		for _, e := range all {
			got = append(got, e.address.Path+" "+string(e.Interface.ProtocolVersion))
		}
		if err != nil || strings.Join(got, ", ") != want {
			t.Errorf("with the token %q: %v, %v; want %s", token, got, err, want)
		}
	}
}

func TestAddressesThatACardNames(t *testing.T) {
	for _, c := range []struct{ configured, named, want string }{
		{"http://box.test:8000", "http://0.0.0.0:8000/", "[http://box.test:8000/]"},
		{"http://box.test:8000", "http://[::]:8000/rpc", "[http://box.test:8000/rpc]"},
		{"http://box.test:8000", "http://:::8000/rpc", "[http://box.test:8000/rpc]"},
		{"http://box.test:8000", "http://:8000/", "[http://box.test:8000/]"},
		{"http://box.test:8000", "http://LocalHost:8000/", "[http://box.test:8000/]"},
		{"http://box.test:8000", "127.0.0.1:8000/rpc", "[http://box.test:8000/rpc]"},
		{"http://[2001:db8::1]:8000", "http://0.0.0.0:8000/", "[http://[2001:db8::1]:8000/]"},
		{"http://box.test:8001", "http://0.0.0.0:8000/", "[http://box.test:8001/ http://box.test:8000/]"},
		{"https://box.test/one", "http://0.0.0.0:8000/rpc", "[https://box.test/one/rpc]"},
		{"https://box.test/one/", "http://localhost:8000/one/rpc", "[https://box.test/one/rpc]"},
		{"http://127.0.0.1:1", "http://localhost:2/", "[http://localhost:2/ http://127.0.0.1:2/]"},
		{"http://127.0.0.1:1", "http://127.0.0.1:2/", "[http://127.0.0.1:2/]"},
		{"http://box.test", "https://other.test/a?b=c", "[https://other.test/a?b=c]"},
		{"http://box.test/one", "/rpc", "[http://box.test/rpc]"},
		{"http://box.test/one", "rpc", "[http://box.test/one/rpc]"},
		{"http://box.test/one/.well-known/agent.json", "./rpc", "[http://box.test/one/rpc]"},
		{"http://box.test", "unix:///run/a.sock", "[]"},
	} {
		configured, err := url.Parse(c.configured)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(addressesOf(a2a.AgentInterface{URL: c.named}, configured)); got != c.want {
			t.Errorf("%s from %s gives %s, want %s", c.named, c.configured, got, c.want)
		}
	}
}
