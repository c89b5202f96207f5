package translate

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/safetext"
)

// Tokens returns the secrets of a login that the agent holds, longest first. They are masked in all that a
// caller gets. Nothing is masked by its shape, which would spoil the code in an answer or a patch.
type Tokens func() []string

func (t Tokens) list() []string {
	if t == nil {
		return nil
	}
	return t()
}

func maskText(text string, tokens []string) string {
	for _, token := range tokens {
		text = strings.ReplaceAll(text, token, safetext.Masked)
	}
	return text
}

// maskValue masks every string in a value that JSON can hold. A value with no token comes back as it is.
func maskValue[T any](value T, tokens []string) T {
	if len(tokens) == 0 {
		return value
	}
	encoded, _ := json.Marshal(value)
	text := string(encoded)
	for _, token := range tokens {
		quoted, _ := json.Marshal(token)
		text = strings.ReplaceAll(text, string(quoted[1:len(quoted)-1]), safetext.Masked)
	}
	if text == string(encoded) {
		return value
	}
	var masked T
	_ = json.Unmarshal([]byte(text), &masked) // what cannot be read again is dropped
	return masked
}

// Mask masks the events in place.
func (t *Task) Mask(events []a2a.Event) {
	tokens := t.Tokens.list()
	if len(tokens) == 0 {
		return
	}
	for _, event := range events {
		var content []*a2a.Part
		switch event := event.(type) {
		case *a2a.TaskArtifactUpdateEvent:
			content = event.Artifact.Parts
		case *a2a.TaskStatusUpdateEvent:
			content = orZero(event.Status.Message).Parts
		}
		for _, part := range content {
			maskPart(part, tokens)
		}
	}
}

func maskPart(part *a2a.Part, tokens []string) {
	part.Filename, part.MediaType = maskText(part.Filename, tokens), maskText(part.MediaType, tokens)
	switch content := part.Content.(type) {
	case a2a.Text:
		part.Content = a2a.Text(maskText(string(content), tokens))
	case a2a.URL:
		part.Content = a2a.URL(maskText(string(content), tokens))
	case a2a.Data:
		part.Content = a2a.Data{Value: maskValue(content.Value, tokens)}
	case a2a.Raw:
		if slices.ContainsFunc(tokens, func(token string) bool { return bytes.Contains(content, []byte(token)) }) {
			part.Content = a2a.Raw(maskText(string(content), tokens))
		}
	}
}

// harmlessBytes is how much of a token's start may be sent. Holding back every
// "s" for an "sk-" would put the ends of words behind the next tool call.
const harmlessBytes = 3

// chunkMask masks text that comes in chunks, of which a token may span several.
type chunkMask struct {
	tail string // the end of the text so far, with which a token starts
	sent int    // how much of tail has been sent
}

// next returns what may be sent now.
func (m *chunkMask) next(chunk string, tokens []string) string {
	if len(tokens) == 0 && m.tail == "" {
		return chunk
	}
	text, from := maskText(m.tail+chunk, tokens), 0
	for from < min(m.sent, len(text)) && text[from] == m.tail[from] {
		from++
	}
	start := len(text)
	for _, token := range tokens {
		for at := max(0, len(text)-len(token)); at < start; at++ {
			if text[at] == token[0] && strings.HasPrefix(token, text[at:]) {
				start = at
			}
		}
	}
	to := len(text)
	if to-start > harmlessBytes {
		to = max(from, start)
	}
	m.tail, m.sent = text[start:], to-start
	return text[from:to]
}

// rest returns what was held back when no more will come. A long start of a token is masked too.
func (m *chunkMask) rest() string {
	rest := m.tail[m.sent:]
	if *m = (chunkMask{}); len(rest) > 16 {
		return safetext.Masked
	}
	return rest
}
