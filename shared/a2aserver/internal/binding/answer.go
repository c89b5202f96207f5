package binding

import (
	"io"

	legacy "github.com/a2aproject/a2a-go/a2a"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ambassy/ambassy/shared/jsonstream"
	"github.com/ambassy/ambassy/shared/parts"
)

// writeLarge encodes the answer that the SDK has only a stand-in for, straight to the connection.
func (x *exchange) writeLarge(w io.Writer, version a2a.ProtocolVersion, envelope func(result any) any) error {
	answer := x.large
	if x.large = nil; version != a2av0.Version {
		return parts.MarshalTo(w, envelope(answer))
	}
	if sent, ok := answer.(a2a.StreamResponse); ok {
		answer = sent.Event
	}
	converted, _ := a2av0.FromV1Event(answer.(a2a.Event)) // a task or a message, since 0.3 has no list
	return legacyFormat.WriteLine(w, envelope(converted))
}

// These have the fields of the types of 0.3 without their JSON methods, which copy as those of 1.0 do.
type (
	legacyTask    legacy.Task
	legacyMessage legacy.Message
	legacyText    legacy.TextPart
	legacyData    legacy.DataPart
	legacyFile    legacy.FilePart
)

var legacyFormat = jsonstream.New(
	jsonv2.MarshalToFunc(func(e *jsontext.Encoder, v *legacy.Task) error { return withKind(e, "task", (*legacyTask)(v)) }),
	jsonv2.MarshalToFunc(func(e *jsontext.Encoder, v *legacy.Message) error { return withKind(e, "message", (*legacyMessage)(v)) }),
	jsonv2.MarshalToFunc(func(e *jsontext.Encoder, v *legacy.TextPart) error { return withKind(e, "text", (*legacyText)(v)) }),
	jsonv2.MarshalToFunc(func(e *jsontext.Encoder, v *legacy.DataPart) error { return withKind(e, "data", (*legacyData)(v)) }),
	jsonv2.MarshalToFunc(func(e *jsontext.Encoder, v *legacy.FilePart) error { return withKind(e, "file", (*legacyFile)(v)) }),
	jsonv2.MarshalToFunc(func(e *jsontext.Encoder, v *legacy.ContentParts) error {
		return jsonv2.MarshalEncode(e, append([]legacy.Part{}, *v...))
	}),
)

func withKind[T any](e *jsontext.Encoder, kind string, fields *T) error {
	return jsonv2.MarshalEncode(e, struct {
		Kind   string `json:"kind"`
		Fields *T     `json:",embed"` //nolint:staticcheck // an option of this JSON package
	}{kind, fields})
}
