package request

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/ambassy/ambassy/shared/parts"
)

func spell(wire string) (string, error) {
	var params map[string]any
	if err := parts.Unmarshal([]byte(wire), &params); err != nil {
		return "", err
	}
	params, err := Params(params)
	spelled, _ := parts.Marshal(params)
	return string(spelled), err
}

func TestSpellings(t *testing.T) {
	for wire, want := range map[string]string{
		`{"message":{"context_id":"c","TaskID":"t","reference_task_ids":["a"],"role":1}}`:            `{"message":{"contextId":"c","referenceTaskIds":["a"],"role":"ROLE_USER","taskId":"t"}}`,
		`{"configuration":{"history_length":"1e1","task_push_notification_config":{"task_id":"t"}}}`: `{"configuration":{"historyLength":10,"taskPushNotificationConfig":{"taskId":"t"}}}`,
		`{"page_size":5.0,"pageSize":"5","status":3,"context_id":null,"contextId":"c","other":1}`:    `{"contextId":"c","pageSize":5,"status":"TASK_STATE_COMPLETED"}`,
		`{"parts":[{"raw":"-_8"},{"raw":"+/8="},{"file":{"bytes":"+/8","mime_type":"a/b"}}]}`:        `{"parts":[{"raw":"+/8="},{"raw":"+/8="},{"file":{"bytes":"+/8=","mimeType":"a/b"}}]}`,
		`{"parts":[{"data":{"context_id":null,"role":1},"metadata":{"page_size":"5"}}]}`:             `{"parts":[{"data":{"context_id":null,"role":1},"metadata":{"page_size":"5"}}]}`,

		`{"message":{"context_id":"a","contextId":"b"}}`: "message.contextId is given twice",
		`{"message":{"parts":[{},{"raw":"a"}]}}`:         `message.parts[1].raw must be base64, not "a"`,
		`{"history_length":1.5}`:                         "historyLength must be a whole number",
		`{"history_length":"NaN"}`:                       "historyLength must be a whole number",
		`{"status":99}`:                                  "status must be a state",
	} {
		if got, err := spell(wire); got != want && (err == nil || !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("%s: got %s (%v), want %s", wire, got, err, want)
		}
	}
	for query, want := range map[string]string{
		"context_id=c&status=3&page_size=1e1&pageSize=10&A2A-Version=1.0&pageToken=": "A2A-Version=1.0&contextId=c&pageSize=10&status=TASK_STATE_COMPLETED",
		"status_timestamp_after=2026-01-02T03:04:05+01:00":                           "statusTimestampAfter=2026-01-02T02%3A04%3A05Z",
		"contextId=a&context_id=b":                                                   "", "contextId=a&contextId=b": "",
	} {
		values, _ := url.ParseQuery(query)
		if got, err := Query(values); got.Encode() != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %s (%v)", query, got.Encode(), err)
		}
	}
}

func TestEveryFieldOfEveryRequestIsInTheTable(t *testing.T) {
	var check func(protoreflect.MessageDescriptor)
	check = func(message protoreflect.MessageDescriptor) {
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			if fields[fold(string(field.Name()))].name != field.JSONName() {
				t.Errorf("%s is missing", field.FullName())
			}
			if inner := field.Message(); inner != nil && inner.ParentFile() == message.ParentFile() {
				check(inner)
			}
		}
	}
	methods := new(a2apb.Task).ProtoReflect().Descriptor().ParentFile().Services().Get(0).Methods()
	for i := range methods.Len() {
		check(methods.Get(i).Input())
	}
}

func TestNoContentOfAPartIsDroppedInSilence(t *testing.T) {
	if part, err := readPart(map[string]any{"kind": "text"}, true); err == nil {
		t.Errorf("a part whose text is under another name is read as %+v", part)
	}
	data := map[string]any{"value": 1.0, "unit": "m"}
	part, err := readPart(map[string]any{"data": data, "metadata": map[string]any{"data_part_compat": true}}, true)
	if err != nil || !cmp.Equal(part.Data(), any(data)) {
		t.Errorf("an object that is no wrapper is read as %+v (%v)", part, err)
	}
}

func TestLimits(t *testing.T) {
	const pair = `{"a":1}`
	deep := func(levels int) string { return strings.Repeat(`{"a":`, levels) + "1" + strings.Repeat("}", levels) }
	for _, c := range []struct {
		item  string
		times int
		want  error
	}{{pair, MaxValues/2 - 1, nil}, {pair, MaxValues/2 + 1, errTooMany}, {deep(64), 1, nil}, {deep(80), 1, errTooDeep}} {
		var list structpb.ListValue
		if err := protojson.Unmarshal([]byte("["+c.item+"]"), &list); err != nil {
			t.Fatal(err)
		}
		encoded, _ := proto.Marshal(&list)
		_, protoErr := MeasureProto(bytes.Repeat(encoded, c.times), list.ProtoReflect().Descriptor())
		_, jsonErr := MeasureJSON([]byte("[" + strings.Repeat(c.item+",", c.times) + "0]"))
		if !errors.Is(jsonErr, c.want) || !errors.Is(protoErr, c.want) {
			t.Errorf("%d times %.20s: %v as JSON, %v as protobuf", c.times, c.item, jsonErr, protoErr)
		}
	}
}

func count(value any) int {
	n := 1
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			n += count(item)
		}
	case map[string]any:
		for _, item := range value {
			n += count(item)
		}
	}
	return n
}

// Measuring finds at least the values that decoding makes, and what ProtoJSON reads, we read as the same.
func FuzzReaders(f *testing.F) {
	f.Add([]byte(`{"message":{"message_id":"m","role":1,"parts":[{"raw":"-_8","media_type":"a/b"},{"data":[1,{"a_b":null}]},{"text":""}]},"configuration":{"history_length":"2"}}`))
	f.Add([]byte(`{"message":{"parts":[{"kind":"file","file":{"bytes":"","uri":"u"}},{"data":{},"metadata":{"data_part_compat":true}}]},"metadata":{"a":{}}} `))
	f.Add([]byte("\x12\x0b\x2a\x09\x22\x07\x32\x05\x0a\x03\x1a\x01\x00"))
	f.Fuzz(func(t *testing.T, body []byte) {
		var theirs, ours a2apb.SendMessageRequest
		_, _ = MeasureProto(body, theirs.ProtoReflect().Descriptor())
		size, err := MeasureJSON(body)
		if errors.Is(err, errTooDeep) {
			return
		} else if (err == nil) != json.Valid(body) {
			t.Fatalf("measuring says %v", err)
		}
		var params map[string]any
		if parts.Unmarshal(body, &params) != nil {
			return
		} else if size.Values < count(params) {
			t.Fatalf("%d values were counted as %d", count(params), size.Values)
		}
		params, err = Params(params)
		spelled, _ := parts.Marshal(params)
		if err == nil {
			_, _ = TakeContent(params, true)
		}
		if protojson.Unmarshal(body, &theirs) != nil || theirs.GetMessage().GetRole() != a2apb.Role_ROLE_USER {
			return
		}
		for _, part := range theirs.GetMessage().GetParts() {
			if value := part.GetData(); value != nil && value.AsInterface() == nil {
				part.Content = nil // to us it is no content
			}
		}
		if err != nil || protojson.Unmarshal(spelled, &ours) != nil || !cmp.Equal(&ours, &theirs, cmp.Comparer(proto.Equal)) {
			t.Fatalf("it is read as %s (%v)", spelled, err)
		}
	})
}
