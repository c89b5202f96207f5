package translate

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/shared/parts"
)

const (
	colours = `"oneOf":[{"const":"r","title":"Red","description":"warm"},{"const":"b","title":"Blue"}]`
	plain   = `{"properties":{"colour":{"type":"string",` + colours + `}},"required":["colour"]}`
	claude  = `{"properties":{"question_0":{"type":"string",` + colours + `},"question_0_custom":{"type":"string","title":"Other"}}}`
	codex   = `{"properties":{"q":{"type":"string","enum":["Red","None of the above"]},"q_note":{"type":"string"}},"required":["q"]}`
	several = `{"properties":{"port":{"type":"integer","minimum":1},"tls":{"type":"boolean"}},"required":["tls","port"]}`
	multi   = `{"properties":{"os":{"type":"array","maxItems":2,"items":{"type":"string","enum":["linux","mac","bsd, any"]}}}}`
	name    = `{"properties":{"name":{"type":"string","pattern":"^[a-z]+$"}}}`
	preset  = `{"properties":{"day":{"type":"string","format":"date"},"port":{"type":"integer","default":80},"tls":{"type":"boolean","default":false}},"required":["day","port"]}`
	usual   = `{"properties":{"q":{"type":"string","default":"r",` + colours + `},"q_note":{"type":"string"}}}`
)

func form(t *testing.T, schema string) *Form {
	t.Helper()
	var request acp.CreateElicitationRequest
	if err := json.Unmarshal([]byte(`{"mode":"form","sessionId":"s","message":"Which?","requestedSchema":`+schema+`}`), &request); err != nil {
		t.Fatal(err)
	}
	f, err := NewForm(request)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestAnswer(t *testing.T) {
	text := parts.Text
	for _, c := range []struct {
		schema string
		reply  *a2a.Part
		want   string // the content as JSON, or part of the error
	}{
		{plain, text("b"), `{"colour":"b"}`},
		{plain, text(" RED. "), `{"colour":"r"}`},
		{plain, text("2"), `{"colour":"b"}`},
		{plain, text("colour: blue"), `{"colour":"b"}`},
		{plain, text(`{"colour":"r"}`), `{"colour":"r"}`},
		{plain, a2a.NewDataPart(map[string]any{"colour": "r"}), `{"colour":"r"}`},
		{plain, a2a.NewDataPart("Blue"), `{"colour":"b"}`},
		{plain, text("green"), `"green" is not one of the choices`},
		{plain, text(" \n"), "it is empty"},
		{plain, a2a.NewDataPart(map[string]any{"color": "r"}), `no field "color"`},
		{plain, a2a.NewDataPart(map[string]any{}), "colour needs an answer"},
		{plain, parts.File("a.png", "image/png", []byte{1}), `the file "a.png"`},
		{claude, text("Red"), `{"question_0":"r"}`},
		{claude, text("teal, please"), `{"question_0_custom":"teal, please"}`},
		{codex, text("teal"), `{"q":"None of the above","q_note":"teal"}`},
		{several, text("yes\n80"), `{"port":80,"tls":true}`},
		{several, text("port: 80\r\ntls: no"), `{"port":80,"tls":false}`},
		{several, text("80"), "not clear which"},
		{several, text("yes\n0"), "at least 1"},
		{several, text("yes\n1.5"), "not a whole number"},
		{several, text("yes\nNaN"), "not a number"},
		{multi, text("linux, 2"), `{"os":["linux","mac"]}`},
		{multi, text("bsd, any"), `{"os":["bsd, any"]}`},
		{multi, text("1,2,3"), "at most 2"},
		{name, text("Bob"), "does not match"},
		{preset, text("2030-01-31"), `{"day":"2030-01-31","port":80,"tls":false}`},
		{preset, text("2030-01-31\nDefault\nyes"), `{"day":"2030-01-31","port":80,"tls":true}`},
		{preset, text("tomorrow"), "is not a date"},
		{preset, text("default"), "day needs an answer"},
		{usual, text("default"), `{"q":"r"}`},
		{usual, text(""), `{"q":"r"}`},
		{usual, text("teal"), `{"q_note":"teal"}`},
		{several, text(`{"tls":true,"port":9007199254740993}`), `{"port":9007199254740993,"tls":true}`},
		{several, a2a.NewDataPart(map[string]any{"tls": true, "port": json.Number("9007199254740993")}), `{"port":9007199254740993,"tls":true}`},
		{several, text("yes\n99999999999999999999"), "too large"},
	} {
		response, err := form(t, c.schema).Answer([]*a2a.Part{c.reply})
		if err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%v: got the error %q, want %s", c.reply.Content, err, c.want)
			}
			continue
		}
		if got, _ := json.Marshal(response.Accept.Content); string(got) != c.want {
			t.Errorf("%v: got %s, want %s", c.reply.Content, got, c.want)
		}
	}
}

func TestAQuestionShowsItsDefaultsAndFormats(t *testing.T) {
	shown := form(t, preset).Parts(nil)
	data, _ := json.Marshal(parts.DataOf(shown))
	for _, want := range []string{"day (a date, such as", "a whole number; default: 80", `"format":"date"`, `"default":80`, `"default":false`} {
		if all := parts.TextOf(shown) + string(data); !strings.Contains(all, want) {
			t.Errorf("%s lacks %s", all, want)
		}
	}
	if secret := form(t, `{"properties":{"key":{"type":"string","_meta":{"codex":{"isSecret":true}}}}}`); !secret.Fields[0].Secret {
		t.Errorf("got %+v", secret.Fields)
	}
}

func TestAFormWithNoFieldsTakesYesOrNo(t *testing.T) {
	f := form(t, `{"properties":{}}`)
	yes, _ := f.Answer([]*a2a.Part{parts.Text("Yes")})
	no, _ := f.Answer([]*a2a.Part{parts.Text("no")})
	_, err := f.Answer([]*a2a.Part{parts.Text("maybe")})
	if yes.Accept == nil || no.Decline == nil || err == nil {
		t.Errorf("yes: %+v, no: %+v, maybe: %v", yes, no, err)
	}
}

// After a restart the stored status message is all that is left of a question.
func TestAQuestionIsReadBackFromItsParts(t *testing.T) {
	const want = "Which?\n\nquestion_0 (choose one, or answer in your own words)\n  1. r - Red - warm\n  2. b - Blue"
	if got := FormOf(form(t, claude).Parts(nil)).String(); got != want {
		t.Errorf("got %q", got)
	}
	if got := FormOf([]*a2a.Part{parts.Text("Say something.")}); got != nil {
		t.Errorf("plain text read as the question %+v", got)
	}
}

// The work on a form grows faster than its size, and nothing can cancel it.
func TestFormsAndRepliesAreBounded(t *testing.T) {
	many := make([]string, maxFields+1)
	properties := map[string]acp.ElicitationPropertySchema{}
	for i := range many {
		many[i] = strconv.Itoa(i)
		properties[many[i]] = acp.ElicitationPropertySchema{}
	}
	for _, schema := range []acp.ElicitationSchema{{Properties: properties}, {Required: many}} {
		if _, err := NewForm(acp.CreateElicitationRequest{Form: &acp.CreateElicitationForm{RequestedSchema: schema}}); err == nil {
			t.Errorf("took a form of %d fields, %d of them required", len(schema.Properties), len(schema.Required))
		}
	}
	var gathered *Form
	for range 2 * maxFields {
		gathered = gathered.With(form(t, plain))
	}
	if len(gathered.Fields) != maxFields {
		t.Errorf("gathered %d fields", len(gathered.Fields))
	}
	if _, err := form(t, name).Answer([]*a2a.Part{parts.Text(strings.Repeat("a", maxFormBytes+1))}); err == nil {
		t.Error("took a reply that is larger than any question")
	}
}

// A form's message may be all there is of the question.
func TestGatheredQuestionsKeepTheirWords(t *testing.T) {
	var gathered *Form
	for _, question := range []string{"Deploy now?", "Tag it too?", "Tag it too?"} {
		gathered = gathered.With(&Form{Question: question, Fields: []Field{}})
	}
	asked := FormOf(gathered.Parts(nil))
	if asked == nil || !strings.HasSuffix(asked.Question, "Deploy now?\n\nTag it too?") {
		t.Errorf("the caller is asked %+v", asked)
	}
}
