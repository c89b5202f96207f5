package wire

import (
	"cmp"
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
	o := readObject(from)
	return Artifact{ID: o.id, Name: o.name, parts: o.parts}
}

// A Part is a part as a person would want it shown.
type Part struct {
	Kind string `json:"kind"` // text, data or file
	// Text is the text, the data as JSON, or the file's name, type and address.
	Text string `json:"text"`
}

// Parts reads the artifact's parts, which is left until somebody wants them.
func (a Artifact) Parts() []Part {
	var all []Part
	a.parts.ForEach(func(_, value gjson.Result) bool {
		if part := readPart(value); part.Kind != "" {
			all = append(all, part)
		}
		return true
	})
	return all
}

func readPart(from gjson.Result) (part Part) {
	var name, mediaType, address string
	var visit func(key string, value gjson.Result)
	inFile := false
	visit = func(key string, value gjson.Result) {
		switch key {
		case "text":
			part = Part{"text", value.Str}
		case "data":
			part = Part{"data", value.Raw}
		case "raw":
			part.Kind = "file"
		case "url", "uri", "fileWithUri":
			part.Kind, address = "file", value.Str
		case "filename", "name":
			name = value.Str
		case "mediaType", "mimeType":
			mediaType = value.Str
		case "file": // 0.3 keeps a file's members one level down
			if !inFile {
				part.Kind, inFile = "file", true
				each(value, visit)
			}
		}
	}
	each(from, visit)
	if part.Kind == "file" {
		part.Text = strings.Join(strings.Fields(cmp.Or(name, "(no name)")+" "+mediaType+" "+address), " ")
	}
	return part
}

// summarise gives the text of some parts, with a word in place of the others.
func summarise(parts gjson.Result) (summary string) {
	parts.ForEach(func(_, value gjson.Result) bool {
		if summary != "" {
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
		return len(summary) < summaryBytes
	})
	return summary
}
