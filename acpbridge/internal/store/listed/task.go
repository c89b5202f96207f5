// Package listed is what the list of conversations and its search take from a task, for any back end.
package listed

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/patches"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	// Answer is the one artifact whose parts are read.
	Answer        = "acp-answer"
	maxTitleBytes = 200
)

// A Task is what the list keeps of one.
type Task struct {
	// Question is a digest of the first prompt.
	Title, Question, Changes string
	// Words are the [Words] of what was asked and answered.
	Words string
}

// A Reader gathers a task's pieces. The zero value is ready.
type Reader struct {
	prompts []string
	answer  strings.Builder
	remarks []string // the questions, and the words of the ending
	changes string
	// secretAsked says that the last message was a question which asked for a secret.
	secretAsked bool
}

// pieceText is what the list needs of a message or an artifact. It leaves the files undecoded.
type pieceText struct {
	Role              a2a.MessageRole
	ArtifactID        string
	Name, Description string
	Parts             []struct {
		Text, Filename string
		Data           json.RawMessage
	}
}

func (p pieceText) texts() (texts []string) {
	for _, part := range p.Parts {
		texts = append(texts, part.Text)
	}
	return texts
}

func (p pieceText) asksSecret() bool {
	type field struct{ Secret bool }
	for _, part := range p.Parts {
		var form struct{ Fields []field }
		if json.Unmarshal(part.Data, &form) == nil && slices.Contains(form.Fields, field{Secret: true}) {
			return true
		}
	}
	return false
}

// Read takes one of the task's pieces. One that is damaged costs the list only its words.
func (t *Reader) Read(body []byte) {
	var piece pieceText
	_ = json.Unmarshal(body, &piece)
	switch {
	case piece.Role == a2a.MessageRoleUser && t.secretAsked && t.prompts != nil: // a status may come before the first prompt
		t.secretAsked = false
	case piece.Role == a2a.MessageRoleUser:
		t.secretAsked = false
		texts := piece.texts()
		for _, part := range piece.Parts {
			texts = append(texts, part.Filename, string(part.Data))
		}
		if prompt := strings.TrimSpace(strings.Join(texts, "\n")); prompt != "" {
			t.prompts = append(t.prompts, prompt)
		}
	case piece.Role == a2a.MessageRoleAgent:
		t.remarks, t.secretAsked = append(t.remarks, piece.texts()...), piece.asksSecret()
	case piece.ArtifactID == Answer:
		t.answer.WriteString(strings.Join(piece.texts(), ""))
	case piece.Name == "files", piece.Name == patches.Changes, piece.Name == patches.Turn: // the last is the task's own, where there is one
		if t.changes = piece.Description; t.changes == "no changes" {
			t.changes = ""
		}
	}
}

// Task returns what is stored of all that was read.
func (t *Reader) Task(mask func(string) string) Task {
	task := Task{Changes: t.changes}
	var prompts []string
	for _, prompt := range t.prompts {
		prompts = append(prompts, mask(prompt))
	}
	if len(prompts) > 0 {
		sum := sha256.Sum256([]byte(prompts[0]))
		task.Title, task.Question = titleOf(prompts[0]), hex.EncodeToString(sum[:8])
	}
	task.Words = Words(prompts...) + " " + Words(mask(t.answer.String()), mask(strings.Join(t.remarks, "\n")))
	return task
}

// Status returns the words of a task's status message, which may be nil. A question comes without its fields.
func Status(state domain.Progress, message *a2a.Message) string {
	var form struct {
		Question string `json:"question"`
	}
	if state == domain.NeedsAnswer && message != nil && parts.DecodeData(message.Parts, &form) == nil && form.Question != "" {
		return form.Question
	}
	return parts.MessageText(message)
}

// titleOf returns a prompt's first words, on one line.
func titleOf(prompt string) string {
	title := ""
	for word := range strings.FieldsSeq(strings.TrimPrefix(prompt, "\ufeff")) {
		switch {
		case len(title)+len(word) <= maxTitleBytes:
			title += word + " "
		case len(title) > maxTitleBytes/2:
			return strings.TrimSpace(title) + "…"
		default: // a long word, or a script with no spaces
			return safetext.Shorten(title+word, maxTitleBytes)
		}
	}
	return strings.TrimSpace(title)
}
