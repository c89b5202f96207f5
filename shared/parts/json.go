package parts

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/ambassy/ambassy/shared/jsonstream"
)

// The SDK's parts have JSON methods of their own. Those round large integers,
// whatever the decoder is told, and copy a part once for each type round it.
// The functions here take their place.

// maxExact is the largest number up to which a float64 holds every integer.
const maxExact = 1 << 53

// Unmarshal is [json.Unmarshal] for A2A's types and for plain values. A number in
// data or metadata is a float64 as usual, but an integer from 2^53 on is a [json.Number].
func Unmarshal(data []byte, into any) error { return jsonv2.Unmarshal(data, into, reading) }

// Marshal is [json.Marshal] for A2A's types, with no escapes for HTML.
func Marshal(value any) ([]byte, error) { return writing.Marshal(value) }

// MarshalTo writes what [Marshal] returns, and a newline. It copies no long text or file.
func MarshalTo(w io.Writer, value any) error { return writing.WriteLine(w, value) }

type wirePart struct {
	Text      *string        `json:"text,omitzero"`
	Raw       *[]byte        `json:"raw,omitzero"`
	Data      *any           `json:"data,omitzero"`
	URL       a2a.URL        `json:"url,omitzero"`
	Filename  string         `json:"filename,omitzero"`
	MediaType string         `json:"mediaType,omitzero"`
	Metadata  map[string]any `json:"metadata,omitempty"`
}

type wireEvent struct {
	Message        *a2a.Message                 `json:"message,omitzero"`
	Task           *a2a.Task                    `json:"task,omitzero"`
	StatusUpdate   *a2a.TaskStatusUpdateEvent   `json:"statusUpdate,omitzero"`
	ArtifactUpdate *a2a.TaskArtifactUpdateEvent `json:"artifactUpdate,omitzero"`
}

// plainStatus has none of the methods of a status.
type plainStatus a2a.TaskStatus

var (
	writing = jsonstream.New(
		jsonv2.MarshalToFunc(func(e *jsontext.Encoder, list *a2a.ContentParts) error {
			return jsonv2.MarshalEncode(e, (*[]*a2a.Part)(list))
		}),
		jsonv2.MarshalToFunc(writePart), jsonv2.MarshalToFunc(writeStatus), jsonv2.MarshalToFunc(writeEvent),
	)
	reading = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false), jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(
		jsonv2.UnmarshalFromFunc(func(d *jsontext.Decoder, value *any) (err error) { *value, err = readValue(d); return err }),
		jsonv2.UnmarshalFromFunc(func(d *jsontext.Decoder, n *json.Number) error {
			text, err := d.ReadValue()
			if err != nil {
				return err
			}
			return json.Unmarshal(text, n)
		}),
		jsonv2.UnmarshalFromFunc(func(d *jsontext.Decoder, list *a2a.ContentParts) error {
			return jsonv2.UnmarshalDecode(d, (*[]*a2a.Part)(list))
		}),
		jsonv2.UnmarshalFromFunc(readPart), jsonv2.UnmarshalFromFunc(readEvent),
	)))
)

func writePart(e *jsontext.Encoder, part *a2a.Part) error {
	wire := wirePart{Filename: part.Filename, MediaType: part.MediaType, Metadata: part.Metadata}
	switch content := part.Content.(type) {
	case a2a.Text:
		wire.Text = (*string)(&content)
	case a2a.Raw:
		wire.Raw = (*[]byte)(&content)
	case a2a.Data:
		wire.Data = &content.Value
	case a2a.URL:
		wire.URL = content
	}
	return jsonv2.MarshalEncode(e, &wire)
}

func readPart(d *jsontext.Decoder, part *a2a.Part) error {
	var wire wirePart
	if err := jsonv2.UnmarshalDecode(d, &wire); err != nil {
		return err
	}
	var contents []a2a.PartContent
	if wire.Text != nil {
		contents = append(contents, a2a.Text(*wire.Text))
	}
	if wire.Raw != nil {
		contents = append(contents, a2a.Raw(*wire.Raw))
	}
	if wire.Data != nil {
		contents = append(contents, a2a.Data{Value: *wire.Data})
	}
	if wire.URL != "" {
		contents = append(contents, wire.URL)
	}
	if len(contents) != 1 {
		return errors.New("a part needs exactly one of text, raw, url and data")
	}
	*part = a2a.Part{Content: contents[0], Filename: wire.Filename, MediaType: wire.MediaType, Metadata: wire.Metadata}
	return nil
}

func writeStatus(e *jsontext.Encoder, status *a2a.TaskStatus) error {
	wire := struct {
		*plainStatus
		Timestamp string `json:"timestamp,omitzero"`
	}{plainStatus: (*plainStatus)(status)}
	if status.Timestamp != nil {
		wire.Timestamp = status.Timestamp.UTC().Format("2006-01-02T15:04:05.000Z")
	}
	return jsonv2.MarshalEncode(e, &wire)
}

var errOneEvent = errors.New("an event is exactly one of message, task, statusUpdate and artifactUpdate")

func writeEvent(e *jsontext.Encoder, response *a2a.StreamResponse) error {
	var wire wireEvent
	switch event := response.Event.(type) {
	case *a2a.Message:
		wire.Message = event
	case *a2a.Task:
		wire.Task = event
	case *a2a.TaskStatusUpdateEvent:
		wire.StatusUpdate = event
	case *a2a.TaskArtifactUpdateEvent:
		wire.ArtifactUpdate = event
	default:
		return errOneEvent
	}
	return jsonv2.MarshalEncode(e, &wire)
}

func readEvent(d *jsontext.Decoder, response *a2a.StreamResponse) error {
	var wire wireEvent
	switch err := jsonv2.UnmarshalDecode(d, &wire); {
	case err != nil:
		return err
	case wire == wireEvent{}:
		return errOneEvent
	case wire == wireEvent{Message: wire.Message}:
		response.Event = wire.Message
	case wire == wireEvent{Task: wire.Task}:
		response.Event = wire.Task
	case wire == wireEvent{StatusUpdate: wire.StatusUpdate}:
		response.Event = wire.StatusUpdate
	case wire == wireEvent{ArtifactUpdate: wire.ArtifactUpdate}:
		response.Event = wire.ArtifactUpdate
	default:
		return errOneEvent
	}
	return nil
}

func readValue(d *jsontext.Decoder) (any, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case 't', 'f':
		return token.Bool(), nil
	case '"':
		return token.String(), nil
	case '0':
		return number(token.String()), nil
	case '[':
		list := []any{}
		for d.PeekKind() != ']' {
			item, err := readValue(d)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		_, err = d.ReadToken()
		return list, err
	case '{':
		object := map[string]any{}
		for d.PeekKind() != '}' {
			if token, err = d.ReadToken(); err != nil {
				return nil, err
			}
			name := token.String()
			if object[name], err = readValue(d); err != nil {
				return nil, err
			}
		}
		_, err = d.ReadToken()
		return object, err
	}
	return nil, nil
}

// number keeps the digits of a number that a float64 might round to another
// integer. One with an exponent, such as 6.02e23, stays a float64 if it is written back so.
func number(text string) any {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || LooksWhole(f) || math.Abs(f) >= maxExact && !strings.ContainsAny(text, "eE") {
		return json.Number(text)
	}
	return f
}

// LooksWhole reports whether JSON writes f as an integer that [Unmarshal] reads as a [json.Number].
func LooksWhole(f float64) bool { return math.Abs(f) >= maxExact && math.Abs(f) < 1e21 }
