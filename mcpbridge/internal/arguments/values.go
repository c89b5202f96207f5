package arguments

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// kind is the first byte of a JSON value.
func kind(raw json.RawMessage) byte {
	if raw = bytes.TrimSpace(raw); len(raw) > 0 {
		return raw[0]
	}
	return 'n'
}

func isNull(raw json.RawMessage) bool { return kind(raw) == 'n' }

// isPlaceholder reports whether a value is null, a blank string, {} or [].
func isPlaceholder(raw json.RawMessage) bool {
	raw = bytes.TrimSpace(raw)
	return isNull(raw) || len(raw) >= 2 && strings.IndexByte(`"{[`, raw[0]) >= 0 && len(bytes.TrimSpace(raw[1:len(raw)-1])) == 0
}

// textOf returns a string's content, and any other value as it is written.
func textOf(raw json.RawMessage) (text string) {
	if kind(raw) == '"' && json.Unmarshal(raw, &text) == nil {
		return text
	}
	return string(bytes.TrimSpace(raw))
}

// unquote returns the value whose JSON text a string is, and any other value as it is.
func unquote(raw json.RawMessage) json.RawMessage {
	for i := 0; i < maxLayers && kind(raw) == '"'; i++ {
		inner := []byte(textOf(raw))
		if !json.Valid(inner) {
			break
		}
		raw = inner
	}
	return raw
}

// value reads one argument. It leaves into as it is for a text that stands for nothing.
func (r *reader) value(name string, raw json.RawMessage, into reflect.Value, verbatim bool) error {
	refuse := func(want string) error {
		return fmt.Errorf("argument %.80q must be %s, not %.60q", name, want, textOf(raw))
	}
	t := into.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	set := func(value any) {
		if into.Kind() == reflect.Pointer {
			into.Set(reflect.New(t))
		}
		reflect.Indirect(into).Set(reflect.ValueOf(value).Convert(t))
	}
	if t.Kind() == reflect.String {
		// A client that parses what looks like JSON turns the id "7" into a number, and a text into anything.
		if !verbatim && strings.IndexByte("{[tf", kind(raw)) >= 0 {
			return refuse("a string")
		}
		// Nobody asks "{}", though a file may hold it.
		if kind(raw) == '"' || !isPlaceholder(raw) || strings.Contains(name, ".") {
			set(textOf(raw))
		}
		return nil
	}

	value := unquote(raw)
	word := strings.TrimSpace(textOf(value))
	isCollection := kind(value) == '{' || kind(value) == '['
	switch {
	case t.Kind() == reflect.Interface && isCollection:
		decoder := json.NewDecoder(bytes.NewReader(value))
		decoder.UseNumber() // large integers stay exact
		return decoder.Decode(into.Addr().Interface())
	case slices.Contains(nothings, word):
	case t.Kind() == reflect.Interface:
		// Any other string is the string, and "7" is not 7. Broken JSON text is neither.
		if word[0] == '{' || word[0] == '[' {
			return refuse("whole and valid JSON")
		}
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		return decoder.Decode(into.Addr().Interface())
	case t.Kind() == reflect.Bool:
		truth, known := truths[strings.ToLower(word)]
		if !known {
			return refuse("true or false")
		}
		set(truth)
	case t.Kind() == reflect.Float64:
		number, err := strconv.ParseFloat(word, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return refuse("a number")
		}
		set(number)
	case !isCollection:
		return refuse("a list of objects")
	default:
		return r.list(name, value, into)
	}
	return nil
}

// list reads a list of objects. A lone object is a list of one.
func (r *reader) list(name string, raw json.RawMessage, into reflect.Value) error {
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) != nil {
		items = []json.RawMessage{raw}
	}
	for i, item := range items {
		if isTemplate(unquote(item)) {
			continue
		}
		value := reflect.New(into.Type().Elem()).Elem()
		if err := r.object(fmt.Sprintf("%s[%d].", name, i), item, value); err != nil {
			return err
		}
		into.Set(reflect.Append(into, value))
	}
	return nil
}

// isTemplate reports whether an item is a placeholder, or an object of them.
func isTemplate(item json.RawMessage) bool {
	members, err := membersOf(item, nil, 0)
	return isPlaceholder(item) || err == nil && !slices.ContainsFunc(members, func(m member) bool { return !isPlaceholder(m.value) })
}
