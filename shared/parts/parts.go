// Package parts builds and reads the parts of A2A messages and artifacts,
// gathers streamed artifact updates into whole artifacts, and splits an update
// that is too large for one event.
//
// Every reader here skips nil parts, which is what a JSON null in a peer's list
// of parts decodes to.
package parts

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// The media types that [Text] and [Data] put on their parts, for an Agent Card
// to list.
const (
	MediaText = "text/plain"
	MediaJSON = "application/json"
)

// Text returns a text/plain part.
func Text(text string) *a2a.Part {
	return &a2a.Part{Content: a2a.Text(text), MediaType: MediaText}
}

// Data returns an application/json part that holds v as encoding/json writes it.
//
// The part holds plain maps, slices and scalars, not v itself: the SDK's gRPC
// transport refuses structs, and a part should read the same before and after
// it has crossed a wire or a store. Its numbers are those of [Unmarshal].
func Data(v any) (*a2a.Part, error) {
	var plain any
	if err := recode(v, &plain); err != nil {
		return nil, fmt.Errorf("build a data part: %w", err)
	}
	if plain == nil {
		return nil, errors.New("build a data part: the value is null, which A2A cannot tell from a part with no content")
	}
	return &a2a.Part{Content: a2a.Data{Value: plain}, MediaType: MediaJSON}, nil
}

// File returns a part that carries a file's bytes. It does not copy content.
func File(name, mediaType string, content []byte) *a2a.Part {
	if content == nil {
		content = []byte{} // nil would be sent as null, which no peer reads as a file
	}
	return &a2a.Part{Content: a2a.Raw(content), Filename: name, MediaType: mediaType}
}

// TextOf runs the text parts together with nothing between them, which is how
// the chunks of an artifact read. For a message, see [MessageText].
func TextOf(list []*a2a.Part) string {
	return strings.Join(texts(list), "")
}

// MessageText returns the text parts of a message, each on a line of its own.
// A nil message, as in a status that has none, gives "".
func MessageText(message *a2a.Message) string {
	if message == nil {
		return ""
	}
	return strings.Join(texts(message.Parts), "\n")
}

// DataOf returns the values of the data parts, in order.
func DataOf(list []*a2a.Part) []any {
	var values []any
	for _, part := range list {
		if data, ok := contentOf(part).(a2a.Data); ok {
			values = append(values, data.Value)
		}
	}
	return values
}

// ErrNoData is what [DecodeData] returns when there is no data part.
var ErrNoData = errors.New("no data part")

// DecodeData stores the last data part in the value that into points to, by the
// rules of [Unmarshal].
func DecodeData(list []*a2a.Part, into any) error {
	values := DataOf(list)
	if len(values) == 0 {
		return ErrNoData
	}
	if err := recode(values[len(values)-1], into); err != nil {
		return fmt.Errorf("read a data part: %w", err)
	}
	return nil
}

// FilesOf returns the parts that carry a file, as bytes or as a URL.
func FilesOf(list []*a2a.Part) []*a2a.Part {
	var files []*a2a.Part
	for _, part := range list {
		switch contentOf(part).(type) {
		case a2a.Raw, a2a.URL:
			files = append(files, part)
		}
	}
	return files
}

// Blank reports whether the parts have no content. White space is none; any
// data or file is some, even an empty one.
func Blank(list []*a2a.Part) bool {
	for _, part := range list {
		switch content := contentOf(part).(type) {
		case nil:
		case a2a.Text:
			if strings.TrimSpace(string(content)) != "" {
				return false
			}
		default:
			return false
		}
	}
	return true
}

func texts(list []*a2a.Part) []string {
	var found []string
	for _, part := range list {
		if text, ok := contentOf(part).(a2a.Text); ok {
			found = append(found, string(text))
		}
	}
	return found
}

func contentOf(part *a2a.Part) a2a.PartContent {
	if part == nil {
		return nil
	}
	return part.Content
}

func recode(from, into any) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return Unmarshal(encoded, into)
}
