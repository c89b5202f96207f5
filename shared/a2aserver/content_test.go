package a2aserver

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// mirror answers with the parts and the metadata of the message.
func mirror(a act) {
	event := a2a.NewArtifactUpdateEvent(a, "answer", a.Message.Parts...)
	event.Artifact.Metadata = a.Metadata
	a.yield(event, nil)
	a.status(completed, "")
}

// A route is one way to send a message over HTTP.
type route struct{ path, version, method string }

var sendRoutes = []route{
	{"/", "1.0", "SendMessage"}, {"/", "1.0", "SendStreamingMessage"}, {"/", "0.3", "message/send"}, {"/", "0.3", "message/stream"},
	{"/message:send", "1.0", ""}, {"/message:stream", "1.0", ""},
}

// body has a new message with these further members, and further parameters.
func (r route) body(members, params string) string {
	role := map[string]string{"1.0": "ROLE_USER", "0.3": "user"}[r.version]
	params = fmt.Sprintf(`{"message":{"message_id":%q,"role":%q,%s}%s}`, a2a.NewMessageID(), role, members, params)
	if r.method == "" {
		return params
	}
	return rpc(r.method, params)
}

func (s *testServer) send(r route, members, params string) answer {
	s.t.Helper()
	return s.fetch("POST", r.path, strings.NewReader(r.body(members, params)), "A2A-Version", r.version)
}

// overGRPC returns the generated client, since the SDK's own cannot carry all data.
func (s *testServer) overGRPC() a2apb.A2AServiceClient {
	conn, err := grpc.NewClient(s.GRPCAddress(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return a2apb.NewA2AServiceClient(conn)
}

func protoRequest(t *testing.T, members string) *a2apb.SendMessageRequest {
	var req a2apb.SendMessageRequest
	must(t, protojson.Unmarshal([]byte(route{version: "1.0"}.body(members, "")), &req))
	return &req
}

func TestEveryBindingReadsOtherSpellings(t *testing.T) {
	s := serve(t, Options{Executor: script{execute: mirror}})
	for _, r := range sendRoutes {
		got := s.send(r, `"context_id":"harbour","parts":[{"kind":"file","file":{"bytes":"-_8"}}]`, `,"configuration":{"history_length":"0"}`).body
		mentions(t, got, `"contextId":"harbour"`)
		same(t, strings.Count(got, `"+/8="`), 1)
		mentions(t, s.send(r, `"context_id":"a","contextId":"b"`, "").body, "message.contextId is given twice")
		mentions(t, s.send(r, `"parts":[{"kind":"data","data":null}]`, "").body, "message.parts[0] has no content")
	}
	s.send(sendRoutes[0], `"parts":[]`, "")
	mentions(t, s.fetch("GET", "/tasks?context_id=harbour&status=3&page_size=2", nil).body, `"totalSize":6,"pageSize":2`)
	mentions(t, s.fetch("POST", "/", strings.NewReader("\uFEFF"+rpc("ListTasks", `{"context_id":"harbour","page_size":"2"}`))).body, `"totalSize":6,"pageSize":2`)
}

func TestLargeIntegersStayExact(t *testing.T) {
	const exact = `{"n":9007199254740993}`
	pushed := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		pushed <- string(body)
	}))
	defer hook.Close()
	s := serve(t, Options{Executor: script{execute: mirror}, Settings: Settings{PushHosts: []string{"127.0.0.1"}}})
	members := `"metadata":` + exact + `,"parts":[{"kind":"data","data":` + exact + `,"metadata":` + exact + `}`
	for _, r := range sendRoutes {
		for _, ballast := range []int{0, 100 << 10} { // a large answer has another encoder
			got := s.send(r, members+`,{"kind":"text","text":"`+strings.Repeat("x", ballast)+`"}]`, `,"metadata":`+exact).body
			same(t, strings.Count(got, exact), 6)
		}
	}
	s.send(sendRoutes[0], members+"]", `,"configuration":{"task_push_notification_config":{"url":"`+hook.URL+`"}}`)
	for body := ""; !strings.Contains(body, "COMPLETED"); {
		if body = <-pushed; strings.Contains(body, `"n":`) {
			same(t, strings.Count(body, exact), strings.Count(body, `"n":`))
		}
	}

	page, err := s.overGRPC().ListTasks(metadata.AppendToOutgoingContext(t.Context(), "a2a-version", "1.0"), &a2apb.ListTasksRequest{})
	must(t, err)
	same(t, page.GetTasks()[0].GetHistory()[0].GetParts()[0].GetData().AsInterface(), any(map[string]any{"n": "9007199254740993"}))
}

func TestGRPCCarriesAnyData(t *testing.T) {
	s := serve(t, Options{Executor: script{execute: mirror}})
	client, ctx := s.overGRPC(), metadata.AppendToOutgoingContext(t.Context(), "a2a-version", "1.0")
	const members = `"parts":[{"data":[1,null,1152921504606846976]},{"data":"x"},{"data":false},{"data":{"value":{}}}]`
	sameParts := func(got []*a2apb.Part) {
		t.Helper()
		if !proto.Equal(&a2apb.Message{Parts: got}, &a2apb.Message{Parts: protoRequest(t, members).GetMessage().GetParts()}) {
			t.Errorf("got %v", got)
		}
	}
	sent, err := client.SendMessage(ctx, protoRequest(t, members))
	must(t, err)
	sameParts(sent.GetTask().GetArtifacts()[0].GetParts())
	mentions(t, s.fetch("GET", "/tasks/"+sent.GetTask().GetId(), nil).body, `{"data":[1,null,1152921504606846976]}`)

	events, err := client.SendStreamingMessage(ctx, protoRequest(t, members))
	must(t, err)
	first, _ := events.Recv()
	second, err := events.Recv()
	must(t, err)
	sameParts(first.GetTask().GetHistory()[0].GetParts())
	sameParts(second.GetArtifactUpdate().GetArtifact().GetParts())

	_, err = client.SendMessage(ctx, protoRequest(t, `"parts":[{"data":null}]`))
	mentions(t, fmt.Sprint(err), "InvalidArgument desc = message.parts[0]")
}

func TestALargeAnswerIsWrittenAsTheSDKWould(t *testing.T) {
	s := serve(t, Options{Executor: script{execute: mirror}})
	for _, r := range []route{sendRoutes[0], sendRoutes[2], sendRoutes[4]} {
		var shapes [2]any
		for i, ballast := range []string{"xx", strings.Repeat("x", 100<<10)} {
			got := s.send(r, `"parts":[{"text":"<`+ballast+`>"},{"data":[1]},{"data":{},"metadata":{"a":1}},{"raw":"AA==","filename":"f"},{"url":"u"}]`, "")
			same(t, got.header.Get("Content-Type"), "application/json")
			must(t, json.Unmarshal([]byte(varying.ReplaceAllString(strings.ReplaceAll(got.body, ballast, ""), `""`)), &shapes[i]))
		}
		same(t, shapes[1], shapes[0])
	}
}

// varying matches ids and times.
var varying = regexp.MustCompile(`"[0-9a-f-]{36}"|"20[0-9T:.-]+Z"`)
