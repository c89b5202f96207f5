package arguments

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

type file struct {
	Name      string  `json:"name,omitempty"`
	Content   *string `json:"content,omitempty" argument:"verbatim"`
	MediaType string  `json:"mediaType,omitempty"`
}

type ids struct {
	TaskID    string `json:"taskId,omitempty"`
	ContextID string `json:"contextId,omitempty"`
}

type ask struct {
	ids
	Text        *string  `json:"text,omitempty" argument:"verbatim"`
	WaitSeconds *float64 `json:"waitSeconds,omitempty"`
	ReadOnly    *bool    `json:"readOnly,omitempty"`
	Update      bool     `json:"update,omitempty"`
	Repo        string   `json:"repo,omitempty"`
	Files       []file   `json:"files,omitempty"`
	Data        any      `json:"data,omitempty" argument:"verbatim"`
}

var plain = map[string]string{
	// Values as JSON text, and the reverse.
	`{"waitSeconds":" 2.5 ","readOnly":"True","update":"1"}`:      `{"waitSeconds":2.5,"readOnly":true,"update":true}`,
	`{"waitSeconds":"0","readOnly":"false"}`:                      `{"waitSeconds":0,"readOnly":false}`,
	`{"data":"{\"id\":9007199254740993}"}`:                        `{"data":{"id":9007199254740993}}`,
	`{"data":"\"[1e400]\""}`:                                      `{"data":[1e400]}`,
	`{"data":"7"}`:                                                `{"data":"7"}`,
	`{"data":{"inner":"{\"a\":1}"}}`:                              `{"data":{"inner":"{\"a\":1}"}}`,
	`{"text":"{\"a\": 1}"}`:                                       `{"text":"{\"a\": 1}"}`,
	`{"text":{"a":1},"taskId":9007199254740993,"contextId":1.50}`: `{"taskId":"9007199254740993","contextId":"1.50","text":"{\"a\":1}"}`,
	`{"files":"[{\"name\":\"a\",\"content\":7}]"}`:                `{"files":[{"name":"a","content":"7"}]}`,
	`{"files":["{\"name\":\"a\",\"content\":{}}"]}`:               `{"files":[{"name":"a","content":"{}"}]}`,
	`{"files":{"filename":"a","text":"","mimeType":"b"}}`:         `{"files":[{"name":"a","content":"","mediaType":"b"}]}`,
	`"{\"text\":\"x\"}"`:                                          `{"text":"x"}`,

	// Names.
	`{"context_id":"c","READONLY":true,"wait-seconds":1}`:                         `{"contextId":"c","waitSeconds":1,"readOnly":true}`,
	`{"prompt":"x","conversation_id":"c"}`:                                        `{"contextId":"c","text":"x"}`,
	`{"text":"","prompt":"x","message":""}`:                                       `{"text":"x"}`,
	`{"readOnly":true,"read_only":"true"}`:                                        `{"readOnly":true}`,
	`{"text":"x","options":{"readOnly":true}}`:                                    `{"text":"x","readOnly":true}`,
	`{"input":"{\"text\":\"x\"}"}`:                                                `{"text":"x"}`,
	`{"input":"x"}`:                                                               `{"text":"x"}`,
	`{"toolCallId":"call_1","wait_for_previous":true,"__files__":[1],"next":"n"}`: `{}`,
	`{"sessionId":"s","files":[{"name":"a","size":1}]}`:                           `{"files":[{"name":"a"}]} "sessionId" "files[0].size"`,

	`{"note":"do not edit","action":"cancel","state":"working"}`: `{} "note" "action" "state"`,

	// Placeholders.
	`null`: `{}`, `""`: `{}`, `[]`: `{}`, ``: `{}`, `"{}"`: `{}`,
	`{"taskId":"","contextId":{},"repo":" ","waitSeconds":"","readOnly":null,"update":[],"files":{},"data":"","text":null}`: `{}`,
	`{"waitSeconds":"null","readOnly":"None","files":"[]","data":"null","timeout":null,"cursor":""}`:                        `{}`,
	`{"files":[{},null,{"name":"","content":""}]}`:                                                                          `{}`,
	`{"text":"","data":{}}`: `{"text":"","data":{}}`,
}

var refused = map[string]string{
	`{"readOnyl":true}`:                                   `no argument "readOnyl"; use "readOnly"`,
	`{"read_only_mode":true}`:                             `use "readOnly"`,
	`{"dry_run":true}`:                                    `use "readOnly"`,
	`{"contxtID":"c"}`:                                    `use "contextId"`,
	`{"timeout":5000}`:                                    `use "waitSeconds"`,
	`{"access":"read"}`:                                   `use "readOnly"`,
	`{"mode":"read-only"}`:                                `use "readOnly"`,
	`{"cwd":"/a"}`:                                        `use "repo"`,
	`{"id":"t"}`:                                          `use "taskId"`,
	`{"Cursor":"c"}`:                                      `"Cursor" belongs to another tool`,
	`{"contextId":"a","context_id":"b"}`:                  `"contextId" and "context_id" differ`,
	`{"readOnly":true,"readOnly":false}`:                  `differ`,
	`{"update":true,"options":{"update":false}}`:          `differ`,
	`{"readOnly":"maybe"}`:                                `"readOnly" must be true or false, not "maybe"`,
	`{"waitSeconds":"NaN"}`:                               `must be a number`,
	`{"waitSeconds":true}`:                                `must be a number`,
	`{"taskId":["t"]}`:                                    `must be a string`,
	`{"data":"{\"port\":"}`:                               `must be whole and valid JSON`,
	`{"files":"a.txt"}`:                                   `must be a list of objects`,
	`{"files":["a.txt"]}`:                                 `files[0] must be a JSON object`,
	`{"files":[{"name":"a","url":"https://a.test"}]}`:     `no argument "files[0].url"`,
	`"hello"`:                                             `the arguments must be a JSON object`,
	`{"args":{"args":{"args":{"args":{"text":"x"}}}}}`:    `wrapped`,
	`{` + strings.Repeat(`"a":1,`, maxMembers) + `"a":1}`: `over 200 members`,
}

func TestWhatIsPlainIsRead(t *testing.T) {
	for input, want := range plain {
		var got ask
		ignored, err := Read(json.RawMessage(input), &got, []string{"cursor"})
		encoded, _ := json.Marshal(got)
		if all := strings.Join(append([]string{string(encoded)}, ignored...), " "); err != nil || all != want {
			t.Errorf("%s\ngave %s, %v\nwant %s", input, all, err, want)
		}
	}
}

func TestWhatIsNotPlainIsRefusedByName(t *testing.T) {
	for input, want := range refused {
		if _, err := Read(json.RawMessage(input), new(ask), []string{"cursor"}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.100s\ngave %v\nwant %s", input, err, want)
		}
	}
}

// Whatever is read must read the same as JSON text, and again in its own clean form.
func FuzzRead(f *testing.F) {
	for _, inputs := range []map[string]string{plain, refused} {
		for input := range inputs {
			f.Add(input)
		}
	}
	f.Fuzz(func(t *testing.T, input string) {
		var first ask
		if _, err := Read(json.RawMessage(input), &first, nil); err != nil || !json.Valid([]byte(input)) {
			return
		}
		clean, err := json.Marshal(first)
		quoted, _ := json.Marshal(string(clean))
		for _, form := range [][]byte{clean, quoted} {
			var again ask
			ignored, againErr := Read(form, &again, nil)
			if again.Files = first.Files; err != nil || againErr != nil || len(ignored) > 0 || !reflect.DeepEqual(first, again) {
				t.Errorf("%s was read as %s, and that as %+v (%v, %v)", input, clean, again, err, againErr)
			}
		}
	})
}
