package wire

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// summaryBytes is how much of a message a summary gathers before it stops.
const summaryBytes = 512

// An Artifact is one of a task's artifacts, or a chunk of one.
type Artifact struct {
	ID    string `json:"id"`
	Name  string `json:"name,omitempty"`
	Parts Parts  `json:"parts"`
}

func readArtifact(from gjson.Result) Artifact {
	return Artifact{ID: whole(Member(from, "artifactid", "id")), Name: Member(from, "name").Str, Parts: readParts(from)}
}

// Parts are those of a message or an artifact. Reading them is left until the page wants them.
type Parts struct {
	raw      string
	outlined bool // long texts are left out
}

// readParts also takes a string that stands where a message should.
func readParts(holder gjson.Result) Parts {
	if holder.Type == gjson.String {
		return Parts{raw: holder.Raw}
	}
	return Parts{raw: Member(holder, "parts", "content").Raw}
}

// IsZero reports whether no parts were sent or captured.
func (p Parts) IsZero() bool { return p.raw == "" }

func (p Parts) all(yield func(part) bool) {
	list := gjson.Parse(p.raw)
	if list.IsObject() {
		yield(readPart(list))
		return
	}
	for _, value := range list.ForEach {
		if !yield(readPart(value)) {
			return
		}
	}
}

// MarshalJSON gives the parts for showing. If they were not captured whole, the last says so.
func (p Parts) MarshalJSON() ([]byte, error) {
	parts := slices.AppendSeq([]part{}, p.all)
	leftOut := func(part part) bool { return strings.Trim(part.Text, `"`) == cutMark }
	if !p.IsZero() && !gjson.Valid(p.raw) || p.outlined && slices.ContainsFunc(parts, leftOut) {
		parts = append(parts, part{Kind: "cut"})
	}
	return json.Marshal(parts)
}

// A part is in the form in which a person would want it shown.
type part struct {
	Kind string `json:"kind"` // text, thought, data, file or cut
	// Text is the text, the data as it was sent, or the file's name, type and address.
	Text string `json:"text"`
}

// readPart shows what it does not know as data.
func readPart(from gjson.Result) part {
	if from.Type == gjson.String {
		return part{"text", from.Str}
	}
	if text := Member(from, "text"); text.Type == gjson.String {
		if Member(Member(from, "metadata"), "adkthought", "thought").Type == gjson.True {
			return part{"thought", text.Str}
		}
		return part{"text", text.Str}
	}
	if data := Member(from, "data"); data.Exists() {
		return part{"data", data.Raw}
	}
	if !Member(from, "raw", "url", "file").Exists() {
		return part{"data", from.Raw}
	}
	file := Member(from, "file") // 0.3 keeps a file's members one level down
	name := cmp.Or(Member(from, "filename").Str, Member(file, "name").Str, "(no name)")
	mediaType := cmp.Or(Member(from, "mediatype").Str, Member(file, "mimetype").Str)
	address := cmp.Or(Member(from, "url").Str, Member(file, "uri", "filewithuri").Str)
	return part{"file", strings.Join(strings.Fields(name+" "+mediaType+" "+address), " ")}
}

// summary gives the text of the parts, with a word for each of the others.
func (p Parts) summary() (summary string) {
	for part := range p.all {
		if len(summary) >= summaryBytes {
			break
		} else if summary != "" {
			summary += " "
		}
		switch part.Kind {
		case "text":
			summary += part.Text
		case "file":
			summary += "[file " + part.Text + "]"
		default:
			summary += "[" + part.Kind + "]"
		}
	}
	return summary
}
