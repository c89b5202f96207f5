package translate

import (
	"cmp"
	"encoding/base64"
	"path"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// message appends a chunk to the answer. A blank line separates messages.
func (t *Task) message(chunk *acp.SessionUpdateAgentMessageChunk) []a2a.Event {
	events := t.holdAs(false)
	if chunk.Content.Text == nil {
		if part := attachment(chunk.Content); part == nil {
			t.remarks.Unreadable = true
		} else if t.spend(parts.Size(part)) {
			t.Emit(telemetry.Said{Attachment: NameOf(part)})
			events = append(append(events, t.Flush()...), t.artifact(part))
		}
		return events
	}
	text := t.fit(chunk.Content.Text.Text)
	if text == "" {
		return events
	}

	// Without ids, a thought or a tool call in between is what parts two messages.
	id := orZero(chunk.MessageId)
	begins := id != t.messageID || (id == "" && t.interrupted)
	t.Emit(telemetry.Said{Begins: begins, Text: text})
	if begins {
		t.opening.Reset()
		if t.hasText {
			t.write("\n\n"[min(t.newlines, 2):])
		}
	}
	t.messageID, t.interrupted = id, false
	t.write(text)
	t.opening.WriteString(safetext.Head(maskText(text, t.Tokens.list()), max(0, maxLineBytes-t.opening.Len())))

	if !t.hasText {
		t.hasText = true
		events = append(events, t.Flush()...) // the first words go out at once
	}
	return events
}

func (t *Task) write(text string) {
	t.held.WriteString(t.answerMask.next(text, t.Tokens.list()))
	body := strings.TrimRight(text, "\n")
	if body != "" {
		t.newlines = 0
	}
	t.newlines += len(text) - len(body)
}

// plainBase64 undoes the alphabet for URLs, and padding.
var plainBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "")

// attachment translates content other than text. It returns nil for what cannot be decoded.
func attachment(block acp.ContentBlock) *a2a.Part {
	file := func(name, mediaType, encoded string) *a2a.Part {
		if header, rest, found := strings.Cut(encoded, ";base64,"); found && strings.HasPrefix(header, "data:") {
			encoded = rest
		}
		content, err := base64.RawStdEncoding.DecodeString(plainBase64.Replace(encoded))
		if err != nil {
			return nil
		}
		return parts.File(name, mediaType, content)
	}
	switch {
	case block.Image != nil && block.Image.Data == "" && block.Image.Uri != nil:
		return a2a.NewFileURLPart(a2a.URL(*block.Image.Uri), block.Image.MimeType)
	case block.Image != nil:
		return file("", block.Image.MimeType, block.Image.Data)
	case block.Audio != nil:
		return file("", block.Audio.MimeType, block.Audio.Data)
	case block.ResourceLink != nil:
		link := a2a.NewFileURLPart(a2a.URL(block.ResourceLink.Uri), orZero(block.ResourceLink.MimeType))
		link.Filename = block.ResourceLink.Name
		return link
	case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
		r := block.Resource.Resource.TextResourceContents
		return parts.File(path.Base(r.Uri), cmp.Or(orZero(r.MimeType), parts.MediaText), []byte(r.Text))
	case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
		r := block.Resource.Resource.BlobResourceContents
		return file(path.Base(r.Uri), cmp.Or(orZero(r.MimeType), "application/octet-stream"), r.Blob)
	}
	return nil
}

func (t *Task) thought(content acp.ContentBlock) []a2a.Event {
	if content.Text == nil {
		return nil
	}
	events := t.holdAs(true)
	t.interrupted = true
	text := t.fit(content.Text.Text)
	t.Emit(telemetry.Said{Thought: true, Text: text})
	t.held.WriteString(t.thoughtMask.next(text, t.Tokens.list()))
	return events
}

// holdAs sends held thoughts before a message, or a held message before thoughts. The
// agent decides how often that happens, so each time counts toward the limit.
func (t *Task) holdAs(thought bool) (events []a2a.Event) {
	if t.Holding() && t.heldIsThought != thought {
		t.spend(eventCost)
		events = t.Flush()
	}
	t.heldIsThought = thought
	return events
}

// Holding reports whether Flush has something to send.
func (t *Task) Holding() bool { return t.held.Len() > 0 }

// Flush sends the text that was held back so that many chunks make one event.
func (t *Task) Flush() (events []a2a.Event) {
	defer t.held.Reset()
	if t.Holding() && !t.heldIsThought {
		return []a2a.Event{t.artifact(parts.Text(t.held.String()))}
	}
	for rest := t.held.String(); rest != ""; {
		piece := safetext.Head(rest, maxProgressBytes)
		events = append(events, Status(t.info, a2a.TaskStateWorking, KindThought, parts.Text(piece)))
		rest = rest[len(piece):]
	}
	return events
}

// Close ends the answer with a summary of the work.
func (t *Task) Close(summary *a2a.Part) []a2a.Event {
	events := t.Flush()
	if rest := t.thoughtMask.rest(); rest != "" {
		events = append(events, Status(t.info, a2a.TaskStateWorking, KindThought, parts.Text(rest)))
	}
	if rest := t.answerMask.rest(); rest != "" {
		events = append(events, t.artifact(parts.Text(rest)))
	}
	last := t.artifact(summary)
	last.LastChunk = true
	return append(events, last)
}

// LastMessage returns the start of the agent's latest message.
func (t *Task) LastMessage() string { return strings.TrimSpace(t.opening.String()) }

func (t *Task) artifact(part *a2a.Part) *a2a.TaskArtifactUpdateEvent {
	event := &a2a.TaskArtifactUpdateEvent{
		TaskID: t.info.TaskID, ContextID: t.info.ContextID, Append: t.opened,
		Artifact: &a2a.Artifact{ID: Answer, Name: Answer, Parts: []*a2a.Part{part}},
	}
	t.opened = true
	return event
}
