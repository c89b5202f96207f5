package dialect

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/ambassy/ambassy/shared/safetext"
)

// An object is one level of a JSON object, by folded key and without its nulls.
// Its values are as sent, so the keys inside data and metadata stay the agent's.
type object map[string]any

// objectOf gives nil for any other value. The object is read-only, since it may be the value itself.
func objectOf(value any) object {
	sent, ok := value.(map[string]any)
	if !ok || isFolded(sent) {
		return sent
	}
	o := make(object, len(sent))
	chosen := map[string]string{}
	for key, value := range sent {
		if value == nil {
			continue
		}
		// Of two spellings the same one must win each time: the shorter, and then the one in lower case.
		name := fold(key)
		if other, taken := chosen[name]; !taken || len(key) < len(other) || len(key) == len(other) && key > other {
			o[name], chosen[name] = value, key
		}
	}
	return o
}

// isFolded reports whether an object has only keys of small letters, and no null.
func isFolded(sent map[string]any) bool {
	for key, value := range sent {
		if value == nil || strings.ContainsFunc(key, func(r rune) bool { return r < 'a' || r > 'z' }) {
			return false
		}
	}
	return true
}

func (o object) get(f field) any {
	for _, name := range f {
		if value, ok := o[name]; ok {
			return value
		}
	}
	return nil
}

// word reads an id or a name, which may come as a number.
func word(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	}
	return ""
}

// flag reads true, also as "true" or 1.
func flag(value any) bool {
	set, _ := strconv.ParseBool(word(value))
	return set || value == true
}

// list reads an array, or a lone value as an array of one.
func list(value any) []any {
	if all, ok := value.([]any); ok || value == nil {
		return all
	}
	return []any{value}
}

func words(value any) (all []string) {
	for _, one := range list(value) {
		if w := word(one); w != "" {
			all = append(all, w)
		}
	}
	return all
}

// exactDigits is how many digits a float64 always keeps.
const exactDigits = 15

// content gives numbers the type that encoding/json would, unless that might
// round them. It changes value in place.
func content(value any) any {
	switch value := value.(type) {
	case json.Number:
		if f, err := value.Float64(); err == nil && len(value) <= exactDigits && !strings.ContainsAny(string(value), "eE") {
			return f
		}
	case []any:
		for i := range value {
			value[i] = content(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = content(value[key])
		}
	}
	return value
}

// metadata is nil unless it is an object.
func (o object) metadata() map[string]any {
	metadata, _ := content(o["metadata"]).(map[string]any)
	return metadata
}

// quote shows the start of a value in an error.
func quote(value any) string {
	text, isText := value.(string)
	if !isText {
		encoded, _ := json.Marshal(value) // it came from JSON
		text = string(encoded)
	}
	return safetext.Shorten(safetext.Line(safetext.Head(text, 400)), 300)
}

func notA(what string, value any) error {
	return fmt.Errorf("the agent sent something that is not %s: %s", what, quote(value))
}
