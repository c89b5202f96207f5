package telemetry

import (
	"cmp"
	"encoding/json"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"

	"github.com/ambassy/ambassy/shared/safetext"
)

// This file has all that puts a caller's or an agent's words in a span. It keeps nothing without TracesConfig.Content.

const (
	maxMessages     = 16
	maxMessageBytes = 8 << 10
	maxToolBytes    = 2 << 10
)

// An excerpt is the start of a text. It is masked once it is whole, since a secret may come in two pieces.
type excerpt struct{ text []byte }

func (e *excerpt) add(piece string, limit int) {
	// It keeps enough beyond the limit that a secret which is halved here is never shown.
	e.text = append(e.text, piece[:min(len(piece), 8*limit-len(e.text))]...)
}

func (e *excerpt) show(secrets Secrets, limit int) string {
	return safetext.Shorten(strings.ToValidUTF8(secrets.Mask(string(e.text)), "\uFFFD"), limit)
}

// messages are those of a task.
type messages struct {
	taken      []excerpt
	answer     excerpt
	stopReason string
}

// toolContent is that of one call. Of the ways in which its output may come, the first that it used is the best.
type toolContent struct {
	terminal                      string
	input, printed, shown, result excerpt
}

func (t *taskSpans) keepContent(event Event) {
	switch e := event.(type) {
	case MessageTaken:
		if m := &t.messages; len(m.taken) < maxMessages {
			m.taken = append(m.taken, excerptOf(e.Text, maxMessageBytes))
		}
	case Said:
		if answer := &t.messages.answer; !e.Thought {
			if e.Begins && len(answer.text) > 0 {
				answer.add("\n\n", maxMessageBytes)
			}
			answer.add(e.Text, maxMessageBytes)
		}
	case TerminalPrinted:
		for _, tool := range t.tools {
			if tool.content.terminal == e.ID {
				tool.content.printed.add(e.Text, maxToolBytes)
			}
		}
	}
}

func excerptOf(text string, limit int) (e excerpt) {
	e.add(text, limit)
	return e
}

func (c *toolContent) add(e ToolChanged) {
	c.terminal = cmp.Or(e.Terminal, c.terminal)
	c.printed.add(e.Printed, maxToolBytes)
	for whole, text := range map[*excerpt]string{&c.input: string(e.Input), &c.shown: e.Shown, &c.result: string(e.Result)} {
		if text != "" {
			*whole = excerptOf(text, maxToolBytes)
		}
	}
}

func (c *toolContent) attributes(secrets Secrets) (all []attribute.KeyValue) {
	if len(c.input.text) > 0 {
		all = append(all, attribute.String("gen_ai.tool.call.arguments", c.input.show(secrets, maxToolBytes)))
	}
	for _, output := range []excerpt{c.printed, c.shown, c.result} {
		if len(output.text) > 0 {
			return append(all, attribute.String("gen_ai.tool.call.result", output.show(secrets, maxToolBytes)))
		}
	}
	return all
}

// message and part follow the conventions' schemas.
type (
	message struct {
		Role         string `json:"role"`
		Parts        []part `json:"parts"`
		FinishReason string `json:"finish_reason,omitempty"`
	}
	part struct {
		Type    string `json:"type"`
		Content string `json:"content"`
	}
)

func (m *messages) attributes(secrets Secrets) (all []attribute.KeyValue) {
	add := func(key, role, finishReason string, texts ...excerpt) {
		var list []message
		for _, text := range texts {
			list = append(list, message{role, []part{{"text", text.show(secrets, maxMessageBytes)}}, finishReason})
		}
		encoded, _ := json.Marshal(list) // it has only strings
		all = append(all, attribute.String(key, string(encoded)))
	}
	if len(m.taken) > 0 {
		add("gen_ai.input.messages", "user", "", m.taken...)
	}
	if len(m.answer.text) > 0 {
		add("gen_ai.output.messages", "assistant", cmp.Or(m.stopReason, "error"), m.answer)
	}
	return all
}

// explainFailure adds the cause in words, which may quote anything.
func (t *taskSpans) explainFailure(text string) {
	if t.traces.Content && text != "" {
		cause := excerptOf(text, maxToolBytes)
		t.span.SetStatus(codes.Error, cause.show(t.traces.Secrets, maxToolBytes))
	}
}
