// Package agentnames reads ACP_AGENTS, so that acpbridge and mcpbridge agree on
// which agents there are, and on which is the default.
package agentnames

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// known are the values of ACP_AGENT. The first is its default.
var known = List{"claude", "codex", "gemini", "opencode", "custom"}

// List is agents' names, each once.
type List []string

// Decode implements envconfig.Decoder. Commas or spaces part the names, and case is ignored.
func (l *List) Decode(text string) error {
	*l = nil
	for name := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("must be one or more of %s, with commas between", strings.Join(known, ", "))
		}
		if !slices.Contains(*l, name) {
			*l = append(*l, name)
		}
	}
	return nil
}

func (l List) String() string { return strings.Join(l, ",") }

// Served returns the agents with the default one first. That is chosen, which is
// ACP_AGENT and need not be listed. If chosen is empty it is claude, unless the
// list has only others: then it is the first of them.
func (l List) Served(chosen string) List {
	switch {
	case chosen != "":
	case len(l) == 0 || slices.Contains(l, known[0]):
		chosen = known[0]
	default:
		chosen = l[0]
	}
	return append(List{chosen}, slices.DeleteFunc(slices.Clone(l), func(name string) bool { return name == chosen })...)
}
