// Package config fills a settings struct, its schema, from the environment and
// an env file.
//
// A schema is an envconfig struct. Each field is a string or an
// [envconfig.Decoder], such as the types of this package, and has these tags:
//
//	envconfig  the setting's full name
//	desc       what it is for, as the operator reads it
//	default    optional; $NAME stands for a setting declared earlier
//	oneof      optional; the words that it may be, with commas between; case is ignored
//	secret     "true" if the value must never be shown; implied by [Secret]
//
// Two more shape only the generated settings page: section starts a new heading,
// and derived spells out the value that a [Checker] gives an unset setting.
//
// The environment wins over the env file, which wins over the default. A blank
// value is unset. Every fault is reported, not only the first.
package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/kelseyhightower/envconfig"

	"github.com/ambassy/ambassy/shared/giturl"
)

// Common holds the settings that every service has. A schema embeds it.
type Common struct {
	StateDir        Path     `envconfig:"STATE_DIR" default:"$XDG_STATE_HOME/ambassy" desc:"Folder for everything that outlives a restart. XDG_STATE_HOME is ~/.local/state unless it is set."`
	LogDir          Path     `envconfig:"LOG_DIR" default:"$STATE_DIR/logs" desc:"Folder for the logs, with one subfolder for each service."`
	LogMaxBytes     Size     `envconfig:"LOG_MAX_BYTES" default:"5000000" desc:"Size at which a log file is rotated."`
	LogMaxFiles     Count    `envconfig:"LOG_MAX_FILES" default:"5" desc:"Files kept for each log, the live one included."`
	LogLevel        string   `envconfig:"LOG_LEVEL" default:"info" oneof:"debug,info,warn,error" desc:"Least level that is logged."`
	ShutdownTimeout Duration `envconfig:"SHUTDOWN_TIMEOUT_MS" default:"10s" desc:"Time that running work gets to settle after SIGTERM. A second signal cuts it short, and a third kills."`
	AgentName       string   `envconfig:"AGENT_NAME" desc:"Name that the service gives its callers, in place of its own."`

	// Env is where the settings came from.
	Env *Env `ignored:"true"`
}

// Shared returns c. Through it, code that knows no schema reaches the common
// settings of any.
func (c *Common) Shared() *Common { return c }

// A Schema is a pointer to a struct that embeds [Common].
type Schema interface{ Shared() *Common }

// A Checker is a schema, or a struct embedded in one, with rules that span
// settings. Check runs after decoding, when a setting that could not be decoded
// holds its default. It may fill in derived values, must bear being called
// twice, and joins several faults with [errors.Join]. Each starts with the name
// of a setting, as [Faultf] has it.
type Checker interface{ Check() error }

// Origin says where a setting's value came from.
type Origin string

// The origins, strongest first.
const (
	FromEnvironment Origin = "environment"
	FromFile        Origin = "env file"
	FromDefault     Origin = "default"
)

// A Setting describes one field of a loaded schema.
type Setting struct {
	Name        string
	Description string
	Default     string   // as the schema spells it
	Choices     []string // of the oneof tag
	Value       string   // in effect, with secrets masked
	Origin      Origin
}

// Load fills schema, a pointer to a struct, and describes its settings. Bad
// values give an [*Error]; the schema and the descriptions are filled even then.
func (e *Env) Load(schema any) ([]Setting, error) {
	fields, err := fieldsOf(schema)
	if err != nil {
		return nil, err
	}
	if s, ok := schema.(Schema); ok {
		s.Shared().Env = e
	}

	l := loader{env: e, decoded: map[string]string{}, undecoded: map[string]bool{}, faults: slices.Clone(e.faults)}
	settings := make([]Setting, len(fields))
	for i, f := range fields {
		settings[i] = l.fill(f)
	}
	l.check(reflect.ValueOf(schema).Elem())
	for i, f := range fields {
		settings[i].Value = f.show(settings[i].Value)
	}
	if len(l.faults) > 0 {
		return settings, &Error{Faults: l.faults}
	}
	return settings, nil
}

// loader is the state of one Load.
type loader struct {
	env       *Env
	decoded   map[string]string // the settings so far, for $NAME
	undecoded map[string]bool
	faults    []Fault
}

// fill decodes one field. The Value that it returns is not yet masked.
func (l *loader) fill(f field) Setting {
	s := Setting{Name: f.name, Description: f.tags.Get("desc"), Default: f.tags.Get("default"), Choices: f.choices()}
	if text, origin := l.env.lookup(f.name); origin != FromDefault {
		err := l.decode(f, text, origin)
		if err == nil {
			s.Value, s.Origin = text, origin
			return s
		}
		problem := err.Error()
		if f.quotable(text) {
			problem += fmt.Sprintf(" (got %.80q)", text)
		}
		l.faults = append(l.faults, Fault{Setting: f.name, Problem: problem, Where: l.env.where(f.name)})
		l.undecoded[f.name] = true
		f.value.SetZero()
	}

	s.Value, s.Origin = s.Default, FromDefault
	if s.Default == "" {
		return s
	}
	if t := f.value.Type(); t != reflect.TypeFor[Path]() && t != reflect.TypeFor[Paths]() { // those expand their own
		s.Value = os.Expand(s.Default, l.variable)
	}
	if err := l.decode(f, s.Value, FromDefault); err != nil && !l.undecoded[f.name] {
		l.faults = append(l.faults, Fault{Setting: f.name, Problem: "must be set, since its default " + err.Error()})
	}
	return s
}

func (l *loader) decode(f field, text string, origin Origin) (err error) {
	if choices := f.choices(); choices != nil {
		if text = choose(choices, strings.ToLower(text)); text == "" {
			return fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
		}
	}
	base := l.env.baseFor(origin)
	switch target := f.value.Addr().Interface().(type) {
	case *Path:
		text, err = resolvePath(text, l.variable, base)
		*target = Path(text)
	case *Paths:
		err = target.Decode(text)
		for i := 0; i < len(*target) && err == nil; i++ {
			(*target)[i], err = resolvePath((*target)[i], l.variable, base)
		}
	case *Repositories:
		err = target.Decode(text)
		for i := 0; i < len(*target) && err == nil; i++ {
			if !giturl.Is((*target)[i]) {
				(*target)[i], err = resolvePath((*target)[i], l.variable, base)
			}
		}
	case envconfig.Decoder:
		err = target.Decode(text)
	default: // a string: fieldsOf lets nothing else through
		f.value.SetString(text)
	}
	if err == nil && !f.secret() {
		l.decoded[f.name] = fmt.Sprint(f.value.Interface())
	}
	return err
}

// choose returns the choice that a word means, or "".
func choose(choices []string, word string) string {
	words := []string{word}
	for _, same := range [][]string{{"true", "yes", "on", "1"}, {"false", "no", "off", "0"}, {"warn", "warning"}} {
		if slices.Contains(same, word) {
			words = append(words, same...)
		}
	}
	if at := slices.IndexFunc(words, func(w string) bool { return slices.Contains(choices, w) }); at >= 0 {
		return words[at]
	}
	return ""
}

// variable gives the value of $name in a default or a path.
func (l *loader) variable(name string) string {
	if value, ok := l.decoded[name]; ok {
		return value
	}
	return l.env.variable(name)
}

// check runs every Check, the embedded ones first. Go promotes an embedded
// method only when it is unambiguous, so asking the outer struct alone would
// silently skip both when two of them have one.
func (l *loader) check(v reflect.Value) {
	for i := range v.NumField() {
		if f := v.Type().Field(i); f.Anonymous && f.IsExported() && f.Type.Kind() == reflect.Struct {
			l.check(v.Field(i))
		}
	}
	if c, ok := v.Addr().Interface().(Checker); ok {
		l.report(c.Check())
	}
}

// report adds the faults that a Check returned. It leaves out any about a
// setting that could not be decoded, as those judge a value that nobody chose.
func (l *loader) report(err error) {
	if err == nil {
		return
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			l.report(err)
		}
		return
	}
	fault, ok := errors.AsType[Fault](err)
	if !ok {
		fault.Problem = err.Error()
	}
	name, _, _ := strings.Cut(fault.Error(), " ")
	name = strings.TrimRight(name, ":,")
	fault.Where = l.env.where(name)
	if !l.undecoded[name] && !slices.Contains(l.faults, fault) {
		l.faults = append(l.faults, fault)
	}
}
