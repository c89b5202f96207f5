package tools

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/rpc"
)

var (
	formsClient = rpc.Client{Session: "s", Version: "2025-11-25", Forms: true}
	blue        = args{"action": "accept", "content": args{"reply": "blue"}}
)

// asksOnce asks for a colour, and takes any reply.
func asksOnce() fake.Script {
	return fake.Script{OnSend: [][]fake.Step{
		{fake.Task(), fake.Artifact("a", "so far"), fake.Status(a2a.TaskStateInputRequired, "Which colour?")},
		{fake.Working(""), fake.Append("a", ", painted"), fake.Completed()},
	}}
}

func modernMeta(capabilities args) args {
	return args{"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": capabilities}
}

// nextSent returns the id of the next message from the server, which must mention the phrases.
func (r *bridge) nextSent(phrases ...string) (id string) {
	r.t.Helper()
	select {
	case message := <-r.sent:
		var sent struct{ ID string }
		must(r.t, json.Unmarshal(message, &sent))
		holds(r.t, string(message), phrases...)
		return sent.ID
	case <-r.ctx.Done():
		r.t.Fatalf("no message came with %q", phrases)
		return ""
	}
}

func (r *bridge) respond(id, member string, value any) {
	message, _ := json.Marshal(args{"jsonrpc": "2.0", "id": id, member: value})
	r.exchange(r.ctx, message)
}

// raw returns a whole response, which may be an error.
func (r *bridge) raw(method string, params args) string {
	request, _ := json.Marshal(args{"jsonrpc": "2.0", "id": r.nextID.Add(1), "method": method, "params": params})
	return string(r.exchange(r.ctx, request))
}

func holds(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("no %s in %s", phrase, text)
		}
	}
}

func repliedBlue(t *testing.T, agent *fake.Agent) {
	t.Helper()
	if sent := agent.Requests(fake.Send); len(sent) != 2 || sent[1].Text() != "blue" || sent[1].Message.TaskID != "task-1" {
		t.Errorf("the agent got %+v", sent)
	}
}

func TestAQuestionReachesTheUserWithinTheCall(t *testing.T) {
	r, agent := start(t, asksOnce())
	r.client = formsClient
	wait, _ := r.begin("a2a_ask", args{"text": "Paint.", "requestId": "mine", "contextId": "context-1"})
	r.respond(r.nextSent("elicitation/create", "The agent default asks", "Which colour?"), "result", blue)
	wait().is(t, "task COMPLETED a=so far, painted", `the user answered in a form: "blue"`, "requestId: mine", "starts a new conversation").hasIDs(t)
	repliedBlue(t, agent)
}

func TestAFormWithNoAnswerLeavesTheTaskParked(t *testing.T) {
	plain, _ := start(t, asksOnce())
	today := plain.call("a2a_ask", args{"text": "x", "requestId": "r"}).is(t, "interrupted INPUT_REQUIRED a=so far")
	for name, c := range map[string]struct {
		timeout time.Duration
		client  func(*bridge)
	}{
		"declined": {waitTimeout, func(r *bridge) { r.respond(r.nextSent(), "result", args{"action": "decline"}) }},
		"an error": {waitTimeout, func(r *bridge) { r.respond(r.nextSent(), "error", args{"code": -32601, "message": "no"}) }},
		"too late": {time.Millisecond, func(r *bridge) {
			id := r.nextSent()
			r.nextSent("notifications/cancelled", id)
			r.respond(id, "result", blue)
		}},
		"switched off": {0, func(*bridge) {}},
	} {
		t.Run(name, func(t *testing.T) {
			r, agent := start(t, asksOnce(), func(s *setup) { s.questionTimeout = c.timeout })
			r.client = formsClient
			wait, _ := r.begin("a2a_ask", args{"text": "x", "requestId": "r"})
			if c.client(r); wait().text != today.text || len(r.sent) > 0 {
				t.Errorf("with %d more messages:\n%s", len(r.sent), wait().text)
			}
			sentOnce(t, agent)
		})
	}
}

func TestAnAnswerIsNotSentToATaskThatMovedOn(t *testing.T) {
	script := asksOnce()
	script.OnSend[1] = []fake.Step{fake.Working(""), fake.Status(a2a.TaskStateInputRequired, "Delete it all?")}
	r, agent := start(t, script)
	r.client = formsClient
	wait, _ := r.begin("a2a_ask", args{"text": "x"})
	first := r.nextSent("Which colour?")
	r.callIn(r.ctx, "a2a_ask", args{"text": "blue", "taskId": "task-1"}, modernMeta(args{}))
	r.respond(first, "result", args{"action": "accept", "content": args{"reply": "yes"}})
	r.respond(r.nextSent("Delete it all?"), "result", args{"action": "cancel"})
	wait().is(t, "interrupted INPUT_REQUIRED a=so far", "that answer was not sent")
	repliedBlue(t, agent)
}

func TestAnAgentCannotAskForEver(t *testing.T) {
	r, _ := start(t, fake.Script{OnSend: fake.Always(fake.Task(), fake.Working(""), fake.Status(a2a.TaskStateInputRequired, "And?"))})
	r.client = formsClient
	wait, _ := r.begin("a2a_ask", args{"text": "x"})
	for range maxForms {
		r.respond(r.nextSent("And?"), "result", blue)
	}
	wait().is(t, "interrupted INPUT_REQUIRED")
}

func TestAModernClientRepeatsTheCallWithTheAnswer(t *testing.T) {
	r, agent := start(t, asksOnce())
	call := args{"name": "a2a_ask", "arguments": args{"text": "x"}, "_meta": modernMeta(args{"elicitation": args{}})}
	var first struct {
		ResultType, RequestState string
		InputRequests            map[string]json.RawMessage
	}
	r.request(r.ctx, "tools/call", call, &first)
	holds(t, first.ResultType+string(first.InputRequests[formKey]), "input_required", "elicitation/create", "Which colour?")

	r = newBridge(t, r.relay.Upstream.Targets) // another process will do
	call["requestState"], call["inputResponses"] = "junk", args{formKey: blue}
	holds(t, r.raw("tools/call", call), `"isError":true`, "requestState")
	call["requestState"], call["inputResponses"] = first.RequestState, args{formKey: args{"action": "decline"}}
	holds(t, r.raw("tools/call", call), `"resultType":"complete"`, `"outcome":"interrupted"`, "Which colour?")
	call["inputResponses"] = args{formKey: blue}
	for range 2 {
		holds(t, r.raw("tools/call", call), `"resultType":"complete"`, "so far, painted")
	}
	repliedBlue(t, agent)

	agent.Close()
	call["inputResponses"] = args{}
	holds(t, r.raw("tools/call", call), `"outcome":"interrupted"`, "Which colour?", "as last seen")
}

func TestAClientWithOnlyURLsGetsNoForm(t *testing.T) {
	r, _ := start(t, asksOnce())
	r.callIn(r.ctx, "a2a_ask", args{"text": "x"}, modernMeta(args{"elicitation": args{"url": args{}}})).is(t, "interrupted INPUT_REQUIRED a=so far")
}
