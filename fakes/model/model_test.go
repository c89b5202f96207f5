package model_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/fakes/model"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixture struct {
	*model.Model
	server *httptest.Server
}

func serve(t *testing.T, scripts ...model.Script) fixture {
	f := fixture{Model: model.New(scripts...)}
	f.server = httptest.NewServer(f.Model)
	t.Cleanup(f.server.Close)
	return f
}

func steps(s ...model.Step) model.Script { return model.Script{Steps: s} }

func (f fixture) open(ctx context.Context, path, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.server.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	return f.server.Client().Do(request)
}

func (f fixture) post(t *testing.T, path, body string) (int, string) {
	t.Helper()
	response, err := f.open(t.Context(), path, body)
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Error(err)
	}
	return response.StatusCode, string(data)
}

func saying(texts ...string) string {
	var messages []string
	for _, text := range texts {
		messages = append(messages, fmt.Sprintf(`{"role":"user","content":%q}`, text))
	}
	return `{"stream":true,"tools":[{"name":"Bash"}],"messages":[` + strings.Join(messages, ",") + `]}`
}

// The same conversation, as each API spells it.
var dialects = []struct {
	api        model.API
	path, body string
	events     string
	call       string
	refusal    string
}{{
	model.Anthropic, "/v1/messages",
	`{"model":"m","stream":true,"system":[{"type":"text","text":"Working directory: /w"}],"tools":[{"name":"Write"}],"messages":[
		{"role":"user","content":"hi"},{"role":"assistant","content":[{"type":"text","text":"yes"}]},
		{"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"{}"}]}]}]}`,
	"message_start content_block_start content_block_delta content_block_delta content_block_stop " +
		"content_block_start content_block_delta content_block_stop message_delta message_stop",
	`\"file_path\":\"/w/a.txt\"`, `"authentication_error"`,
}, {
	model.OpenAI, "/v1/responses",
	`{"model":"m","stream":true,"instructions":"Working directory: /w","tools":[{"type":"custom","name":"apply_patch"}],"input":[
		{"role":"user","content":[{"type":"input_text","text":"hi"}]},{"role":"assistant","content":"yes"},
		{"type":"function_call_output","output":"{}"}]}`,
	"response.created response.output_item.added response.output_text.delta response.output_text.delta " +
		"response.output_item.done response.output_item.added response.output_item.done response.completed",
	`*** Add File: /w/a.txt\n+one\n+two\n*** End Patch`, `"invalid_api_key"`,
}, {
	model.Gemini, "/v1beta/models/m:streamGenerateContent",
	`{"systemInstruction":{"parts":[{"text":"Working directory: /w"}]},"tools":[{"functionDeclarations":[{"name":"write_file"}]}],"contents":[
		{"role":"user","parts":[{"text":"hi"}]},{"role":"model","parts":[{"text":"yes"}]},
		{"role":"user","parts":[{"functionResponse":{"response":{}}}]}]}`,
	"", `"file_path":"/w/a.txt"`, `"UNAUTHENTICATED"`,
}}

func TestEachAPIStreamsRecordsAndFails(t *testing.T) {
	for _, d := range dialects {
		t.Run(string(d.api), func(t *testing.T) {
			step := model.Write("a.txt", "one\ntwo\n")
			step.Say = []string{"first", "second"}
			f := serve(t, steps(step, model.Fail(http.StatusUnauthorized)))

			_, stream := f.post(t, d.path, d.body)
			var names []string
			for _, match := range regexp.MustCompile(`(?m)^event: (.*)`).FindAllStringSubmatch(stream, -1) {
				names = append(names, match[1])
			}
			if got := strings.Join(names, " "); got != d.events {
				t.Errorf("events:\n got %s\nwant %s", got, d.events)
			}
			for _, want := range []string{`"first"`, `"second"`, d.call} {
				if !strings.Contains(stream, want) {
					t.Errorf("no %s in:\n%s", want, stream)
				}
			}
			got := f.Requests()[0]
			want := []model.Message{{Role: model.System, Text: "Working directory: /w"}, {Role: model.User, Text: "hi"},
				{Role: model.Assistant, Text: "yes"}, {Role: model.Tool, Text: "{}"}}
			if diff := cmp.Diff(want, got.Messages); diff != "" || got.API != d.api || got.Model != "m" || got.Side {
				t.Errorf("recorded %+v\n%s", got, diff)
			}
			for range 2 {
				if status, body := f.post(t, d.path, d.body); status != http.StatusUnauthorized || !strings.Contains(body, d.refusal) {
					t.Errorf("got %d %s, want a lasting 401", status, body)
				}
			}
		})
	}
}

func TestSideRequestsUseNoSteps(t *testing.T) {
	f := serve(t, steps(model.Say("main")))
	f.post(t, "/v1/messages", `{"messages":[{"role":"user","content":"a title, please"}]}`)
	f.post(t, "/v1/messages/count_tokens", saying("hi"))
	f.post(t, "/v1/messages", `not JSON`)
	f.post(t, "/v1/responses", `{"input":"a title","tools":[{"name":"exec"}],"text":{"format":{"type":"json_schema"}}}`)
	for _, want := range []string{"main", model.DefaultAnswer} {
		if _, body := f.post(t, "/v1/messages", saying("hi")); !strings.Contains(body, want) {
			t.Errorf("no %q in %s", want, body)
		}
	}
	for i, request := range f.Requests() {
		if request.Side != (i < 4) {
			t.Errorf("request %d: side is %v", i, request.Side)
		}
	}
}

func TestConversationsFollowTheirOwnScripts(t *testing.T) {
	f := serve(t, steps(model.Say("fallback")))
	var group sync.WaitGroup
	for i := range 12 { // "turn 1" is also the start of "turn 10"
		when := fmt.Sprint("turn ", i)
		f.Add(model.Script{When: when, Steps: []model.Step{model.Say(when + " a"), model.Say(when + " b")}})
		group.Go(func() {
			for _, want := range []string{when + " a", when + " b"} {
				if _, body := f.post(t, "/v1/messages", saying("turn 0 came earlier", when)); !strings.Contains(body, want) {
					t.Errorf("no %q in %s", want, body)
				}
			}
		})
	}
	group.Wait()
	if _, body := f.post(t, "/v1/messages", saying("other")); !strings.Contains(body, "fallback") {
		t.Errorf("the script with no When was not used: %s", body)
	}
}

func readUntil(t *testing.T, lines *bufio.Reader, want string) {
	t.Helper()
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			t.Fatalf("no %q: %v", want, err)
		}
		if strings.Contains(line, want) {
			return
		}
	}
}

func TestMisbehaviourOnTheWire(t *testing.T) {
	gate := make(chan struct{})
	for name, c := range map[string]struct {
		step model.Step
		then func(hangUp func())
		want error
	}{
		"cut":   {model.Step{Cut: true}, func(func()) {}, io.ErrUnexpectedEOF},
		"stall": {model.Step{Stall: true}, func(hangUp func()) { hangUp() }, context.Canceled},
		"gate":  {model.Step{Gate: gate}, func(func()) { close(gate) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c.step.Say = []string{"partial"}
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			response, err := serve(t, steps(c.step)).open(ctx, "/v1/messages", saying("hi"))
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			lines := bufio.NewReader(response.Body)
			readUntil(t, lines, "partial")
			c.then(hangUp)
			rest, err := io.ReadAll(lines)
			if !errors.Is(err, c.want) || strings.Contains(string(rest), "message_stop") != (c.want == nil) {
				t.Errorf("got %v after %q, want %v", err, rest, c.want)
			}
		})
	}
}

func TestAStepWithNoFittingToolIsAnError(t *testing.T) {
	status, body := serve(t, steps(model.Write("a", "b"))).post(t, "/v1/messages", saying("hi"))
	if status != http.StatusBadRequest || !strings.Contains(body, "[Bash]") {
		t.Errorf("got %d %s", status, body)
	}
}

func TestCodexsToolsAreReachedThroughExec(t *testing.T) {
	_, body := serve(t, steps(model.Run("ls"))).post(t, "/v1/responses", `{"input":[{"tools":[{"name":"functions","tools":[{"name":"exec"}]}]}]}`)
	if !strings.Contains(body, `"custom_tool_call"`) || !strings.Contains(body, `tools.exec_command({\"cmd\":\"ls\"`) {
		t.Errorf("got %s", body)
	}
}

func TestOnlyRunAsksCodexForMoreRights(t *testing.T) {
	for escalates, step := range map[bool]model.Step{true: model.Run("ls"), false: model.Shell("ls")} {
		_, body := serve(t, steps(step)).post(t, "/v1/responses", `{"tools":[{"name":"exec_command"}]}`)
		if !strings.Contains(body, `\"cmd\":\"ls\"`) || strings.Contains(body, "require_escalated") != escalates {
			t.Errorf("%+v gave %s", step, body)
		}
	}
}

func TestParse(t *testing.T) {
	scripts, err := model.Parse([]byte(`[{"when":"x","steps":[{"run":"ls"},{"say":["a"]},{"status":503,"repeat":true},
		{"read":"f"},{"search":"p"},{"edit":{"path":"f","old":"a","new":"b"}},{"shell":"ls"}]}]`))
	want := []model.Script{{When: "x", Steps: []model.Step{
		model.Run("ls"), model.Say("a"), model.Fail(503), model.Read("f"), model.Search("p"), model.Edit("f", "a", "b"), model.Shell("ls"),
	}}}
	if diff := cmp.Diff(want, scripts); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for input, want := range map[string]string{
		`{}`:                                     "want a list",
		`[{"steps":[{"sya":[]}]}]`:               `"sya"`,
		`[{"steps":[{},{"status":200}]}]`:        "step 2: status",
		`[{"steps":[{"run":"ls","cut":true}]}]`:  "only one of",
		`[{"steps":[{"call":{"tool":"Read"}}]}]`: "an input",
	} {
		if _, err := model.Parse([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}
