package acpagent

import (
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"strings"
)

var placeholder = regexp.MustCompile(`\{\{[a-z]+(\.\w+)?\}\}`)

// expand replaces the placeholders that lookup knows. It makes one pass, so a
// prompt that holds a placeholder is echoed as it is.
func expand(text string, lookup func(string) (string, bool), quote func(string) string) string {
	if !strings.Contains(text, "{{") {
		return text
	}
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		if value, ok := lookup(strings.Trim(match, "{}")); ok {
			return quote(value)
		}
		return match
	})
}

func verbatim(value string) string { return value }

func insideJSONString(value string) string {
	quoted := mustJSON(value)
	return string(quoted[1 : len(quoted)-1])
}

func (p *process) lookup(name string) (string, bool) {
	switch name {
	case "pid":
		return strconv.Itoa(os.Getpid()), true
	case "start":
		return strconv.Itoa(p.record.start), true
	case "dir":
		return p.script.Dir, true
	}
	variable, ok := strings.CutPrefix(name, "env.")
	return os.Getenv(variable), ok
}

func (pl *player) lookup(name string) (string, bool) {
	if value, ok := pl.vars[name]; ok {
		return value, true
	}
	s := pl.state()
	switch name {
	case "session":
		return s.id, true
	case "cwd":
		return s.cwd, true
	case "mode":
		return s.mode, true
	case "effort":
		return s.effort, true
	case "model":
		return s.model, true
	case "history":
		return strings.Join(pl.earlier, "\n"), true
	}
	return pl.process.lookup(name)
}

func (pl *player) text(text string) string { return expand(text, pl.lookup, verbatim) }

func (pl *player) json(data json.RawMessage) json.RawMessage {
	if len(data) == 0 {
		return nil
	}
	return json.RawMessage(expand(string(data), pl.lookup, insideJSONString))
}
