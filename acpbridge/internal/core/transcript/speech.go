package transcript

import (
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
)

// speech is the chunks of an answer or of a thought, joined.
type speech struct {
	text   strings.Builder
	spoken bool // it has more than white space
	paused bool // something has come between, so the next chunk begins another entry
	ended  bool
}

// render holds back what may be the start of a secret while more can follow.
func (s *speech) render(e editor) string {
	text := s.text.String()
	if !s.ended {
		text = text[:len(text)-e.masker.Unfinished(text)]
	}
	return e.prose(text, 2*maxTextBytes)
}

// continuesSecret reports whether a secret may span the speech so far and its next chunk.
func (s *speech) continuesSecret(masker *safetext.Masker, chunk string) bool {
	text := s.text.String()
	start := text[len(text)-masker.Unfinished(text):]
	if start == "" || len(text) > maxTextBytes+margin {
		return false
	}
	joined := start + safetext.Head(chunk, margin)
	return masker.Unfinished(joined) == len(joined) || !strings.HasPrefix(masker.MaskCode(joined), start)
}

func (d *draft) say(e telemetry.Said) {
	if d.full() {
		return
	}
	kind, current := domain.EntryAnswer, &d.answer
	if e.Thought {
		kind, current = domain.EntryThought, &d.thought
	}
	if e.Attachment != "" {
		it, edit := d.begin(kind)
		it.Attachments = []string{edit.line(e.Attachment)}
		d.touch(it)
		return
	}
	if e.Begins {
		d.pause(*current)
	}
	for rest := e.Text; rest != ""; {
		piece := firstPiece(rest)
		*current, rest = d.extend(*current, kind, piece), rest[len(piece):]
	}
}

// firstPiece parts a long chunk, at the end of a line if it has one.
func firstPiece(text string) string {
	piece := safetext.Head(text, maxTextBytes/2)
	if end := strings.LastIndexByte(piece, '\n'); end >= 0 && len(piece) < len(text) {
		return piece[:end+1]
	}
	return piece
}

// extend adds a piece to an item, or to a new one if that is nil, paused or full. It returns the one that has it.
func (d *draft) extend(it *item, kind domain.EntryKind, piece string) *item {
	if it == nil || (it.speech.paused || it.speech.text.Len()+len(piece) > maxTextBytes) && !it.speech.continuesSecret(d.recorder.secrets.Known(), piece) {
		continues := it != nil && !it.speech.paused
		d.end(it)
		it, _ = d.begin(kind)
		it.speech, it.Continues = &speech{}, continues
	}
	it.speech.text.WriteString(piece)
	if it.speech.spoken = it.speech.spoken || strings.TrimSpace(piece) != ""; it.speech.spoken {
		d.touch(it)
	}
	return it
}

func (d *draft) pause(it *item) {
	if it != nil {
		it.speech.paused = true
	}
}

// end lets out what an item has held back.
func (d *draft) end(it *item) {
	if it == nil {
		return
	}
	if it.speech.ended = true; it.speech.spoken && d.recorder.secrets.Known().Unfinished(it.speech.text.String()) > 0 {
		d.touch(it)
	}
}

func (d *draft) endSpeech() {
	d.end(d.answer)
	d.end(d.thought)
	d.answer, d.thought = nil, nil
}
