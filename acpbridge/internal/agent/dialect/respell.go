package dialect

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// maxDepth reaches every member that ACP defines. Each level is parsed anew, so there must be a bound.
const maxDepth = 7

type object = map[string]json.RawMessage

// Respell returns the params or the result of a message with ACP's names for members and for
// the values of enumerations. Every other string keeps its bytes.
func Respell(value json.RawMessage) json.RawMessage { return respell("", value, maxDepth) }

func respell(name string, value json.RawMessage, depth int) json.RawMessage {
	if len(value) == 0 || depth == 0 || slices.Contains(opaqueMembers, name) {
		return value
	}
	switch first := value[0]; {
	case first == '{':
		given, members := objectOf(value), object{}
		for _, key := range slices.Sorted(maps.Keys(given)) {
			if name := camelCase(key); name == key || given[name] == nil {
				members[name] = respell(name, given[key], depth-1)
			}
		}
		return encode(members)
	case first == '[':
		var items []json.RawMessage
		_ = json.Unmarshal(value, &items)
		for i, item := range items {
			items[i] = respell("", item, depth-1)
		}
		return encode(items)
	case first == '"' && words[name] != nil:
		if word, known := words[name][fold(textOf(value))]; known {
			return encode(word)
		}
	case first == '"' && slices.Contains(numberMembers, name):
		if number := json.Number(""); json.Unmarshal(value, &number) == nil && number != "" {
			return json.RawMessage(number)
		}
	case first >= '0' && first <= '9' && slices.Contains(textMembers, name):
		return encode(string(value))
	}
	return value
}

func camelCase(key string) string {
	pieces := strings.Split(key, "_")
	if slices.Contains(pieces, "") { // such as _meta
		return key
	}
	for i, piece := range pieces[1:] {
		pieces[i+1] = strings.ToUpper(piece[:1]) + piece[1:]
	}
	return strings.Join(pieces, "")
}

// objectOf returns nil for any other value.
func objectOf(value json.RawMessage) (members object) {
	_ = json.Unmarshal(value, &members)
	return members
}

// textOf returns "" for any other value.
func textOf(value json.RawMessage) (text string) {
	_ = json.Unmarshal(value, &text)
	return text
}

// encode takes only what was decoded before, so it cannot fail.
func encode(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes())
}

func present(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }
