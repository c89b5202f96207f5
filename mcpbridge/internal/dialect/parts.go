package dialect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

// messageFrom also reads a message that is nothing but its text or its parts.
func messageFrom(value any) *a2a.Message {
	o := objectOf(value)
	if len(o) > 0 && o.get(fieldParts) == nil && o.get(field{"role", "messageid"}) == nil || o == nil {
		return &a2a.Message{Parts: partsOf(value)}
	}
	return messageOf(o)
}

func messageOf(o object) *a2a.Message {
	message := &a2a.Message{
		ID: word(o.get(fieldMessageID)), TaskID: a2a.TaskID(word(o["taskid"])), ContextID: word(o.get(fieldContextID)),
		Role:  roleOf(o),
		Parts: partsIn(o), Extensions: words(o["extensions"]), Metadata: o.metadata(),
	}
	for _, id := range words(o["referencetaskids"]) {
		message.ReferenceTasks = append(message.ReferenceTasks, a2a.TaskID(id))
	}
	return message
}

func roleOf(message object) a2a.MessageRole {
	return roles[strings.TrimPrefix(fold(word(message["role"])), "role")]
}

func artifactOf(value any) *a2a.Artifact {
	o := objectOf(value)
	if o == nil {
		return &a2a.Artifact{Parts: partsOf(value)}
	}
	return &a2a.Artifact{
		ID: a2a.ArtifactID(word(o.get(fieldArtifactID))), Name: word(o["name"]), Description: word(o["description"]),
		Parts: partsIn(o), Extensions: words(o["extensions"]), Metadata: o.metadata(),
	}
}

// partsIn reads the parts of a message or an artifact. If it has none, its
// content may be in a field that A2A does not know.
func partsIn(o object) a2a.ContentParts {
	for _, name := range fieldParts {
		if parts := partsOf(o[name]); len(parts) > 0 {
			return parts
		}
	}
	rest := map[string]any{}
	for name, value := range o {
		if _, isFlag := value.(bool); !isFlag && !slices.Contains(fieldParts, name) && !slices.Contains(labels, name) {
			rest[name] = value
		}
	}
	if len(rest) == 0 {
		return nil
	}
	return partsOf(rest)
}

func partsOf(value any) (parts a2a.ContentParts) {
	for _, one := range list(value) {
		if one != nil {
			parts = append(parts, partOf(one))
		}
	}
	return parts
}

// strayParts reads an answer of no known form.
func strayParts(name string, value any) a2a.ContentParts {
	if _, isText := value.(string); isText || name == "parts" || objectOf(value)["parts"] != nil {
		return messageFrom(value).Parts
	}
	return a2a.ContentParts{a2a.NewDataPart(content(value))}
}

// partOf goes by the content that a part has. Its kind only settles a tie.
func partOf(value any) *a2a.Part {
	if text, isText := value.(string); isText {
		return a2a.NewTextPart(text)
	}
	o := objectOf(value)
	if len(o) == 1 && o["root"] != nil { // the Python SDK's wrapper
		return partOf(o["root"])
	}
	file := objectOf(o["file"]) // 0.3
	if file == nil {
		file = o
	}
	part := &a2a.Part{
		Filename:  cmp.Or(word(file.get(fieldFilename)), word(o["filename"])),
		MediaType: cmp.Or(word(file.get(fieldMediaType)), word(o.get(fieldMediaType))), Metadata: o.metadata(),
	}

	// A server may write every field, and leave those empty that it does not mean.
	text, encoded, address, data := o.get(fieldText), file.get(fieldBytes), file.get(fieldURL), o["data"]
	stated, filled := fold(word(o.get(fieldKind))), 0
	for _, one := range []any{text, encoded, address, data} {
		if isSet(one) {
			filled++
		}
	}
	switch {
	case filled > 1:
		return unreadable("it has more than one content", value)
	case isSet(address) && word(address) != "":
		part.Content = a2a.URL(word(address))
	case isSet(encoded), filled == 0 && encoded != nil && text == nil:
		raw, ok := decodeBase64(encoded)
		if !ok {
			return unreadable("its bytes are not base64", value)
		}
		part.Content = a2a.Raw(raw)
	case isSet(data), filled == 0 && data != nil && (text == nil || stated == "data"):
		part.Content = a2a.Data{Value: content(data)}
		if wrapper, ok := data.(map[string]any); ok && part.Metadata[wrappedDataKey] == true {
			part.Content = a2a.Data{Value: wrapper["value"]}
			delete(part.Metadata, wrappedDataKey)
		}
	case word(text) != "", filled == 0 && (text == "" || stated == "text" && len(o) == 1):
		part.Content = a2a.Text(word(text))
	case filled == 0 && hasNullData(value):
		part.Content = a2a.Data{}
	default:
		return unreadable("it has no text, data or file", value)
	}
	return part
}

func hasNullData(value any) bool {
	sent, _ := value.(map[string]any)
	data, has := sent["data"]
	return has && data == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(objectOf(value))), func(name string) bool { return !slices.Contains(labels, name) })
}

func decodeBase64(value any) ([]byte, bool) {
	text, isText := value.(string)
	raw, err := parts.DecodeBase64(text)
	return raw, isText && err == nil
}

// unreadable shows the caller what the agent sent, and why it made no sense.
func unreadable(why string, sent any) *a2a.Part {
	return a2a.NewDataPart(map[string]any{"unreadable": why, "part": content(sent)})
}
