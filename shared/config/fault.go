package config

import (
	"fmt"
	"strings"
)

// A Fault is one thing wrong with the settings. It never holds a secret.
type Fault struct {
	Setting string // empty when the fault is not about one setting
	Problem string // reads on from the setting's name: "must be …"
	Where   string // "file:line", when the env file is the source
}

// Faultf makes a [Fault] for a [Checker] to return. The text reads on from the
// setting's name.
func Faultf(setting, format string, args ...any) error {
	return Fault{Setting: setting, Problem: fmt.Sprintf(format, args...)}
}

func (f Fault) Error() string {
	text := strings.TrimSpace(f.Setting + " " + f.Problem)
	if f.Where != "" {
		text += " [" + f.Where + "]"
	}
	return text
}

// Error lists every fault that one [Env.Load] found.
type Error struct{ Faults []Fault }

func (e *Error) Error() string {
	if len(e.Faults) == 1 {
		return e.Faults[0].Error()
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%d settings need mending:", len(e.Faults))
	for _, f := range e.Faults {
		b.WriteString("\n  " + f.Error())
	}
	return b.String()
}
