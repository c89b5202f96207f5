package dialect

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// describe gives the events of a body in one line, and then its error.
func describe(body io.Reader) string {
	var all []string
	for event, err := range Events(body) {
		if err != nil {
			all = append(all, "! "+err.Error())
			continue
		}
		line := strings.Trim(string(event.TaskInfo().TaskID)+"/"+event.TaskInfo().ContextID, "/")
		switch event := event.(type) {
		case *a2a.Message:
			line = "message " + line + " " + describeParts(event.Parts)
		case *a2a.TaskStatusUpdateEvent:
			line = "status " + line + " " + describeStatus(event.Status)
		case *a2a.TaskArtifactUpdateEvent:
			line += " " + string(event.Artifact.ID) + map[bool]string{true: "+=", false: "="}[event.Append] + describeParts(event.Artifact.Parts)
		case *a2a.Task:
			line = "task " + line + " " + describeStatus(event.Status)
			for _, artifact := range event.Artifacts {
				line += " " + string(artifact.ID) + "=" + describeParts(artifact.Parts)
			}
			for _, message := range event.History {
				line += " " + string(message.Role) + ":" + describeParts(message.Parts)
			}
		}
		all = append(all, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(all, "; ")
}

func describeStatus(status a2a.TaskStatus) string {
	line := strings.TrimPrefix(string(status.State), "TASK_STATE_")
	if status.Timestamp != nil {
		line += status.Timestamp.UTC().Format(" 15:04")
	}
	if status.Message != nil {
		line += " " + describeParts(status.Message.Parts)
	}
	return line
}

func describeParts(list a2a.ContentParts) string {
	var all []string
	for _, part := range list {
		encoded, _ := json.Marshal(part)
		if _, isText := part.Content.(a2a.Text); isText {
			encoded = []byte(part.Text())
		}
		all = append(all, string(encoded))
	}
	return strings.Join(all, "|")
}

// check wants the description whole, or its start if want ends in "…".
func check(t *testing.T, body, want string) {
	t.Helper()
	for _, reader := range []io.Reader{strings.NewReader(body), iotest.OneByteReader(strings.NewReader(body))} {
		got := describe(reader)
		if start, cut := strings.CutSuffix(want, "…"); got != want && (!cut || !strings.HasPrefix(got, start)) {
			t.Errorf("%q\n got %s\nwant %s", body, got, want)
			return
		}
	}
}

var shapes = map[string]string{
	`{"task":{"id":"t","contextId":"c","status":{"state":"completed"}}}`:                               "task t/c COMPLETED",
	`{"kind":"task","id":7,"context_id":8,"status":{"state":"TASK_STATE_COMPLETED"}}`:                  "task 7/8 COMPLETED",
	`{"Id":"t","ContextId":"c","Status":{"State":"InputRequired","Message":"Well?"}}`:                  "task t/c INPUT_REQUIRED Well?",
	`{"id":"t","status":"Cancelled","error":null,"artifacts":null}`:                                    "task t CANCELED",
	`{"id":"t","status":{"state":3},"artifacts":{"parts":"x"}}`:                                        "task t COMPLETED artifact-1=x",
	`{"id":"t","status":{"state":"paused\u001b"}}`:                                                     `task t paused\x1b`,
	`{"id":"t","status":{"state":42}}`:                                                                 "task t 42",
	`{"id":"t","status":{"state":"unknown"}}`:                                                          "task t unknown",
	`{"id":"t","status":{"state":"TASK_STATE_UNSPECIFIED"}}`:                                           "task t",
	`{"id":"t","status":"completed","result":"x"}`:                                                     "task t COMPLETED result=x",
	`{"id":"t","status":"failed","error":{"why":"x"}}`:                                                 `task t FAILED error={"data":{"why":"x"}}`,
	`{"id":"t","status":{"state":"completed"},"message":{"role":"agent","parts":[{"text":"x"}]}}`:      "task t COMPLETED x",
	`{"id":"t","status":{},"history":[null,{"role":1,"parts":["q"]},{"role":"assistant","text":"x"}]}`: "task t ROLE_USER:q ROLE_AGENT:x",
	`{"id":"t","artifacts":[{"artifactId":"a","parts":["x"]},{"artifactId":"a","parts":["y"]}]}`:       "task t a=x a-2=y",
	`{"id":"t","artifacts":[{"index":0,"parts":["x"]},{"index":0,"type":"text","content":"y"}]}`:       "task t artifact-1=x artifact-2=y",
	`{"id":"t","artifacts":[{"name":"n","data":{"k":1}}]}`:                                             `task t artifact-1={"data":{"k":1}}`,
	`{"status_update":{"task_id":"t","status":{"state":"working"}},"task":null}`:                       "status t WORKING",
	`{"type":"TaskStatusUpdateEvent","id":"t","status":{"state":"working"}}`:                           "status t WORKING",
	`{"id":"t","status":{"state":"failed"},"final":true}`:                                              "status t FAILED",
	`{"taskId":"t","artifact":{"artifactId":"a","parts":["x"]},"append":"true"}`:                       "t a+=x",
	`{"taskId":"t","artifact":{"artifactId":"a","parts":["x"]},"status":{"state":"completed"}}`:        "t a=x; status t COMPLETED",
	`{"msg":{"messageId":"m","content":[{"text":"x"}]}}`:                                               "message x",
	`{"role":"agent","content":{"type":"text","text":"x"}}`:                                            "message x",
	`{"kind":"message","id":"m","status":"ok","parts":[{"root":{"kind":"text","text":"x"}}]}`:          "message x",

	// Fields of no importance
	`{"id":"t","status":{"state":"working","timestamp":"2026-01-02T03:04:05.678901"}}`:  "task t WORKING 03:04",
	`{"id":"t","status":{"state":"working","timestamp":"2026-01-02 05:04:05+02:00"}}`:   "task t WORKING 03:04",
	`{"id":"t","status":{"state":"working","timestamp":[2026,1,2]},"metadata":"none"}`:  "task t WORKING",
	`{"parts":[null,{"text":"NaN","metadata":[]}],"extensions":7,"metadata":{"p":NaN}}`: "message NaN",

	// Parts
	`{"parts":[{"type":"text","text":"x"},{"text":7},{"text":""},{"text":"y","data":{},"url":""}]}`: "message x|7||y",
	`{"parts":[{"data":{"Task_ID":9007199254740993,"n":[1.5,null]}}]}`:                              `message {"data":{"Task_ID":9007199254740993,"n":[1.5,null]}}`,
	`{"parts":[{"data":null},{"data":false},{"kind":"data","data":{},"text":""}]}`:                  `message {"data":null}|{"data":false}|{"data":{}}`,
	`{"parts":[{"data":{"value":[1]},"metadata":{"data_part_compat":true,"a_b":1}}]}`:               `message {"data":[1],"metadata":{"a_b":1}}`,
	`{"parts":[{"file":{"bytes":"-_8","name":"f","mime_type":"a/b","uri":null}}]}`:                  `message {"raw":"+/8=","filename":"f","mediaType":"a/b"}`,
	`{"parts":[{"file":{"fileWithUri":"http://a.test/f"}},{"raw":""}]}`:                             `message {"url":"http://a.test/f"}|{"raw":""}`,
	`{"parts":["x",{"kind":"video","clip":1}]}`:                                                     `message x|{"data":{"part":{"clip":1,"kind":"video"},"unreadable":"it has no text, data or file"}}`,
	`{"parts":[{"raw":"not base64!"}]}`:                                                             `message {"data":{"part":{"raw":"not base64!"},"unreadable":…`,
	`{"parts":[{"text":"x","data":[1]}]}`:                                                           `message {"data":{"part":{"data":[1],"text":"x"},"unreadable":…`,
	`{"parts":[{"text":{"value":"x"},"url":""}]}`:                                                   `message {"data":{"part":{"text":{"value":"x"},"url":""},"unreadable":…`,

	`{"answer":"x"}`: `! the agent sent something that is not a task or a message: {"answer":"x"}`,
	`{"task":{"id":"t"},"message":{"parts":["x"]}}`: "! the agent sent something that is not a task or a message…",
}

func TestShapesWithAndWithoutAnEnvelope(t *testing.T) {
	for shape, want := range shapes {
		for _, envelope := range []string{`%s`, `{"jsonrpc":"2.0","id":1,"result":%s,"error":null}`, `{"result":%s}`, `[{"jsonrpc":"2.0","result":{"jsonrpc":"2.0","result":%s}}]`} {
			check(t, fmt.Sprintf(envelope, shape), want)
		}
	}
}

func TestErrorsKeepTheirName(t *testing.T) {
	for body, want := range map[string]error{
		`{"jsonrpc":"2.0","id":null,"error":{"code":"-32001","message":"m","data":7}}`:              a2a.ErrTaskNotFound,
		`{"jsonrpc":"2.0","error":{"code":-32600,"message":"Request payload validation error"}}`:    a2a.ErrMethodNotFound,
		`{"jsonrpc":"2.0","error":{"code":-1,"message":"m"}}`:                                       a2a.ErrInternalError,
		`{"error":{"code":400,"message":"m","details":[{"reason":"UNSUPPORTED_OPERATION"}]}}`:       a2a.ErrUnsupportedOperation,
		`{"code":-32002,"message":"m"}`:                                                             a2a.ErrTaskNotCancelable,
		`{"type":"https://a2a-protocol.org/errors/version-not-supported","title":"m","status":400}`: a2a.ErrVersionNotSupported,
		`{"detail":"Task t not found"}`:                                                             a2a.ErrTaskNotFound,
		`{"detail":"Not Found"}`:                                                                    nil,
		`<html>`:                                                                                    nil,
	} {
		if text, got := Error([]byte(body)); !errors.Is(got, want) || text == "" {
			t.Errorf("%s gives %q, %v; want %v", body, text, got, want)
		}
	}
}

func TestLists(t *testing.T) {
	for body, want := range map[string]string{
		`{"result":{"tasks":[null,{"id":1,"status":"failed"}],"next_page_token":2}}`: "1 2",
		`{"jsonrpc":"2.0","result":[{"task":{"id":"t"}}]}`:                           "1 ",
		`{}`:              "0 ",
		`{"pageSize":50}`: "0 ",
		`{"tasks":null}`:  "0 ",
		`{"items":[{}]}`:  "error",
		`{"tasks":[7]}`:   "error",
	} {
		got := "error"
		if page, err := Tasks(strings.NewReader(body)); err == nil {
			got = fmt.Sprint(len(page.Tasks), " ", page.NextPageToken)
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", body, got, want)
		}
	}
}

var cards = map[string]string{
	`{"supported_interfaces":[null,{"url":"u","protocol_binding":"http_json","protocol_version":1.0,"tenant":"t"}],"skills":7}`: "u HTTP+JSON 1.0 t;",
	`{"protocolVersion":"v0.3.0","supportedInterfaces":[{"url":"u","transport":"JSON-RPC"}],"capabilities":["streaming"]}`:      "u JSONRPC 0.3 ; streams",
	"\uFEFF" + `{"name":{},"version":2,"url":" u ","capabilities":{"streaming":"true","extensions":[7]}}`:                       "u JSONRPC 0.3 ; streams",
	`{"url":"u","preferred_transport":"grpc","additional_interfaces":[{"url":"v","transport":"jsonrpc"}],"capabilities":null}`:  "u GRPC 0.3 ;v JSONRPC 0.3 ;",

	`{"url":"u","securitySchemes":{"a":{"type":"apiKey","in":"header","name":"K"},"b":{"apiKeySecurityScheme":{"location":"query","name":"k"}},"c":7}}`: "u JSONRPC 0.3 ;{header K}{query k}",
}

func TestCards(t *testing.T) {
	for body, want := range cards {
		card, err := ReadCard([]byte(body))
		if err != nil {
			t.Errorf("%s: %v", body, err)
			continue
		}
		var got strings.Builder
		for _, offer := range card.SupportedInterfaces {
			fmt.Fprintf(&got, "%s %s %s %s;", offer.URL, offer.ProtocolBinding, offer.ProtocolVersion, offer.Tenant)
		}
		for _, key := range card.APIKeys {
			fmt.Fprint(&got, key)
		}
		if card.Capabilities.Streaming {
			got.WriteString(" streams")
		}
		if got.String() != want {
			t.Errorf("%s gives %q, want %q", body, got.String(), want)
		}
	}
}
