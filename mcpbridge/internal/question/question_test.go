package question

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/parts"
)

const older, newer = "2025-06-18", "2025-11-25"

func asking(t *testing.T, text, data string) *result.Report {
	status := a2a.NewMessage(a2a.MessageRoleAgent, parts.Text(text))
	if data != "" {
		part, err := parts.Data(json.RawMessage(data))
		if err != nil {
			t.Fatal(err)
		}
		status.Parts = append(status.Parts, part)
	}
	return &result.Report{IDs: result.IDs{Agent: "a"}, Outcome: result.Interrupted, State: a2a.TaskStateInputRequired, Status: status}
}

func TestEachFieldFitsItsVersionOrTheFormIsFreeText(t *testing.T) {
	const (
		free    = `"reply":{"type":"string","title":"Your reply"}`
		choices = `"choices":[{"value":"r","title":"Red","description":"warm"},{"value":"b"}]`
		titled  = `[{"title":"Red - warm","const":"r"},{"title":"b","const":"b"}]`
	)
	for _, c := range []struct{ version, fields, want string }{
		{newer, `{"name":"c","type":"string","default":"b",` + choices + `}`, `"c":{"type":"string","default":"b","oneOf":` + titled + `}`},
		{older, `{"name":"c","type":"string","default":"b",` + choices + `}`, `"c":{"type":"string","description":"Default: \"b\"","enum":["r","b"],"enumNames":["Red - warm","b"]}`},
		{newer, `{"name":"c","type":"array","minimum":1,` + choices + `}`, `"c":{"type":"array","items":{"anyOf":` + titled + `},"minItems":1}`},
		{older, `{"name":"c","type":"array",` + choices + `}`, free},
		{newer, `{"name":"z","type":"integer","maximum":9,"default":{}},{"name":"a","type":"boolean","default":false}`,
			`"z":{"type":"integer","description":"Default: {}","maximum":9},"a":{"type":"boolean","default":false}`},
		{newer, `{"name":"s","type":"string","format":"email","pattern":"@x$","minimum":3}`, `"s":{"type":"string","description":"It must match @x$","minLength":3,"format":"email"}`},
		{newer, `{"name":"s","type":"array"}`, free},
		{newer, `{"name":"s","type":"object"}`, free},
		{newer, `{"name":"s","type":"string"},{"name":"s","type":"number"}`, free},
		{newer, ``, `"reply":{"type":"string","title":"Your reply","enum":["yes","no"]}`},
	} {
		form := New(asking(t, "That reply does not fit.\n\nWell?\n\nthe fields in words", `{"question":"Well?","fields":[`+c.fields+`]}`), c.version)
		schema, _ := json.Marshal(form.Params.RequestedSchema)
		if !strings.Contains(string(schema), `"properties":{`+c.want+`}`) {
			t.Errorf("%s in %s\ngave %s\nwant %s", c.fields, c.version, schema, c.want)
		}
		if message := form.Params.Message; !strings.HasPrefix(message, "The agent a asks:\n\nThat reply does not fit.\n\nWell?") || strings.Contains(message, "in words") == form.AsData {
			t.Errorf("%s has the message %q", c.fields, message)
		}
	}
}

func TestAnAgentsTextStaysText(t *testing.T) {
	message := New(asking(t, "\x1b[2JWhich \u202eone?", `{"sizes":[1,2]}`), newer).Params.Message
	if strings.ContainsAny(message, "\x1b\u202e") || !strings.HasSuffix(message, `{"sizes":[1,2]}`) {
		t.Errorf("%q", message)
	}
}

func TestWhatNoFormMayAsk(t *testing.T) {
	login, withFile := asking(t, "Sign in.", ""), asking(t, "Like this?", "")
	login.State = a2a.TaskStateAuthRequired
	withFile.Status.Parts = append(withFile.Status.Parts, parts.File("a.png", "image/png", []byte("x")))
	for _, report := range []*result.Report{
		login, withFile, asking(t, "", `{"a":1}`), asking(t, strings.Repeat("x", maxBytes+1), ""),
		asking(t, "What is the database Password?", ""), asking(t, "Give me OPENAI_API_KEY.", ""), asking(t, "Paste GITHUB_TOKEN", ""),
		asking(t, "Well?", `{"question":"Well?","fields":[{"name":"a","type":"string","secret":true}]}`),
	} {
		if form := New(report, newer); form != nil {
			t.Errorf("there is a form for %.100q", form.Params.Message)
		}
	}
}

func TestOnlyAnAcceptedFormWithContentIsAReply(t *testing.T) {
	for _, answer := range []string{
		``, `null`, `{"action":"decline","content":{"reply":"x"}}`, `{"action":"cancel"}`, `{"action":"accept"}`, `{"action":"accept","content":{"reply":"","b":null}}`,
	} {
		for _, asData := range []bool{false, true} {
			if _, shown := (Asked{AsData: asData}).Reply(json.RawMessage(answer)); shown != "" {
				t.Errorf("%s is the reply %s", answer, shown)
			}
		}
	}
	const content = `{"l":["a"],"n":9007199254740993,"ok":false}`
	if _, shown := (Asked{AsData: true}).Reply(json.RawMessage(`{"action":"accept","content":` + content + `}`)); shown != content {
		t.Error(shown)
	}
}
