package tools

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/arguments"
	"github.com/ambassy/ambassy/shared/options"
)

func TestArgumentsAsClientsSendThem(t *testing.T) {
	r, agent := start(t, offering(options.Offer{}))
	asked := r.call("a2a_ask", args{
		"prompt": 7, "context_id": "mine", "readonly": "true", "maxCostUsd": "2", "waitSeconds": "60", "data": `{"id":9007199254740993}`,
		"taskId": "", "files": []args{}, "model": nil, "toolCallId": "call_1", "mood": "good",
	})
	if asked.isError || !strings.Contains(asked.Note, `no such argument: "mood".`) {
		t.Fatal(asked.text)
	}
	sent := agent.Requests(a2aagent.Send)[0]
	for _, want := range []string{`"text":"7"`, `"contextId":"mine"`, `"readOnly":true`, `"maxCostUsd":2`, `"data":{"id":9007199254740993}`} {
		if !strings.Contains(sent.Body, want) {
			t.Errorf("no %s in %s", want, sent.Body)
		}
	}
	for i, placeholder := range []any{args{}, []any{}, "", "{}", nil} {
		r.call("a2a_ask", args{"text": "x", "data": placeholder})
		if sent := agent.Requests(a2aagent.Send)[i+1]; len(sent.Message.Parts) != 1 {
			t.Errorf("data %#v was sent: %s", placeholder, sent.Body)
		}
	}
	r.call("a2a_ask", args{"text": args{}, "data": ""}).is(t, "!", `"text" is required`)

	if read := r.call("a2a_task", args{"id": asked.TaskID, "wait_seconds": "1", "cursor": "", "toolCallId": "call_2"}); read.summary() != asked.summary() {
		t.Error(read.text)
	}
	r.call("a2a_task", args{"taskId": asked.TaskID, "text": "blue"}).is(t, "!", `"text" belongs to another tool`)
	if got := r.call("a2a_cancel", args{"task_id": asked.TaskID, "toolCallId": "call_3"}); got.State != asked.State {
		t.Error(got.text)
	}
	r.call("a2a_card", args{"agent": "", "toolCallId": "call_4"}).is(t, "", "agent: default")
	r.call("a2a_card", args{"alias": "nobody"}).is(t, "!", "the known agents are")
}

func TestInputSchemasHaveOnlyWhatEveryModelAPITakes(t *testing.T) {
	r, _ := start(t, a2aagent.Script{})
	var list struct{ Tools []struct{ InputSchema args } }
	r.request(r.ctx, "tools/list", args{}, &list)
	var check func(schema args)
	check = func(schema args) {
		properties, _ := schema["properties"].(args)
		items, hasItems := schema["items"].(args)
		kind, hasOneType := schema["type"].(string)
		fits := hasOneType && (kind == "object") == (len(properties) > 0) && (kind == "array") == hasItems
		for keyword := range schema {
			fits = fits && slices.Contains([]string{"type", "description", "properties", "required", "items", "enum"}, keyword)
		}
		if encoded, _ := json.Marshal(schema); !fits {
			t.Errorf("%.300s", encoded)
		}
		if hasItems {
			check(items)
		}
		for _, property := range properties {
			check(property.(args))
		}
	}
	for _, tool := range list.Tools {
		check(tool.InputSchema)
	}
	if got := slices.Sorted(maps.Keys(list.Tools[0].InputSchema["properties"].(args))); !slices.Equal(got, arguments.Names[askArguments]()) {
		t.Errorf("a2a_ask shows %v, and reads others", got)
	}
}
