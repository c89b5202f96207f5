package tools

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

func TestEveryVersionAndBinding(t *testing.T) {
	for _, version := range []a2a.ProtocolVersion{"1.0", "0.3"} {
		for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC} {
			if version == "0.3" && binding != a2a.TransportProtocolJSONRPC {
				continue
			}
			for _, polled := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s %s polled=%t", version, binding, polled), func(t *testing.T) {
					t.Parallel()
					r, agent := start(t, fake.Script{
						Version: version, Transports: []a2a.TransportProtocol{binding}, NoStreaming: polled,
						OnSend: [][]fake.Step{
							{fake.Task(), fake.Status(a2a.TaskStateInputRequired, "Well?")},
							{fake.Working(""), fake.Artifact("a", "1"), fake.End(), fake.Wait("go"), fake.Append("a", "2"), fake.Completed()},
							{fake.Task(), fake.Wait("never")},
						},
					})
					r.call("a2a_card", nil).is(t, "", "protocolVersion: "+string(version), "binding: "+string(binding))
					asked := r.call("a2a_ask", args{"text": "x", "data": args{"n": 1}}).is(t, "interrupted INPUT_REQUIRED", "Well?")
					wait, _ := r.begin("a2a_ask", args{"text": "y", "taskId": asked.TaskID})
					r.awaitProgress("task-1")
					agent.Open("go")
					wait().is(t, "task COMPLETED a=12").hasIDs(t)
					r.call("a2a_task", args{"taskId": "task-1"}).is(t, "task COMPLETED a=12")

					second := r.call("a2a_ask", args{"text": "z", "waitSeconds": 0}).is(t, "running SUBMITTED")
					r.call("a2a_cancel", args{"taskId": second.TaskID}).is(t, "task CANCELED")
					listed := r.call("a2a_task", nil)
					if len(listed.Tasks) != 2 || listed.Tasks[0].State != a2a.TaskStateCanceled {
						t.Errorf("the list is\n%s", listed.text)
					}
					r.call("a2a_task", args{"taskId": "nope"}).is(t, "!", "cannot read the task")
				})
			}
		}
	}
}

func TestFormsOfTheURL(t *testing.T) {
	root, prefixed := fake.New(t, fake.Script{}), fake.New(t, fake.Script{Prefix: "/agents/one"})
	for _, address := range []string{
		root.URL, strings.TrimSuffix(root.URL, "/"), root.CardURL,
		prefixed.URL, strings.TrimSuffix(prefixed.URL, "/"), prefixed.CardURL,
	} {
		if got := newBridge(t, []upstream.Target{target(t, "default", address, "")}).call("a2a_ask", hello); got.State != a2a.TaskStateCompleted {
			t.Errorf("%s:\n%s", address, got.text)
		}
	}
	newBridge(t, []upstream.Target{target(t, "default", prefixed.URL+"wrong", "")}).call("a2a_card", nil).is(t, "!", "no Agent Card at", "check the agent's URL")
}

// serveCard serves one document at one path.
func serveCard(t *testing.T, path, card string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, card)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOddCards(t *testing.T) {
	const wellKnown = "/.well-known/agent-card.json"
	old := fake.New(t, fake.Script{Version: "0.3", OnSend: fake.Always(fake.Task(), fake.Completed())})
	bare := fmt.Sprintf(`{"name":"n","url":%q,"protocolVersion":"0.2.6","securitySchemes":{"k":{"type":"new"}}}`, old.URL)
	for name, c := range map[string]struct{ path, suffix, card, want, mention string }{
		"0.3 without preferredTransport": {wellKnown, "", bare, "task COMPLETED", ""},
		"at its old address":             {"/.well-known/agent.json", "", bare, "task COMPLETED", ""},
		"at an address of its own":       {"/card", "/card", bare, "task COMPLETED", ""},
		"a web page":                     {wellKnown, "", "<html>", "!", "no Agent Card"},
		"without an interface":           {wellKnown, "", `{"name":"n"}`, "!", "names no interface"},
		"endless":                        {wellKnown, "", strings.Repeat(" ", 2<<20), "!", "over 1 MiB"},
		"with only what we cannot speak": {
			wellKnown, "", `{"supportedInterfaces":[null,{"url":"ws://a.test","protocolBinding":"JSONRPC","protocolVersion":"1.0"},{"url":"http://a.test","protocolBinding":"JSONRPC","protocolVersion":"2.0"}]}`,
			"!", "the bridge speaks A2A 1.0 over",
		},
	} {
		t.Run(name, func(t *testing.T) {
			newBridge(t, []upstream.Target{target(t, "default", serveCard(t, c.path, c.card)+c.suffix, "")}).call("a2a_ask", hello).is(t, c.want, c.mention)
		})
	}
}

// The SDK's 0.3 client takes an error in a JSON body for an empty stream, and
// both its clients drop the body of any status but 200.
func TestErrorsThatTheSDKWouldHide(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusInternalServerError} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if r.Method == http.MethodGet {
				fmt.Fprintf(w, `{"url":"http://%s/","capabilities":{"streaming":true}}`, r.Host)
				return
			}
			w.WriteHeader(status)
			fmt.Fprint(w, "{\n\"jsonrpc\":\"2.0\",\"id\":\"1\",\"error\":{\"code\":-32602,\"message\":\"no such skill\"}}")
		}))
		t.Cleanup(server.Close)
		newBridge(t, []upstream.Target{target(t, "default", server.URL, "")}).call("a2a_ask", hello).is(t, "!", "no such skill", "started no work")
	}
}

func TestTokenStaysOnItsOrigin(t *testing.T) {
	const token = "only-for-the-first"
	pointAt := func(other *fake.Agent) func(*a2a.AgentCard) {
		return func(card *a2a.AgentCard) { card.SupportedInterfaces[0].URL = other.URL }
	}
	for name, lead := range map[string]func(other *fake.Agent) fake.Script{
		"the card names another": func(other *fake.Agent) fake.Script { return fake.Script{EditCard: pointAt(other)} },
		"a send is redirected":   func(other *fake.Agent) fake.Script { return play(fake.Redirect(other.URL)) },
		"the card is redirected": func(other *fake.Agent) fake.Script {
			return fake.Script{OnCard: fake.Always(fake.Redirect(other.CardURL))}
		},
	} {
		t.Run(name, func(t *testing.T) {
			other := fake.New(t, fake.Script{Token: token})
			script := lead(other)
			script.Token = token
			r, _ := start(t, script)
			got := r.call("a2a_ask", hello).is(t, "!", "the token was withheld", "configured origin")
			if len(other.Requests()) == 0 || strings.Contains(fmt.Sprint(other.Requests())+got.text+r.log.String(), token) {
				t.Errorf("the other origin got %+v", other.Requests())
			}
		})
	}
	t.Run("gRPC is on another port", func(t *testing.T) {
		r, agent := start(t, fake.Script{Token: token, Transports: []a2a.TransportProtocol{a2a.TransportProtocolGRPC}})
		r.call("a2a_ask", hello).is(t, "!", "the token was withheld", "serve gRPC on that origin")
		requests := agent.Requests()
		if last := requests[len(requests)-1]; last.Transport != a2a.TransportProtocolGRPC || strings.Contains(fmt.Sprint(requests[1:]), token) {
			t.Errorf("after its card, the agent got %+v", requests[1:])
		}
	})
	t.Run("an interface on the origin is preferred", func(t *testing.T) {
		r, _ := start(t, fake.Script{
			Token: token, PrivateCard: true, OnSend: fake.Always(fake.Task(), fake.Completed()),
			Transports: []a2a.TransportProtocol{a2a.TransportProtocolGRPC, a2a.TransportProtocolHTTPJSON},
		})
		r.call("a2a_ask", hello).is(t, "task COMPLETED")
	})
	t.Run("a missing or wrong token names its setting", func(t *testing.T) {
		agent := fake.New(t, fake.Script{Token: token})
		newBridge(t, []upstream.Target{target(t, "default", agent.URL, "")}).call("a2a_ask", hello).is(t, "!", "set A2A_TOKEN")
		newBridge(t, []upstream.Target{target(t, "default", agent.URL, "wrong")}).call("a2a_ask", hello).is(t, "!", "check A2A_TOKEN")
	})
}

func TestTaskIDCannotSteerARESTPath(t *testing.T) {
	r, agent := start(t, fake.Script{Transports: []a2a.TransportProtocol{a2a.TransportProtocolHTTPJSON}})
	for _, id := range []string{"../extendedAgentCard", "..", "a?b", "%2e%2e"} {
		r.call("a2a_task", args{"taskId": id}).is(t, "!", "cannot be a task id")
		r.call("a2a_cancel", args{"taskId": id}).is(t, "!", "cannot be a task id")
	}
	if requests := agent.Requests(); len(requests) != 1 {
		t.Errorf("beyond its card, the agent got %+v", requests[1:])
	}
}

func TestDiscoveryIsSharedAndSurvivesACaller(t *testing.T) {
	r, agent := start(t, fake.Script{OnCard: fake.Always(fake.Wait("card")), OnSend: fake.Always(fake.Task(), fake.Completed())})
	_, hangUp := r.begin("a2a_ask", hello) // the caller that starts the discovery
	_, err := agent.Await(r.ctx, fake.Card, 1)
	must(t, err)
	answers := make([]*answer, 10)
	var calls sync.WaitGroup
	for i := range answers {
		calls.Go(func() { answers[i] = r.call("a2a_ask", hello) })
	}
	hangUp().is(t, "!", "was not sent")
	agent.Open("card")
	calls.Wait()
	for _, a := range answers {
		a.is(t, "task COMPLETED")
	}
	r.call("a2a_card", nil)
	if n := len(agent.Requests(fake.Card)); n != 1 {
		t.Errorf("the card was fetched %d times", n)
	}
}

func TestCardIsFetchedAgainAfterAFailure(t *testing.T) {
	done := play(fake.Task(), fake.Completed())
	first, second := fake.New(t, done), fake.New(t, done)
	front := fake.New(t, fake.Script{OnCard: [][]fake.Step{{fake.Redirect(first.CardURL)}, {fake.Redirect(second.CardURL)}}})
	r := newBridge(t, []upstream.Target{target(t, "default", front.URL, "")})
	r.call("a2a_card", nil).is(t, "", first.URL)
	first.Close()
	// A read meets the dead address first: a send could race its closing connection.
	r.call("a2a_task", args{"taskId": "nope"})
	r.call("a2a_ask", hello).is(t, "task COMPLETED")
	sentOnce(t, second)
}

func TestSeveralAgents(t *testing.T) {
	one := fake.New(t, fake.Script{Name: "First", OnSend: fake.Always(fake.Task(), fake.Artifact("a", "one"), fake.Completed())})
	two := fake.New(t, fake.Script{OnCard: fake.Always(fake.HTTPError(http.StatusServiceUnavailable, "starting"))})
	r := newBridge(t, []upstream.Target{target(t, "two", two.URL, ""), target(t, "one", one.URL, "")})

	all := r.call("a2a_card", nil).is(t, "", "one: First", "two: unavailable")
	if len(all.Agents) != 2 || strings.Count(all.text, "\n") != 1 {
		t.Errorf("the overview is\n%s", all.text)
	}
	if card := r.call("a2a_card", args{"agent": "one"}); card.Name != "First" || !strings.Contains(card.text, string(card.Card)) {
		t.Errorf("the card is\n%s", card.text)
	}
	r.call("a2a_ask", hello).is(t, "!", "name one of: one, two")
	r.call("a2a_ask", args{"text": "x", "agent": "one"})
	// A task or a context that the bridge has seen needs no alias.
	r.call("a2a_task", args{"taskId": "task-1"}).is(t, "task COMPLETED a=one", "agent: one")
	r.call("a2a_ask", args{"text": "x", "contextId": "context-1"}).is(t, "task COMPLETED a=one", "agent: one")
}

func TestCardLargerThanAResultIsPaged(t *testing.T) {
	long := strings.Repeat("skilled ", 1000)
	r, _ := start(t, fake.Script{EditCard: func(card *a2a.AgentCard) { card.Description = long }}, func(s *setup) { s.relay.MaxResultBytes = 2000 })
	page, joined := r.call("a2a_card", nil).is(t, "", "too large"), ""
	for page.Next != "" {
		page = r.follow(page, nil)
		joined += page.Artifacts[0].Text
	}
	if !strings.Contains(joined, long) {
		t.Errorf("the pages join to %s", joined)
	}
}

// SDKs disagree on how 0.3's REST and gRPC bindings encode a file.
func TestOldAgentIsReachedOnlyOverJSONRPC(t *testing.T) {
	script := play(fake.Task(), fake.Completed())
	script.Version = "0.3"
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC} {
		script.Transports = []a2a.TransportProtocol{binding}
		r, agent := start(t, script)
		r.call("a2a_ask", hello).is(t, "!", "offers only "+string(binding)+" 0.3", "0.3 over JSONRPC alone", "garble files", "was not sent")
		if sent := agent.Requests(fake.Send); len(sent) > 0 {
			t.Errorf("%s: the agent got %+v", binding, sent)
		}

		script.Transports = append(script.Transports, a2a.TransportProtocolJSONRPC)
		r, agent = start(t, script)
		r.call("a2a_ask", hello).is(t, "task COMPLETED")
		if got := agent.Requests(fake.Send)[0].Transport; got != a2a.TransportProtocolJSONRPC {
			t.Errorf("the message went by %s", got)
		}
	}
}
