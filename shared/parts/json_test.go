package parts_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/shared/parts"
)

func TestLargeIntegersKeepTheirDigits(t *testing.T) {
	for text, want := range map[string]any{
		"9007199254740991": 9007199254740991.0, "0.1": 0.1, "1e+300": 1e300,
		"9007199254740993": nil, "-9007199254740993": nil, "9007199254740993.0": nil, "9.007199254740993e15": nil,
		"1" + strings.Repeat("0", 30): nil, "1e400": nil,
	} {
		if want == nil {
			want = json.Number(text)
		}
		wire := strings.ReplaceAll(`{"statusUpdate":{"contextId":"c","status":{"message":{"messageId":"m","metadata":{"n":#},`+
			`"parts":[{"data":[#],"metadata":{"n":#}}],"role":"ROLE_AGENT"},"state":"TASK_STATE_WORKING"},"taskId":"t","metadata":{"n":#}}}`, "#", text)
		var event a2a.StreamResponse
		if err := parts.Unmarshal([]byte(wire), &event); err != nil {
			t.Fatal(err)
		}
		if got := event.Meta()["n"]; got != want {
			t.Errorf("%s is read as the %T %[2]v", text, got)
		}
		if again, err := parts.Marshal(event); string(again) != wire {
			t.Errorf("%s is written as %s (%v)", text, again, err)
		}
	}

	part, err := parts.Data(map[string]uint64{"id": 1<<64 - 1})
	var back struct{ ID uint64 }
	if err != nil || parts.DecodeData([]*a2a.Part{part}, &back) != nil || back.ID != 1<<64-1 {
		t.Errorf("got %d (%v)", back.ID, err)
	}
}

// What the SDK reads, we read, and we write it as the SDK would.
func FuzzJSONAgreesWithTheSDK(f *testing.F) {
	f.Add(`{"task":{"id":"t","status":{"state":"TASK_STATE_WORKING","timestamp":"2026-01-02T03:04:05.6+01:00"},"history":[null,{"parts":null}],
		"artifacts":[{"parts":[null,{"text":""},{"raw":""},{"raw":"/+8=","filename":"<a>"},{"url":"u","metadata":{}},{"data":{"b":[],"a":{},"c":null}}]}]}}`)
	f.Add(`{"artifactUpdate":{"append":false,"lastChunk":true,"artifact":{"parts":[{"data":false,"text":null},{"data":"\ud800\u2028"}]}}}`)
	f.Add(`{"message":{"parts":[{"data":[1.5,-0,12345678901234567890]}]}}`)
	f.Fuzz(func(t *testing.T, wire string) {
		var theirs, ours, again a2a.StreamResponse
		if json.Unmarshal([]byte(wire), &theirs) != nil {
			_ = parts.Unmarshal([]byte(wire), &ours) // it must not panic
			return
		}
		want, err := json.Marshal(theirs)
		if err != nil {
			return
		}
		if err := parts.Unmarshal(want, &ours); err != nil {
			t.Fatal(err)
		}
		got, err := parts.Marshal(ours)
		var escaped bytes.Buffer
		if json.HTMLEscape(&escaped, got); err != nil || escaped.String() != string(want) {
			t.Fatalf("we write %s (%v), and the SDK %s", got, err, want)
		}
		if err := parts.Unmarshal(got, &again); err != nil || !cmp.Equal(ours, again) {
			t.Fatalf("%s is not read back the same (%v)", got, err)
		}
	})
}
