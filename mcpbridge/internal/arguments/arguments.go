// Package arguments reads a tool's arguments as MCP clients and their models
// really send them. What has a plain meaning is read, and what may have one is
// refused by name. dialects.go is the table of the names.
package arguments

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

const (
	// maxMembers bounds an object, each of whose names is compared with the table.
	maxMembers = 200
	// maxLayers is how often a value may be wrapped, or written as JSON text.
	maxLayers = 3
)

// Read fills the struct that into points to, as far as it can, and returns the first
// fault. Its fields are named by their json tags. One with the tag `argument:"verbatim"`
// is content: there an empty string, or else an empty object or list, is no placeholder.
//
// elsewhere are the arguments of other tools, which are refused. ignored lists the
// names that mean nothing here and that no client is known to add.
func Read(raw json.RawMessage, into any, elsewhere []string) (ignored []string, err error) {
	if isPlaceholder(unquote(raw)) {
		return nil, nil
	}
	r := &reader{elsewhere: elsewhere}
	err = r.object("", raw, reflect.ValueOf(into).Elem())
	return r.ignored, err
}

// Names lists the arguments of a struct that Read can fill.
func Names[T any]() []string { return slices.Sorted(maps.Keys(fieldsOf(reflect.TypeFor[T]()))) }

type reader struct {
	elsewhere []string
	ignored   []string
}

// A member is a value under the name that the caller gave it.
type member struct {
	name  string
	value json.RawMessage
}

// object reads the arguments, or for a prefix such as "files[0]." one item of a list.
func (r *reader) object(prefix string, raw json.RawMessage, into reflect.Value) error {
	fields := fieldsOf(into.Type())
	names := slices.Sorted(maps.Keys(fields))
	members, err := membersOf(raw, names, maxLayers)
	if err != nil {
		return fmt.Errorf("%s %w", cmp.Or(strings.TrimSuffix(prefix, "."), "the arguments"), err)
	}
	givenAs := map[string]string{}
	read := func(m member) error {
		how, name := resolve(names, m.name, false)
		label := fmt.Sprintf("%.80q", prefix+m.name)
		field := fields[name]
		verbatim := field.Tag.Get("argument") == "verbatim"
		switch earlier, repeated := givenAs[name]; {
		case how == added, isNull(m.value), isPlaceholder(m.value) && (how != synonym || !verbatim || repeated):
		case how != synonym && prefix == "" && spelling(r.elsewhere, m.name) != "":
			return fmt.Errorf("argument %s belongs to another tool; see this tool's input schema", label)
		case how == unclear:
			return fmt.Errorf("there is no argument %s; use %q if you mean that, or else leave it out", label, name)
		case how == unknown:
			r.ignored = append(r.ignored, label)
		default:
			target, value := into.FieldByIndex(field.Index), reflect.New(field.Type).Elem()
			if err := r.value(prefix+m.name, m.value, value, verbatim); err != nil || value.IsZero() && value.Kind() != reflect.Bool {
				return err
			}
			if repeated && !reflect.DeepEqual(target.Interface(), value.Interface()) {
				return fmt.Errorf("arguments %s and %s differ; give %q once", earlier, label, name)
			}
			if target.Set(value); !isPlaceholder(m.value) {
				givenAs[name] = label
			}
		}
		return nil
	}
	for _, m := range members {
		err = cmp.Or(err, read(m))
	}
	return err
}

// knownFields has the result of fieldsOf for each type.
var knownFields sync.Map

// fieldsOf returns a struct's fields by their names. The map is read-only.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	if known, ok := knownFields.Load(t); ok {
		return known.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field
		}
	}
	knownFields.Store(t, fields)
	return fields
}

// membersOf lists an object's members, repeated ones too, with those of a wrapper in its place.
func membersOf(raw json.RawMessage, names []string, layers int) (members []member, err error) {
	decoder := json.NewDecoder(bytes.NewReader(unquote(raw)))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil, errors.New("must be a JSON object; see the tool's input schema")
	}
	for count := 1; decoder.More(); count++ {
		key, err := decoder.Token()
		var m member
		if err = cmp.Or(err, decoder.Decode(&m.value)); err != nil {
			return nil, fmt.Errorf("must be JSON: %w", err)
		}
		m.name, _ = key.(string)
		inner := []member{m}
		if how, _ := resolve(names, m.name, true); how == wrapper && kind(unquote(m.value)) == '{' {
			if layers == 0 {
				return nil, errors.New("must not be wrapped so often")
			}
			if inner, err = membersOf(m.value, names, layers-1); err != nil {
				return nil, err
			}
		}
		if members = append(members, inner...); max(count, len(members)) > maxMembers {
			return nil, fmt.Errorf("must not have over %d members", maxMembers)
		}
	}
	return members, nil
}
