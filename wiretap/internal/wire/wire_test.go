package wire

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestReadCall(t *testing.T) {
	for _, c := range []struct {
		request, body string
		want          Call
	}{
		{"POST /", `{"method":"SendMessage","params":{"message":{"taskId":"t","contextId":"c","parts":[{"text":"hi"},{"data":1}]}}}`, Call{"SendMessage", "SendMessage", V1, "t", "c", Parts{}, "hi [data]"}},
		{"POST /", `{"params":{"message":{"parts":[{"kind":"file","file":{"name":"a.png","bytes":"AA=="}}]}},"method":"message/stream"}`, Call{"message/stream", "SendStreamingMessage", V03, "", "", Parts{}, "[file a.png]"}},
		{"POST /", `{"id":"rpc","method":"tasks/get","params":{"id":"t"}}`, Call{"tasks/get", "GetTask", V03, "t", "", Parts{}, ""}},
		{"POST /", `{"method":"GetTaskPushNotificationConfig","params":{"id":"config","taskId":"t"}}`, Call{"GetTaskPushNotificationConfig", "GetTaskPushNotificationConfig", V1, "t", "", Parts{}, ""}},
		{"POST /", `{"method":"tools/call","params":{"id":"x"}}`, Call{Name: "tools/call"}},
		{"POST /a2a/message:stream", `{"message":{"parts":[{"text":"hi"}]}}`, Call{"SendStreamingMessage", "SendStreamingMessage", V1, "", "", Parts{}, "hi"}},
		{"POST /v1/message:send", `{"message":{"content":[{"text":"hi"}]}}`, Call{"SendMessage", "SendMessage", V03, "", "", Parts{}, "hi"}},
		{"POST /tasks/a%2Fb:cancel", "", Call{"CancelTask", "CancelTask", V1, "a/b", "", Parts{}, ""}},
		{"GET /tasks/t:subscribe", "", Call{"SubscribeToTask", "SubscribeToTask", V1, "t", "", Parts{}, ""}},
		{"POST /v1/tasks/t%3Acancel", "", Call{"CancelTask", "CancelTask", V03, "t", "", Parts{}, ""}},
		{"DELETE /tasks/t/pushNotificationConfigs/c", "", Call{"DeleteTaskPushNotificationConfig", "DeleteTaskPushNotificationConfig", V1, "t", "", Parts{}, ""}},
		{"POST /", "\ufeff" + `{"method":"SendMessage","params":{"message":{"task_id":"t","context_id":"c","parts":[{"type":"text","text":"hi"}]}}}`, Call{"SendMessage", "SendMessage", V1, "t", "c", Parts{}, "hi"}},
		{"GET /tasks/", "", Call{}},
		{"GET /tasks/t", "", Call{"GetTask", "GetTask", V1, "t", "", Parts{}, ""}},
		{"GET /tasks", "", Call{"ListTasks", "ListTasks", V1, "", "", Parts{}, ""}},
		{"GET /v1/card", "", Call{OpExtendedCard, OpExtendedCard, V03, "", "", Parts{}, ""}},
		{"GET /.well-known/agent-card.json", "", Call{Name: OpCard, Operation: OpCard}},
		{"GET /healthz", "", Call{}},
		{"POST /", "{nonsense", Call{}},
	} {
		verb, path, _ := strings.Cut(c.request, " ")
		got := ReadCall(verb, path, c.body)
		if got.Message = (Parts{}); got != c.want {
			t.Errorf("%s %s\n got %+v\nwant %+v", c.request, c.body, got, c.want)
		}
	}
}

var events = map[string]string{
	`{"result":{"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_SUBMITTED"}}}}`:                                         "task t c SUBMITTED",
	`{"result":{"id":"t","artifacts":[{"artifactId":"a","parts":[{"text":"x"}]}],"status":{"state":"TASK_STATE_COMPLETED"}}}`:          "task t COMPLETED x a[{text x}]",
	`{"statusUpdate":{"taskId":"t","status":{"message":{"parts":[{"text":"why?"}]},"state":"TASK_STATE_INPUT_REQUIRED"}}}`:             "status t INPUT_REQUIRED why?",
	`{"result":{"kind":"status-update","taskId":"t","final":true,"status":{"state":"input-required"}}}`:                                "status t INPUT_REQUIRED final",
	`{"statusUpdate":{"taskId":"t","status":{"state":"TASK_STATE_CANCELLED","message":{"content":[{"text":"ok"}]}}}}`:                  "status t CANCELED ok",
	`{"result":{"artifactUpdate":{"append":true,"artifact":{"artifactId":"a","parts":[{"data":{"n":1}}]},"taskId":"t"}}}`:              `artifact t [data] append a[{data {"n":1}}]`,
	`{"result":{"kind":"artifact-update","artifact":{"artifactId":"a","parts":[{"kind":"file","file":{"name":"f","uri":"u:x"}}]}}}`:    "artifact [file f u:x] a[{file f u:x}]",
	`{"result":{"kind":"message","contextId":"c","parts":[{"kind":"text","text":"hello"}]}}`:                                           "message c hello",
	`{"error":null,"result":{"message":{"parts":[{"text":"hello"}]}}}`:                                                                 "message hello",
	`{"jsonrpc":"2.0","id":"rpc","error":{"code":-32001,"message":"task not found"}}`:                                                  "error -32001 task not found",
	`{"result":{"status_update":{"task_id":"t","context_id":"c","status":{"state":"input_required","message":"why?"}}}}`:               "status t c INPUT_REQUIRED why?",
	`{"artifact_update":{"task_id":"t","append":true,"artifact":{"artifact_id":"a","parts":[{"text":null,"data":9007199254740993}]}}}`: "artifact t [data] append a[{data 9007199254740993}]",
	`{"type":"artifact_update","artifact":{"id":"a","parts":[{"text":"hm","metadata":{"adk_thought":true}},{"video":1}]}}`:             `artifact [thought] [data] a[{thought hm} {data {"video":1}}]`,
	`{"id":7,"status":{"state":4},"artifacts":null}`:                                                                                   "task 7 FAILED",
	`{"id":"t","status":"Completed","history":[{"role":"user","parts":[{"text":"q"}]},{"role":"agent","parts":[{"text":"a"}]}]}`:       "task t COMPLETED a",
	`{"id":"t","status":{"state":"paused"}}`:                               "task t PAUSED",
	`{"result":{"role":"agent","parts":[{"type":"text","text":"hello"}]}}`: "message hello",
	`{"result":{"tasks":[{},{}]}}`:                                         "list tasks: 2",
	`{"name":"Revisor","skills":[]}`:                                       "card Revisor",
	`{"id":"1","status":"ok","message":"not A2A"}`:                         "",
	`[{"task":{}}]`: "",
}

func show(e Event) string {
	text := fmt.Sprintln(e.Kind, e.TaskID, e.ContextID, e.State, e.Text)
	if e.Final {
		text += " final"
	}
	if e.Append {
		text += " append"
	}
	words := strings.Fields(text)
	for _, a := range e.Artifacts {
		var shown struct{ Parts []part }
		encoded, _ := json.Marshal(a)
		_ = json.Unmarshal(encoded, &shown)
		words = append(words, fmt.Sprint(a.ID, shown.Parts))
	}
	return strings.Join(words, " ")
}

func TestReadEvent(t *testing.T) {
	for payload, want := range events {
		if got := show(ReadEvent(payload)); got != want {
			t.Errorf("%s\n got %s\nwant %s", payload, got, want)
		}
	}
}

// A cut may hide an id or a state, but must never make up another.
func TestEveryCutOfAnEventIsReadAsFarAsItGoes(t *testing.T) {
	const whole = `{"result":{"statusUpdate":{"taskId":"task-1","status":{"state":"TASK_STATE_WORKING","message":{"parts":[{"text":"a\\b\u00e9 and more"}]}}}}}`
	text := ReadEvent(whole).Text
	for end := range len(whole) {
		e := ReadEvent(CloseString(whole[:end]))
		if e.TaskID != "" && e.TaskID != "task-1" || e.State != "" && e.State != "WORKING" || e.Text != "[data]" && !strings.HasPrefix(text, strings.TrimSuffix(e.Text, "…")) {
			t.Errorf("%s gave %+v", whole[:end], e)
		}
	}
	if got := show(ReadEvent(CloseString(whole[:len(whole)-13]))); got != `status task-1 WORKING a\bé and…` {
		t.Errorf("got %s", got)
	}
}

func FuzzRead(f *testing.F) {
	for payload := range events {
		f.Add("/tasks/t:cancel", payload)
	}
	f.Fuzz(func(t *testing.T, path, payload string) {
		for _, body := range []string{payload, CloseString(payload)} {
			if call := ReadCall("POST", path, body); call.Operation == "" && call != (Call{Name: call.Name, Message: call.Message}) {
				t.Errorf("no operation, yet %+v", call)
			}
			if e := ReadEvent(body); e.Kind == "" && show(e) != "" || e.Kind == KindArtifact && len(e.Artifacts) != 1 {
				t.Errorf("read %s", show(e))
			}
		}
	})
}
