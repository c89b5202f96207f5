package sqlite

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/patches"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	maxTitleBytes  = 200
	answerArtifact = "acp-answer"
)

// unlistedTask is a task on its way into the list and the search.
type unlistedTask struct {
	seq     int64
	id      string
	key     domain.Key
	state   string
	updated int64

	prompts         []string
	answer          strings.Builder
	remarks         []string // the questions, and the words of the ending
	changes         string
	title, question string
	words           string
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

// read takes one of the task's pieces. One that is damaged costs the list only its words.
func (t *unlistedTask) read(body []byte) {
	var piece pieceText
	_ = json.Unmarshal(body, &piece)
	switch {
	case piece.Role == a2a.MessageRoleUser:
		texts := piece.texts()
		for _, part := range piece.Parts {
			texts = append(texts, part.Filename, string(part.Data))
		}
		if prompt := strings.TrimSpace(strings.Join(texts, "\n")); prompt != "" {
			t.prompts = append(t.prompts, prompt)
		}
	case piece.Role == a2a.MessageRoleAgent:
		t.remarks = append(t.remarks, piece.texts()...)
	case piece.ArtifactID == answerArtifact:
		t.answer.WriteString(strings.Join(piece.texts(), ""))
	case piece.Name == "files", piece.Name == patches.Changes, piece.Name == patches.Turn: // the last is the task's own, where there is one
		if t.changes = piece.Description; t.changes == "no changes" {
			t.changes = ""
		}
	}
}

// digest turns what was read into what is stored.
func (t *unlistedTask) digest(mask func(string) string) {
	for i, prompt := range t.prompts {
		t.prompts[i] = mask(prompt)
	}
	if len(t.prompts) > 0 {
		sum := sha256.Sum256([]byte(t.prompts[0]))
		t.title, t.question = titleOf(t.prompts[0]), hex.EncodeToString(sum[:8])
	}
	t.words = indexed(strings.Join(t.prompts, "\n")) + " " + indexed(mask(t.answer.String()+"\n"+strings.Join(t.remarks, "\n")))
	t.prompts, t.remarks = nil, nil
	t.answer.Reset()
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
