package a2aserver

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/ambassy/ambassy/shared/parts"
)

func rpc(method, params string) string {
	return `{"jsonrpc":"2.0","id":7,"method":"` + method + `","params":` + params + `}`
}

func withParts(list string) string {
	return `{"message":{"messageId":"` + a2a.NewMessageID() + `","role":"ROLE_USER","parts":[` + list + `]}}`
}

// Each row is a request that the SDK's own server, or a careless one, gets wrong.
func TestJSONRPCErrors(t *testing.T) {
	s := serve(t, Options{Card: &a2a.AgentCard{DefaultInputModes: []string{"text/plain", "application/json", "image/*"}}})
	done := sendTask(t, s.client(s.agentCard().SupportedInterfaces[0], ""), request("", "x"))
	nested := func(depth int) string { return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth) }
	noVersion := []string{"A2A-Version", ""}
	for name, c := range map[string]struct {
		body         string
		headers      []string
		status, code int
		mention      string
	}{
		"no version":             {rpc("SendMessage", withParts("")), noVersion, 200, -32009, `add the header "A2A-Version: 1.0"`},
		"no version, streaming":  {rpc("SendStreamingMessage", withParts("")), noVersion, 200, -32009, "A2A-Version: 1.0"},
		"the old version":        {rpc("ListTasks", "{}"), []string{"A2A-Version", "0.3"}, 200, -32009, "A2A-Version: 1.0"},
		"a future version":       {rpc("ListTasks", "{}"), []string{"A2A-Version", "1.1"}, 200, -32009, "1.0 and 0.3"},
		"a 0.3 method as 1.0":    {rpc("message/send", withParts("")), nil, 200, -32601, "A2A-Version: 0.3"},
		"no data in 0.3":         {rpc("message/send", `{"message":{"messageId":"m","role":"user","parts":[{"kind":"data"}]}}`), noVersion, 200, -32602, "parts[0]"},
		"an unknown method":      {rpc("Dance", "{}"), nil, 200, -32601, ""},
		"an unknown 0.3 method":  {rpc("tasks/dance", "{}"), noVersion, 200, -32601, ""},
		"broken JSON":            {`{"jsonrpc":`, nil, 200, -32700, "not JSON"},
		"an empty body":          {"", nil, 200, -32700, "not JSON"},
		"trailing text":          {rpc("ListTasks", "{}") + "x", nil, 200, -32700, "not JSON"},
		"a batch":                {"[" + rpc("ListTasks", "{}") + "]", nil, 200, -32600, "one JSON-RPC request"},
		"no jsonrpc member":      {`{"id":1,"method":"ListTasks"}`, nil, 200, -32600, ""},
		"an object as id":        {`{"jsonrpc":"2.0","id":{},"method":"ListTasks"}`, nil, 200, -32600, "id"},
		"params of wrong shape":  {rpc("GetTask", `{"id":5}`), nil, 200, -32602, ""},
		"no params":              {`{"jsonrpc":"2.0","id":7,"method":"GetTask"}`, nil, 200, -32602, "id is missing"},
		"no message":             {rpc("SendMessage", "{}"), nil, 200, -32602, "message is missing"},
		"no message in 0.3":      {rpc("message/send", `{"configuration":{"pushNotificationConfig":{}}}`), noVersion, 200, -32602, "message is missing"},
		"no message id":          {rpc("SendMessage", `{"message":{"role":"ROLE_USER"}}`), nil, 200, -32602, "messageId"},
		"the agent's role":       {rpc("SendMessage", `{"message":{"messageId":"m","role":"ROLE_AGENT"}}`), nil, 200, -32602, "ROLE_USER"},
		"a null part":            {rpc("SendMessage", withParts("null")), nil, 200, -32602, "parts[0]"},
		"a part with nothing":    {rpc("SendMessage", withParts("{}")), nil, 200, -32602, "part"},
		"a part with two kinds":  {rpc("SendStreamingMessage", withParts(`{"text":"a","url":"b"}`)), nil, 200, -32602, "exactly one"},
		"deep data":              {rpc("SendMessage", withParts(`{"data":`+nested(9000)+`}`)), nil, 200, -32602, "64 levels"},
		"deeper still":           {rpc("SendMessage", nested(1_000_000)), nil, 200, -32700, "nests too deeply"},
		"a type not in the card": {rpc("SendMessage", withParts(`{"raw":"AA==","filename":"a.pdf","mediaType":"application/pdf"}`)), nil, 200, -32005, "a.pdf"},
		"an unknown state":       {rpc("ListTasks", `{"status":"working"}`), nil, 200, -32602, "TASK_STATE_WORKING"},
		"an unknown task":        {rpc("GetTask", `{"id":"unknown"}`), nil, 200, -32001, "unknown"},
		"a finished task":        {rpc("SubscribeToTask", `{"id":"`+string(done.ID)+`"}`), []string{"Accept", "text/event-stream"}, 200, -32004, "has finished"},
		"an extended card":       {rpc("GetExtendedAgentCard", "{}"), nil, 200, -32004, ""},
		"text/plain":             {rpc("SendMessage", withParts("")), []string{"Content-Type", "text/plain"}, 415, -32005, "application/json"},
		"a foreign origin":       {rpc("SendMessage", withParts("")), []string{"Origin", "https://other.example"}, 403, -31403, "origin"},
		"a foreign host":         {rpc("SendMessage", withParts("")), []string{"Host", "other.example"}, 403, -31403, "PUBLIC_URL"},
	} {
		t.Run(name, func(t *testing.T) {
			got := s.fetch("POST", "/", strings.NewReader(c.body), c.headers...)
			var reply struct {
				Error struct {
					Code    int
					Message string
				}
			}
			must(t, json.Unmarshal([]byte(got.body), &reply))
			same(t, []any{got.status, got.header.Get("Content-Type"), reply.Error.Code}, []any{c.status, "application/json", c.code})
			mentions(t, reply.Error.Message, c.mention)
		})
	}
	mentions(t, s.fetch("GET", "/tasks", nil).body, `"totalSize":1,`)
}

func TestRequestsThatMustWork(t *testing.T) {
	s := serve(t, Options{
		Card:     &a2a.AgentCard{DefaultInputModes: []string{"text/plain"}, Skills: []a2a.AgentSkill{{InputModes: []string{"image/*"}}}},
		Settings: Settings{PushHosts: []string{"127.0.0.1"}},
	})
	post := func(path, body string, headers ...string) string {
		return s.fetch("POST", path, strings.NewReader(body), headers...).body
	}
	mentions(t, post("/", `{"jsonrpc":"2.0","id":"a","method":"ListTasks"}`), `"id":"a","result":{"tasks":[],"totalSize":0,"pageSize":50,"nextPageToken":""}`)
	mentions(t, post("/", rpc("ListTasks", "{}"), "A2A-Version", "1.0.2"), `"result"`)
	mentions(t, post("/?A2A-Version=1.0", rpc("ListTasks", "{}"), "A2A-Version", ""), `"result"`)
	mentions(t, post("/", rpc("SendMessage", `{"message":{"messageId":"m","role":"ROLE_USER"}}`)), `"parts":[]`)
	mentions(t, post("/message:send", withParts(`{"text":"# a","mediaType":"text/markdown"},{"raw":"AA==","mediaType":"Image/PNG; x=y"}`),
		"Content-Type", "application/a2a+json"), "TASK_STATE_COMPLETED")

	// JSON-RPC demands a result even where there is nothing to say.
	id := string(sendTask(t, s.client(s.agentCard().SupportedInterfaces[0], ""), request("", "x")).ID)
	mentions(t, post("/", rpc("DeleteTaskPushNotificationConfig", `{"taskId":"`+id+`","id":"hook"}`)), `"result":{}`)
	mentions(t, post("/", rpc("tasks/pushNotificationConfig/delete", `{"id":"`+id+`","pushNotificationConfigId":"hook"}`), "A2A-Version", ""), `"result":null`)
	mentions(t, post("/", rpc("tasks/pushNotificationConfig/list", `{"id":"`+id+`"}`), "A2A-Version", ""), `"result":[]`)
	same(t, s.fetch("DELETE", "/tasks/"+id+"/pushNotificationConfigs/hook", nil).body, "{}\n")
}

func TestRESTErrors(t *testing.T) {
	s := serve(t, Options{Settings: Settings{MaxBodyBytes: 1000}})
	done := "/tasks/" + string(sendTask(t, s.client(s.agentCard().SupportedInterfaces[1], ""), request("", "x")).ID)
	unsized := func() io.Reader { return io.MultiReader(strings.NewReader(strings.Repeat(" ", 1001))) }
	for _, c := range []struct {
		got     answer
		status  int
		mention string
	}{
		{s.fetch("GET", "/tasks", nil, "A2A-Version", ""), 400, "A2A-Version: 1.0"},
		{s.fetch("GET", "/tasks/unknown", nil), 404, "TASK_NOT_FOUND"},
		{s.fetch("GET", "/tasks?status=working", nil), 400, "TASK_STATE_WORKING"},
		{s.fetch("POST", done+":subscribe", nil, "Accept", "text/event-stream"), 400, "UNSUPPORTED_OPERATION"},
		{s.fetch("POST", "/tasks/unknown:subscribe", nil, "Accept", "text/event-stream"), 404, "TASK_NOT_FOUND"},
		{s.fetch("POST", "/message:send", strings.NewReader("{")), 400, "PARSE_ERROR"},
		{s.fetch("POST", "/message:send", unsized()), 413, "A2A_MAX_BODY_BYTES"},
		{s.fetch("POST", "/", unsized()), 413, "A2A_MAX_BODY_BYTES"},
		{s.fetch("GET", "/", nil), 405, "agent-card.json"},
		// Left to the SDK, these name no cause, or are not JSON.
		{s.fetch("POST", "/message:send", strings.NewReader("{")), 400, "the body is not JSON"},
		{s.fetch("POST", "/message:stream", strings.NewReader(withParts(`{"text":"a","url":"b"}`))), 400, "exactly one"},
		{s.fetch("POST", "/message:send", strings.NewReader(withParts(`{"text":5}`))), 400, "INVALID_PARAMS"},
		{s.fetch("POST", done+"/pushNotificationConfigs", strings.NewReader(`{"url":5}`)), 400, "url"},
		{s.fetch("GET", done+"?historyLength=all", nil), 400, "historyLength must be a whole number"},
		{s.fetch("GET", "/tasks?pageSize=1.5", nil), 400, "pageSize must be a whole number"},
		{s.fetch("GET", "/tasks?includeArtifacts=yes", nil), 400, "includeArtifacts must be true or false"},
		{s.fetch("GET", "/tasks?statusTimestampAfter=today", nil), 400, "statusTimestampAfter must be a time"},
		{s.fetch("GET", "/tasks?status=working", nil), 400, "INVALID_PARAMS"},
		{s.fetch("GET", "/.well-known/agent.json", nil), 404, `agent-card.json","status":"NOT_FOUND"`},
		{s.fetch("GET", "/message:send", nil), 405, `use POST","status":"UNIMPLEMENTED"`},
	} {
		same(t, c.got.status, c.status)
		mentions(t, c.got.body, c.mention)
	}
}

func TestDraftCardIsNotToBeCached(t *testing.T) {
	const path = "/.well-known/agent-card.json"
	s := serve(t, Options{DraftCard: true})
	same(t, s.fetch("GET", path, nil).header.Get("Cache-Control"), "max-age=0")
	must(t, s.SetCard(&a2a.AgentCard{Name: "final"}))
	same(t, s.fetch("GET", path, nil).header.Get("Cache-Control"), "max-age=60")
}

func TestCard(t *testing.T) {
	const path = "/.well-known/agent-card.json"
	s := serve(t, Options{Settings: Settings{Token: "t", PublicURL: "https://agent.example/a2a/"}})
	first := s.fetch("GET", path, nil)
	if first.header.Get("Last-Modified") == "" || first.header.Get("Cache-Control") == "" {
		t.Errorf("the card cannot be cached: %v", first.header)
	}
	same(t, s.fetch("GET", path, nil, "If-None-Match", first.header.Get("ETag")).status, http.StatusNotModified)
	same(t, first.header.Get("Content-Location"), "https://agent.example/a2a"+path)

	// Both generations read the one card, the security scheme included.
	legacy, err := a2av0.NewAgentCardParser()([]byte(first.body))
	must(t, err)
	for _, c := range []*a2a.AgentCard{s.agentCard(), legacy} {
		same(t, c.SecuritySchemes, a2a.NamedSecuritySchemes{"bearer": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}})
		same(t, len(c.SecurityRequirements), 1)
		same(t, c.Capabilities.Extensions[0].URI, parts.SendOnceURI)
		same(t, c.Capabilities, a2a.AgentCapabilities{Streaming: true, Extensions: c.Capabilities.Extensions[:1]})
	}
	mentions(t, first.body, `"protocolVersion": "0.3"`)
	var urls []string
	for _, endpoint := range legacy.SupportedInterfaces {
		urls = append(urls, endpoint.URL)
	}
	lines(t, urls, "https://agent.example/a2a/", "https://agent.example/a2a", s.GRPCAddress(), "https://agent.example/a2a/")
	mentions(t, s.URL(), "http://127.0.0.1:")
	if strings.Contains(first.body, "null") {
		t.Errorf("the card has a null:\n%s", first.body)
	}

	must(t, s.SetCard(&a2a.AgentCard{Name: "renamed"}))
	mentions(t, s.fetch("GET", path, nil, "If-None-Match", first.header.Get("ETag")).body, "renamed")
}

func TestRequiredExtension(t *testing.T) {
	s := serve(t, Options{Card: &a2a.AgentCard{Capabilities: a2a.AgentCapabilities{Extensions: []a2a.AgentExtension{{URI: "urn:b", Required: true}}}}})
	mentions(t, s.fetch("GET", "/tasks", nil).body, "EXTENSION_SUPPORT_REQUIRED")
	same(t, s.fetch("GET", "/tasks", nil, "A2A-Extensions", "urn:a, urn:b").status, http.StatusOK)
}

func TestOnlyTheCardAndHealthNeedNoToken(t *testing.T) {
	extra := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "figures") })
	s := serve(t, Options{Settings: Settings{Token: "t"}, Routes: map[string]http.Handler{"GET /metrics": extra}})
	for path, status := range map[string]int{"/healthz": 200, "/readyz": 200, "/metrics": 401, "/tasks": 401, "/v1/tasks": 401} {
		same(t, s.fetch("GET", path, nil).status, status)
	}
	same(t, s.fetch("GET", "/metrics", nil, "Authorization", "Bearer t").body, "figures")
}

func TestQuietStreamsAreKeptAlive(t *testing.T) {
	execute := func(a act) { a.status(working, ""); time.Sleep(40 * time.Second); a.status(completed, "") }
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		for _, c := range []struct{ path, version, body string }{
			{"/", "1.0", rpc("SendStreamingMessage", withParts(""))},
			{"/message:stream", "1.0", withParts("")},
			{"/", "", rpc("message/stream", `{"message":{"messageId":"m","role":"user","parts":[]}}`)},
		} {
			req := httptest.NewRequestWithContext(t.Context(), "POST", c.path, strings.NewReader(c.body))
			req.Header.Set("A2A-Version", c.version)
			recorder := httptest.NewRecorder()
			r.routes().ServeHTTP(recorder, req)
			same(t, strings.Count(recorder.Body.String(), ": keep-alive"), 2)
		}
	})
}

// No body may crash the server, or get anything but a JSON-RPC answer.
func FuzzJSONRPC(f *testing.F) {
	f.Add(rpc("SendMessage", withParts(`{"text":"a"},{"data":{"a":[1]}}`)), true)
	f.Add(rpc("message/send", `{"message":{"messageId":"m","role":"user","parts":[{"kind":"file","file":{"bytes":"AA=="}}]}}`), false)
	f.Add(rpc("ListTasks", `{"pageToken":"MTIzIGE","pageSize":1}`), true)
	f.Add(rpc("tasks/cancel", "null"), false)
	f.Fuzz(func(t *testing.T, body string, current bool) {
		r := newFixture(t, Options{Executor: script{execute: func(a act) { a.status(completed, "") }}})
		req := httptest.NewRequestWithContext(t.Context(), "POST", "/", strings.NewReader(body))
		if current {
			req.Header.Set("A2A-Version", "1.0")
		}
		recorder := httptest.NewRecorder()
		r.routes().ServeHTTP(recorder, req)
		mentions(t, recorder.Body.String(), `"jsonrpc":"2.0"`)
		lines(t, r.reports.read())
	})
}

func TestTheCardsGRPCAddress(t *testing.T) {
	same(t, grpcInCard("127.0.0.1:9", "https://agent.example/a2a/", false), "127.0.0.1:9")
	same(t, grpcInCard("0.0.0.0:9", "https://agent.example:8443/a2a/", true), "agent.example:9")
	same(t, grpcInCard("[::]:9", "http://[::1]:8/", true), "[::1]:9")
}
