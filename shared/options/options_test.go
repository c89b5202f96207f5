package options

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

func read(t *testing.T, text string) (Options, error) {
	t.Helper()
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return Read(map[string]any{URI: value})
}

func TestRead(t *testing.T) {
	for text, want := range map[string]Options{
		`null`:                              {},
		`{"repo": null, "readOnly": null}`:  {},
		`{"repo": " app\n", "ref": "main"}`: {Repo: "app", Ref: "main"},
		`{"readOnly": false, "model": "m", "effort": "low", "maxCostUsd": 2, "update": true}`: {
			ReadOnly: new(false), Model: "m", Effort: "low", MaxCostUSD: new(2.0), Update: true,
		},
	} {
		got, err := read(t, text)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
		message := &a2a.Message{}
		want.Attach(message)
		if again, err := Read(message.Metadata); err != nil || !reflect.DeepEqual(again, want) {
			t.Errorf("%s came back as %+v, %v", text, again, err)
		}
	}
}

func TestABadOptionIsRefusedByName(t *testing.T) {
	for text, option := range map[string]string{
		`"readOnly"`:           URI,
		`{"readonly": true}`:   `"readonly"`,
		`{"readOnly": "true"}`: "readOnly",
		`{"update": 1}`:        "update",
		`{"repo": " "}`:        "repo",
		`{"ref": "a\nb"}`:      "ref",
		`{"model": 4}`:         "model",
		`{"maxCostUsd": 0}`:    "maxCostUsd",
		`{"maxCostUsd": -1}`:   "maxCostUsd",
		`{"maxCostUsd": "1"}`:  "maxCostUsd",
		`{"effort": "` + strings.Repeat("x", maxTextBytes+1) + `"}`: "effort",
	} {
		_, err := read(t, text)
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Option != option {
			t.Errorf("%.40s: got %v, want a refusal of %s", text, err, option)
		}
	}
	message := &a2a.Message{}
	Options{MaxCostUSD: new(math.NaN())}.Attach(message)
	if _, err := Read(message.Metadata); err == nil {
		t.Error("a cap that is no number was dropped on the way")
	}
}
