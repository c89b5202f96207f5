package wire

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// summaryBytes is how much of a message a summary gathers before it stops.
const summaryBytes = 512

// An Artifact is one of a task's artifacts, or a chunk of one.
type Artifact struct {
	ID, Name string
	parts    gjson.Result
}

func readArtifact(from gjson.Result) Artifact {
	return Artifact{ID: whole(either(from, "artifactId", "id")), Name: from.Get("name").Str, parts: from.Get("parts")}
}

// MarshalJSON reads the artifact's parts, which is left until the page wants them.
func (a Artifact) MarshalJSON() ([]byte, error) {
	parts := []part{}
	for _, value := range a.parts.ForEach {
		if part := readPart(value); part.Kind != "" {
			parts = append(parts, part)
		}
	}
	return json.Marshal(struct {
		ID    string `json:"id"`
		Name  string `json:"name,omitempty"`
		Parts []part `json:"parts"`
	}{a.ID, a.Name, parts})
}

// A part is in the form in which a person would want it shown.
type part struct {
	Kind string `json:"kind"` // text, data or file
	// Text is the text, the data as JSON, or the file's name, type and address.
	Text string `json:"text"`
}

func readPart(from gjson.Result) part {
	if text := from.Get("text"); text.Exists() {
		return part{"text", text.Str}
	}
	if data := from.Get("data"); data.Exists() {
		return part{"data", data.Raw}
	}
	if !either(from, "raw", "url", "file").Exists() {
		return part{}
	}
	// 0.3 keeps a file's members one level down.
	name := cmp.Or(either(from, "filename", "file.name").Str, "(no name)")
	mediaType, address := either(from, "mediaType", "file.mimeType").Str, either(from, "url", "file.uri", "file.fileWithUri").Str
	return part{"file", strings.Join(strings.Fields(name+" "+mediaType+" "+address), " ")}
}

// summarise gives the text of some parts, with a word for each of the others.
func summarise(parts gjson.Result) (summary string) {
	for _, value := range parts.ForEach {
		if len(summary) >= summaryBytes {
			break
		} else if summary != "" {
			summary += " "
		}
		switch part := readPart(value); part.Kind {
		case "text":
			summary += part.Text
		case "data":
			summary += "[data]"
		case "file":
			summary += "[file " + part.Text + "]"
		}
	}
	return summary
}
