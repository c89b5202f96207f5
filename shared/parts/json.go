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

	"github.com/ambassy/ambassy/shared/internal/a2ajson"
)

// The SDK's parts have JSON methods of their own. Those round large integers,
// whatever the decoder is told, and copy a part once for each type round it.
// The functions here take their place for reading, and package a2ajson for writing.

// maxExact is the largest number up to which a float64 holds every integer.
const maxExact = 1 << 53

// Unmarshal is [json.Unmarshal] for A2A's types and for plain values. A number in
// data or metadata is a float64 as usual, but an integer from 2^53 on is a [json.Number].
func Unmarshal(data []byte, into any) error { return jsonv2.Unmarshal(data, into, reading) }

// Marshal is [json.Marshal] for A2A's types, with no escapes for HTML.
func Marshal(value any) ([]byte, error) { return a2ajson.Marshal(value) }

// MarshalTo writes what [Marshal] returns, and a newline. It copies no long text or file
// of an event, a task, a message or an artifact.
func MarshalTo(w io.Writer, value any) error { return a2ajson.Write(w, "", value, "\n") }

type wirePart struct {
	Text      *string        `json:"text"`
	Raw       *[]byte        `json:"raw"`
	Data      *any           `json:"data"`
	URL       a2a.URL        `json:"url"`
	Filename  string         `json:"filename"`
	MediaType string         `json:"mediaType"`
	Metadata  map[string]any `json:"metadata"`
}

type wireEvent struct {
	Message        *a2a.Message                 `json:"message"`
	Task           *a2a.Task                    `json:"task"`
	StatusUpdate   *a2a.TaskStatusUpdateEvent   `json:"statusUpdate"`
	ArtifactUpdate *a2a.TaskArtifactUpdateEvent `json:"artifactUpdate"`
}

var reading = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false), jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(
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

func readEvent(d *jsontext.Decoder, response *a2a.StreamResponse) error {
	var wire wireEvent
	switch err := jsonv2.UnmarshalDecode(d, &wire); {
	case err != nil:
		return err
	case wire == wireEvent{}:
		return a2ajson.ErrOneEvent
	case wire == wireEvent{Message: wire.Message}:
		response.Event = wire.Message
	case wire == wireEvent{Task: wire.Task}:
		response.Event = wire.Task
	case wire == wireEvent{StatusUpdate: wire.StatusUpdate}:
		response.Event = wire.StatusUpdate
	case wire == wireEvent{ArtifactUpdate: wire.ArtifactUpdate}:
		response.Event = wire.ArtifactUpdate
	default:
		return a2ajson.ErrOneEvent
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
