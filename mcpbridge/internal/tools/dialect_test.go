package tools

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/config"
)

const tideTask = `{"id":7,"context_id":"c","status":{"state":"Completed","timestamp":"noon"},"artifacts":[{"name":"a","parts":[{"type":"text","text":"high tide"}]}]}`

func TestDialectsOnEveryVersionAndBinding(t *testing.T) {
	for _, c := range []struct {
		status          int
		mediaType, body string
	}{
		{http.StatusAccepted, "text/plain", tideTask},
		{http.StatusOK, "application/x-ndjson", `{"id":7,"status":"working"}` + "\n" + `{"jsonrpc":"2.0","id":1,"result":{"task":` + tideTask + "}}\n"},
		{http.StatusOK, "application/json", "event: task\rdata: " + tideTask + "\r"},
	} {
		for _, way := range [][2]string{{"1.0", "JSONRPC"}, {"1.0", "HTTP+JSON"}, {"0.3", "JSONRPC"}} {
			for _, streaming := range []bool{true, false} {
				r := serveAgent(t, way[0], way[1], streaming, func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", c.mediaType)
					w.WriteHeader(c.status)
					fmt.Fprint(w, c.body)
				})
				r.call("a2a_ask", hello).is(t, "task COMPLETED a=high tide")
				r.call("a2a_task", args{"taskId": "7"}).is(t, "task COMPLETED a=high tide")
			}
		}
	}
}

// A cardAgent serves a card that is never cached, and answers each call by its JSON-RPC method or else its path.
type cardAgent struct {
	*httptest.Server
	mu    sync.Mutex
	sends []string
}

func serveCardAgent(t *testing.T, card string, answers map[string]string) *cardAgent {
	agent := &cardAgent{}
	agent.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := struct{ Method string }{r.URL.Path}
		_ = json.NewDecoder(r.Body).Decode(&call)
		if strings.Contains(strings.ToLower(call.Method), "message") {
			agent.mu.Lock()
			agent.sends = append(agent.sends, call.Method)
			agent.mu.Unlock()
		}
		switch answer, known := answers[call.Method]; {
		case known && len(answer) == 3:
			status, _ := json.Number(answer).Int64()
			w.WriteHeader(int(status))
		case known:
			fmt.Fprint(w, answer)
		case strings.HasPrefix(call.Method, "/.well-known/"):
			w.Header().Set("Cache-Control", "no-store")
			fmt.Fprint(w, card)
		default:
			fmt.Fprint(w, rpcError(-32601))
		}
	}))
	t.Cleanup(agent.Close)
	return agent
}

func (a *cardAgent) bridge(t *testing.T) *bridge {
	return newBridge(t, []upstream.Target{target(t, "default", a.URL, "")})
}

func (a *cardAgent) sent() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.Join(a.sends, " ")
}

func rpcError(code int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"error":{"code":%d,"message":"no"}}`, code)
}

const streamingCard = `{"supportedInterfaces":[{"url":"/","protocolBinding":"JSONRPC","protocolVersion":"1.0"}],"capabilities":{"streaming":true}}`

func TestCardThatPromisesTooMuch(t *testing.T) {
	const working = `{"id":7,"status":"working"}`
	for name, c := range map[string]struct {
		card    string
		answers map[string]string
		sent    string // for two asks
	}{
		"1.0":                 {streamingCard, map[string]string{"message/stream": tideTask}, "SendStreamingMessage SendMessage message/stream message/stream"},
		"1.0, in plain words": {streamingCard, map[string]string{"SendStreamingMessage": rpcError(-32009), "message/stream": tideTask}, "SendStreamingMessage message/stream message/stream"},
		"0.3":                 {`{"url":"/"}`, map[string]string{"SendMessage": tideTask}, "message/send SendMessage SendMessage"},
		"streaming": {
			streamingCard, map[string]string{"SendStreamingMessage": rpcError(-32004), "SendMessage": working, "GetTask": tideTask},
			"SendStreamingMessage SendMessage SendMessage",
		},
		"streaming on REST": {
			strings.Replace(streamingCard, "JSONRPC", "HTTP+JSON", 1), map[string]string{"/message:stream": "404", "/message:send": tideTask},
			"/message:stream /message:send /message:send",
		},
		"a binding": {
			`{"supportedInterfaces":[{"url":"/","protocolBinding":"HTTP+JSON"},{"url":"/"}]}`, map[string]string{"/message:send": "405", "SendMessage": tideTask},
			"/message:send SendMessage SendMessage",
		},
		"a port":       {`{"supportedInterfaces":[{"url":"http://127.0.0.1:1/"},{"url":"/"}]}`, map[string]string{"SendMessage": tideTask}, "SendMessage SendMessage"},
		"its new name": {`{"url":"/"}`, map[string]string{"/.well-known/agent-card.json": "401", "message/send": tideTask}, "message/send message/send"},
	} {
		t.Run(name, func(t *testing.T) {
			agent := serveCardAgent(t, c.card, c.answers)
			r := agent.bridge(t)
			r.call("a2a_ask", hello).is(t, "task COMPLETED a=high tide")
			r.call("a2a_card", nil) // it is fetched anew
			r.call("a2a_ask", hello).is(t, "task COMPLETED a=high tide")
			if got := agent.sent(); got != c.sent {
				t.Errorf("the agent got %s, want %s", got, c.sent)
			}
		})
	}
}

func TestReplyToAnAgentThatOnlyClaimsToStream(t *testing.T) {
	serveCardAgent(t, streamingCard, map[string]string{
		"SendStreamingMessage": rpcError(-32004), "SendMessage": tideTask, "GetTask": `{"id":7,"status":"input-required"}`,
	}).bridge(t).call("a2a_ask", args{"text": "yes", "taskId": "7"}).is(t, "task COMPLETED a=high tide")
}

func TestWhatMayHaveStartedIsNotSentAnotherWay(t *testing.T) {
	const begun = `{"id":7,"status":"working"}`
	for _, answer := range []string{begun + rpcError(-32601), begun + rpcError(-32004), rpcError(-32603), "502", "<html>", ""} {
		agent := serveCardAgent(t, streamingCard, map[string]string{"SendStreamingMessage": answer, "SendMessage": tideTask, "message/stream": tideTask})
		if got := agent.bridge(t).call("a2a_ask", hello); !got.isError || agent.sent() != "SendStreamingMessage" {
			t.Errorf("after %q the agent got %s, and the caller\n%s", answer, agent.sent(), got.text)
		}
	}
}

func TestAddressInTheCard(t *testing.T) {
	answers := map[string]string{"message/send": tideTask}
	serveCardAgent(t, `{"url":"http://0.0.0.0:1/"}`, answers).bridge(t).call("a2a_ask", hello).is(t, "task COMPLETED a=high tide")
	got := serveCardAgent(t, `{"url":"http://127.0.0.1:1/rpc"}`, answers).bridge(t).call("a2a_ask", hello)
	if got.is(t, "!", "card", "named that address", "127.0.0.1:1/rpc", "was not sent"); strings.Contains(got.text, "is running") {
		t.Errorf("it blames the agent:\n%s", got.text)
	}
}

func TestDemandsOfACardAreExplained(t *testing.T) {
	const card = `{"url":"/","securitySchemes":{"k":{"type":"apiKey","in":"header","name":"X-Key"}},"capabilities":{"extensions":[{"uri":"urn:tide","required":true}]}}`
	for answer, mention := range map[string]string{"401": `"headers":{"X-Key":`, rpcError(-32008): `"headers":{"A2A-Extensions":"urn:tide"}`} {
		serveCardAgent(t, card, map[string]string{"message/send": answer}).bridge(t).call("a2a_ask", hello).is(t, "!", mention, "A2A_AGENTS", "started no work")
	}
}

func TestHeadersGoWhereTheTokenGoes(t *testing.T) {
	const key = "only-for-the-first"
	withHeaders := func(agent *fake.Agent) *bridge {
		to := target(t, "default", agent.URL, "")
		to.Headers = map[string]config.Secret{"X-Key": "Key " + key, "A2a-Extensions": "urn:tide"}
		return newBridge(t, []upstream.Target{to})
	}
	for version, extensions := range map[a2a.ProtocolVersion]string{"1.0": "A2A-Extensions", "0.3": "X-A2A-Extensions"} {
		agent := fake.New(t, fake.Script{Version: version, OnSend: fake.Always(fake.Error(a2a.ErrInvalidParams, key+" has expired"))})
		r := withHeaders(agent)
		if got := r.call("a2a_ask", hello).is(t, "!", "has expired"); strings.Contains(got.text+r.log.String(), key) {
			t.Errorf("the key shows:\n%s", got.text)
		}
		if card, send := agent.Requests(fake.Card)[0].Header, agent.Requests(fake.Send)[0].Header; card.Get("X-Key") != "Key "+key || send.Get("X-Key") != "Key "+key || send.Get(extensions) != "urn:tide" {
			t.Errorf("%s: the agent got %v and %v", version, card, send)
		}
	}

	other := fake.New(t, fake.Script{Token: "another"})
	for _, script := range []fake.Script{
		{EditCard: func(card *a2a.AgentCard) { card.SupportedInterfaces[0].URL = other.URL }},
		{OnCard: fake.Always(fake.Redirect(other.CardURL))},
		play(fake.Redirect(other.URL)),
	} {
		withHeaders(fake.New(t, script)).call("a2a_ask", hello).is(t, "!", "withheld", "configured origin")
	}
	if got := fmt.Sprint(other.Requests()); strings.Contains(got, key) || strings.Contains(got, "urn:tide") {
		t.Errorf("the other origin got %s", got)
	}
}
