package tools

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

// serveAgent serves a card with one interface, and answers all else with handle.
func serveAgent(t *testing.T, version, binding string, streaming bool, handle http.HandlerFunc) *bridge {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(r.URL.Path, "agent-card.json") {
			fmt.Fprintf(w, `{"url":"/","protocolVersion":%q,"preferredTransport":%q,"capabilities":{"streaming":%t}}`, version, binding, streaming)
			return
		}
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	return newBridge(t, []upstream.Target{target(t, "default", server.URL, "")})
}

// A send has a goroutine of its own, where a panic would end every call of the bridge.
func TestNullsFromAnAgentEndOnlyTheirCall(t *testing.T) {
	for _, answer := range []string{
		`null`, `{}`, `{"task":null}`, `{"message":null}`, `{"tasks":[null]}`,
		`{"kind":"artifact-update","taskId":"t","artifact":null}`, `{"artifactUpdate":{"taskId":"t"}}`,
		`{"kind":"task","id":"t","artifacts":[null],"history":[null]}`,
		`{"task":{"id":"t","artifacts":[null,{"parts":[null]}],"history":[null]}}`,
		`{"kind":"status-update","taskId":"t","status":{"message":{"parts":[null]}}}`,
	} {
		for _, version := range []string{"1.0", "0.3"} {
			for binding, envelope := range map[string]string{"JSONRPC": `{"jsonrpc":"2.0","id":"1","result":%s}`, "HTTP+JSON": "%s"} {
				if version == "0.3" && binding != "JSONRPC" {
					continue
				}
				for _, streaming := range []bool{true, false} {
					r := serveAgent(t, version, binding, streaming, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, envelope, answer) })
					if got := r.call("a2a_ask", args{"text": "x", "waitSeconds": 0}); !got.isError && got.Outcome != "running" {
						t.Errorf("%s on %s %s gives\n%s", answer, version, binding, got.text)
					}
					r.call("a2a_task", args{"taskId": "t"})
					r.call("a2a_task", nil)
				}
			}
		}
	}
}

func TestHTTPAnswersThatAreNotA2A(t *testing.T) {
	const doubt = "nobody knows whether the work was accepted"
	for _, c := range []struct {
		status              int
		body, want, mention string
	}{
		{http.StatusSeeOther, "", "truncated!", doubt}, // it follows a request that was acted on
		{499, "", "truncated!", doubt},                 // a proxy's word for a call that was cut
		{http.StatusMovedPermanently, "", "!", "started no work"},
		{http.StatusTooManyRequests, `{"error":"quota used up"}`, "!", "quota used up"},
	} {
		for _, binding := range []string{"JSONRPC", "HTTP+JSON"} {
			t.Run(fmt.Sprint(c.status, binding), func(t *testing.T) {
				serveAgent(t, "1.0", binding, true, func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Location", "/elsewhere")
					w.WriteHeader(c.status)
					fmt.Fprint(w, c.body)
				}).call("a2a_ask", hello).is(t, c.want, c.mention)
			})
		}
	}
}

func TestTokenThatAnAgentQuotesIsMasked(t *testing.T) {
	const token = "opensesame"
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON} {
		r, _ := start(t, fake.Script{
			Token: token, Transports: []a2a.TransportProtocol{binding},
			OnSend: fake.Always(fake.Error(a2a.ErrInvalidParams, token+" has expired")),
		})
		got := r.call("a2a_ask", hello).is(t, "!", "has expired", "started no work")
		if all := got.text + r.log.String(); strings.Contains(all, token) {
			t.Errorf("the token shows:\n%s", all)
		}
	}
}

// A caller who is shown the old question again would send the reply twice.
func TestAnsweredQuestionIsNotAskedAgain(t *testing.T) {
	asked := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	waiting := func(question *a2a.Message) *a2a.Task {
		return &a2a.Task{ID: "task-1", ContextID: "context-1", Status: a2a.TaskStatus{State: a2a.TaskStateInputRequired, Message: question, Timestamp: &asked}}
	}
	for name, steps := range map[string][]fake.Step{
		"the agent has moved it to the history": {
			fake.Junk(frame(t, waiting(nil))), fake.Junk(frame(t, snapshotOf(a2a.TaskStateWorking, "done"))), fake.Junk(frame(t, status(a2a.TaskStateCompleted))),
		},
		"the agent's store lags its stream": {fake.Junk(frame(t, snapshotOf(a2a.TaskStateCompleted, "done")))},
	} {
		t.Run(name, func(t *testing.T) {
			script := play(steps...)
			script.Tasks = []*a2a.Task{waiting(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("Well?")))}
			r, _ := start(t, script)
			r.call("a2a_ask", args{"text": "yes", "taskId": "task-1"}).is(t, "task COMPLETED a=done")
		})
	}
}
