// Package answer finds an agent's answer in what it said. A2A has artifacts for
// that, but many agents answer in messages, in statuses or in the task's history:
// in chunks, more than once, and with their thoughts in between.
//
// habits.go is the table of what agents' metadata means, transcript.go collects
// their messages, chunks.go joins those, and answer.go picks what to show.
package answer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A mark is what a piece of metadata says of the content that it is on.
type mark int

const (
	thought  mark = iota // the model's reasoning
	draft                // a chunk, which comes again as part of the whole
	progress             // a tool's call or result
	news                 // of the work; it counts only on a whole message
)

// habits lists the marks. A key may have a keyPrefix.
// With no values, the key's value must be true.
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
	{news, "kind", []string{"thought", "tool", "plan", "question", "permission", "waiting", "notice"}}, // acpbridge
}

// keyPrefix is what may stand before a key, as in "adk_thought". Any other makes
// it something else, such as the setting "enable_thinking".
var keyPrefix = regexp.MustCompile(`(?i)^(_|(adk|kagent|agentscope|block|content|part|message|event|is)_)+`)

func isProgress(message *a2a.Message) bool {
	return progress.on(message.Metadata) || news.on(message.Metadata)
}

func (m mark) on(metadata map[string]any) bool {
	for key, value := range metadata {
		key = keyPrefix.ReplaceAllString(key, "")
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
	return len(text) <= maxProgressBytes &&
		(trailsOff(text) || strings.HasSuffix(strings.TrimRight(first, ".:"), "ing") && !statement.MatchString(text))
}

// statement matches a text whose first word only looks like an activity: "Nothing found", "Sailing is unsafe".
var statement = regexp.MustCompile(`(?i)^(\w*thing|warning|during|according|missing)\b|^(\S+ ){1,2}(is|are|was|were|has|will|failed)\b`)

// maxProgressBytes is the longest text that can pass for a line of progress.
const maxProgressBytes = 200

func trailsOff(text string) bool {
	return strings.HasSuffix(text, "...") || strings.HasSuffix(text, "…")
}
