package tools

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/mark3labs/mcp-go/mcp"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/options"
)

func offering(offer options.Offer) fake.Script {
	return fake.Script{EditCard: func(card *a2a.AgentCard) { card.Capabilities.Extensions = []a2a.AgentExtension{offer.Extension()} }}
}

// The card lists no model, as it does until its adapter has started.
func TestOptionsReachTheAgentOnEveryBinding(t *testing.T) {
	const chosen = `{"effort":"high","maxCostUsd":2.5,"model":"big","readOnly":false,"ref":"main","repo":"/src/app","update":true}`
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC} {
		script := offering(options.Offer{})
		script.Transports = []a2a.TransportProtocol{binding}
		r, agent := start(t, script)
		arguments := args{"text": "x"}
		must(t, json.Unmarshal([]byte(chosen), &arguments))
		r.call("a2a_ask", arguments)
		r.call("a2a_ask", args{"text": "x", "repo": "", "model": nil})

		sends := agent.Requests(fake.Send)
		if got, _ := json.Marshal(sends[0].Message.Metadata[options.URI]); string(got) != chosen || sends[0].Header.Get(a2a.SvcParamExtensions) != options.URI {
			t.Errorf("%s: the options are %s, and the headers %v", binding, got, sends[0].Header)
		}
		if len(sends[1].Message.Metadata) > 0 {
			t.Errorf("%s: blanks were sent as %v", binding, sends[1].Message.Metadata)
		}
	}
}

func TestOptionIsRefusedByTheCardOfTheMoment(t *testing.T) {
	address := vacantAddress(t)
	r := newBridge(t, []upstream.Target{target(t, "default", "http://"+address+"/", "")})
	ask := args{"text": "x", "readOnly": true, "model": "big"}
	for _, takesOptions := range []bool{false, true, false} {
		script := fake.Script{}
		if takesOptions {
			script = offering(options.Offer{})
		}
		script.Addr = address
		agent := fake.New(t, script)
		if got := r.call("a2a_ask", ask); !takesOptions {
			got.is(t, "!", "options model and readOnly", "was not sent")
		}
		if sent := len(agent.Requests(fake.Send)) > 0; sent != takesOptions {
			t.Errorf("sent: %t, to an agent that takes options: %t", sent, takesOptions)
		}
		agent.Close()
	}
}

func TestOptionsBelongToARequest(t *testing.T) {
	r, agent := start(t, offering(options.Offer{}))
	r.call("a2a_ask", args{"text": "x", "requestId": "r", "maxCostUsd": 0}).is(t, "!", "option maxCostUsd")
	r.call("a2a_ask", args{"text": "x", "requestId": "r", "readOnly": "maybe"}).is(t, "!", `"readOnly" must be true or false`)
	r.call("a2a_ask", args{"text": "x", "requestId": "r", "repo": "/a"})
	if again := r.call("a2a_ask", args{"text": "x", "requestId": "r", "repo": "/a"}); again.isError {
		t.Error(again.text)
	}
	r.call("a2a_ask", args{"text": "x", "requestId": "r", "repo": "/b"}).is(t, "!", "already used")
	r.call("a2a_ask", args{"text": "x", "requestId": "r"}).is(t, "!", "already used")
	sentOnce(t, agent)
}

func TestAModelLearnsWhatItMayChoose(t *testing.T) {
	offer := options.Offer{Models: []string{"big", "small"}, Efforts: []string{"low"}}
	for i := range 500 {
		offer.Repos = append(offer.Repos, fmt.Sprint("app", i))
	}
	r := newBridge(t, []upstream.Target{target(t, "coder", fake.New(t, offering(offer)).URL, ""), target(t, "plain", fake.New(t, fake.Script{}).URL, "")})
	all := r.call("a2a_card", nil).is(t, "", "model (big, small); effort (low)", "app0, app1", "more on the card", "Options: it takes none")
	if got := all.Agents[0].Options; got == nil || got.Models[1] != "small" || all.Agents[1].Options != nil || len(all.raw) > 3000 {
		t.Errorf("the structured form is %s", all.raw)
	}
	r.call("a2a_card", args{"agent": "coder"}).is(t, "", "\noptions: model (big, small)", "app499")

	var hello mcp.InitializeResult
	r.request(r.ctx, "initialize", args{"protocolVersion": "2025-06-18", "capabilities": args{}, "clientInfo": args{"name": "t", "version": "1"}}, &hello)
	for _, lesson := range []string{"have Codex review my changes", "coder, plain", "project that you are in", "readOnly"} {
		if !strings.Contains(hello.Instructions, lesson) || len(hello.Instructions) > 1500 {
			t.Errorf("instructions of %d bytes do not teach %q", len(hello.Instructions), lesson)
		}
	}
}

func TestAFolderOfThisMachineIsNotNamedToAnAgentOnAnother(t *testing.T) {
	here := t.TempDir()
	const elsewhere = "digest of another machine"
	for _, c := range []struct {
		offer         options.Offer
		repo, refusal string
	}{
		{options.Offer{Machine: elsewhere}, here, "on another machine"},
		{options.Offer{Machine: elsewhere, URLs: []string{"https://host.invalid/"}, Folders: []string{"a digest"}}, here, "not in the work tree"},
		{options.Offer{Machine: elsewhere}, "app", ""},
		{options.Offer{Machine: elsewhere}, here + "/only/there", ""},
		{options.Offer{Machine: options.MachineDigest()}, here, ""},
	} {
		r, agent := start(t, offering(c.offer), func(s *setup) { s.relay.Checkouts = state.Checkouts(t.TempDir()) })
		got := r.call("a2a_ask", args{"text": "x", "repo": c.repo})
		if sent := len(agent.Requests(fake.Send)) > 0; sent != (c.refusal == "") || !strings.Contains(got.text, c.refusal) {
			t.Errorf("%s, to %+v: sent %t: %s", c.repo, c.offer, sent, got.text)
		}
	}
}
