// Package answer finds an agent's answer in what it said. A2A has artifacts for
// that, but many agents answer in messages, in statuses or in the task's history:
// in chunks, more than once, and with their thoughts in between.
//
// habits.go is the table of what agents' metadata means, transcript.go collects
// their messages, chunks.go joins those, and answer.go picks what to show.
package answer

import (
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A mark is what a piece of metadata says of the content that it is on.
type mark int

const (
	thought  mark = iota // the model's reasoning
	draft                // a chunk, which comes again as part of the whole
	progress             // news of the work, in a status
)

// habits lists the marks. A key may have a prefix that ends in "_", as in
// "adk_thought". With no values, the key's value must be true.
var habits = []struct {
	mark   mark
	key    string
	values []string
}{
	{thought, "thought", nil}, // ADK, kagent
	{thought, "thinking", nil},
	{thought, "reasoning", nil},
	{thought, "type", []string{"thinking", "thought", "reasoning"}},    // Pydantic AI, AgentScope
	{draft, "partial", nil},                                            // ADK, kagent
	{progress, "type", []string{"function_call", "function_response"}}, // ADK, kagent
	{progress, "type", []string{"tool_use", "tool_result"}},            // AgentScope
	{progress, "kind", []string{"thought", "tool", "plan", "question", "permission", "waiting", "notice"}}, // acpbridge
}

func (m mark) on(metadata map[string]any) bool {
	for key, value := range metadata {
		key = key[strings.LastIndex(key, "_")+1:]
		word, _ := value.(string)
		for _, habit := range habits {
			if habit.mark == m && strings.EqualFold(key, habit.key) &&
				(habit.values == nil && (value == true || word == "true") || slices.Contains(habit.values, strings.ToLower(word))) {
				return true
			}
		}
	}
	return false
}

// without returns the parts that lack the mark.
func (m mark) without(list []*a2a.Part) []*a2a.Part {
	return slices.DeleteFunc(slices.Clone(list), func(part *a2a.Part) bool { return part == nil || m.on(part.Metadata) })
}

// isPlainProgress reports whether a status with no mark cannot well be an answer: "Thinking", "One moment...".
func isPlainProgress(text string) bool {
	return readsAsProgress(text) && (!isPhrase(text) || trailsOff(strings.TrimSpace(text)))
}

// readsAsProgress reports whether a status with no mark is worded as news of the
// work: "Searching the web".
func readsAsProgress(text string) bool {
	text = strings.TrimSpace(text)
	first, _, _ := strings.Cut(text, " ")
	return len(text) <= maxProgressBytes && (trailsOff(text) || strings.HasSuffix(strings.TrimRight(first, ".:"), "ing"))
}

// maxProgressBytes is the longest text that can pass for a line of progress.
const maxProgressBytes = 200

func trailsOff(text string) bool {
	return strings.HasSuffix(text, "...") || strings.HasSuffix(text, "…")
}
