package config

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"text/template"

	"github.com/kelseyhightower/envconfig"
)

// masked stands in for a secret, whatever its length.
const masked = "********"

// field is one setting of a schema.
type field struct {
	name  string
	value reflect.Value
	tags  reflect.StructTag
}

// fieldsOf has envconfig walk the schema. envconfig.Process cannot do the
// filling. It reads only the process's own environment, so the env file's tokens
// would have to be put where every child inherits them. It also lets a blank
// value beat the default, stops at the first fault, and does not say where a
// value came from, which a relative path depends on.
// Its usage template is the one way to get at the fields that it finds.
func fieldsOf(schema any) ([]field, error) {
	var fields []field
	visit := func(name string, value reflect.Value, tags reflect.StructTag) string {
		fields = append(fields, field{name, value, tags})
		return ""
	}
	walk := template.Must(template.New("").Funcs(template.FuncMap{"visit": visit}).
		Parse(`{{range .}}{{visit .Key .Field .Tags}}{{end}}`))
	if err := envconfig.Usaget("", schema, io.Discard, walk); err != nil {
		return nil, fmt.Errorf("schema %T: %w", schema, err)
	}
	for _, f := range fields {
		if _, ok := f.value.Addr().Interface().(envconfig.Decoder); !ok && f.value.Kind() != reflect.String {
			return nil, fmt.Errorf("schema %T: %s is of type %s; make it a string or an envconfig.Decoder", schema, f.name, f.value.Type())
		}
	}
	return fields, nil
}

func (f field) choices() []string {
	if words := f.tags.Get("oneof"); words != "" {
		return strings.Split(words, ",")
	}
	return nil
}

func (f field) secret() bool {
	return f.value.Type() == reflect.TypeFor[Secret]() || f.tags.Get("secret") == "true"
}

// quotable reports whether a bad value may appear in its fault. One that looks
// like JSON, or a URL with a password or a query, may hold a secret even when
// the setting is none.
func (f field) quotable(text string) bool {
	return !f.secret() && !strings.ContainsAny(text, "{@?")
}

// show gives the field's value for display. text is what it was decoded from.
func (f field) show(text string) string {
	if text == "" && f.value.IsZero() {
		return ""
	}
	if f.secret() {
		return masked
	}
	if s, ok := f.value.Addr().Interface().(fmt.Stringer); ok {
		return s.String()
	}
	if kind := f.value.Kind(); text != "" && (kind == reflect.Slice || kind == reflect.Map || kind == reflect.Struct) {
		return text
	}
	return fmt.Sprint(f.value.Interface())
}
