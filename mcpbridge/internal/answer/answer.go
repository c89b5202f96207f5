package answer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// The names of the artifacts that the bridge makes or renames.
const (
	// MessageName holds the messages that came as events.
	MessageName = "message"
	// ThoughtsName is an artifact that is all reasoning.
	ThoughtsName = "thoughts"
)

const (
	noteGap          = "The agent does not store all of its messages, and the bridge was not listening all the time, so some may be missing."
	notePassed       = "Taken for progress, and not for the answer: %q."
	noteOnlyThoughts = "The agent sent only its thoughts, and no answer. These are the last of them."
)

// An Answer has each thing that the agent said in one place.
type Answer struct {
	Status    *a2a.Message
	Artifacts []*a2a.Artifact
	Note      string
	// InStatus says that Status is an answer which came before the ending, and not the ending's own words.
	InStatus bool
}

// IsThought reports whether a whole artifact is marked as the model's reasoning.
func IsThought(artifact *a2a.Artifact) bool { return thought.on(artifact.Metadata) }

// IsDraft reports whether an artifact is marked as a preview of another.
func IsDraft(artifact *a2a.Artifact) bool { return draft.on(artifact.Metadata) }

// Answer joins the transcript to a task's status and artifacts.
func (t *Transcript) Answer(status a2a.TaskStatus, artifacts []*a2a.Artifact) Answer {
	var messages, statuses []piece
	for _, p := range t.pieces {
		// A history does not say how a message was sent, so the stream's habit decides.
		if p.alone || t.anyAlone && !t.inStatus[p.id] {
			messages = append(messages, p)
		} else {
			statuses = append(statuses, p)
		}
	}
	a := Answer{Artifacts: withoutDrafts(artifacts), Status: t.WithoutThoughtsIn(status.Message)}
	if text, other := lines(utterances(messages)); len(messages) > 0 {
		if list := partsOf(notIn(a.Artifacts, text), other); len(list) > 0 {
			a.Artifacts = append(a.Artifacts, &a2a.Artifact{ID: a2a.ArtifactID(cmp.Or(messages[0].id, MessageName)), Name: MessageName, Parts: list})
		}
	}
	used := messages
	if _, isSpoken := t.statusPiece(status); len(statuses) > 0 && (isSpoken || a.Status == nil) {
		used = slices.Concat(used, a.takeStatuses(utterances(statuses), status.State, t.recordSeen))
	}

	completed := status.State == a2a.TaskStateCompleted
	if completed && a.Status != nil {
		text := parts.MessageText(a.Status)
		a.Status = withText(a.Status, notIn(a.Artifacts, text), nonText(a.Status.Parts))
	}
	switch {
	case t.gap && Halted(status.State) && slices.ContainsFunc(used, func(p piece) bool { return !p.stored && !p.final }):
		a.Note = strings.TrimSpace(a.Note + " " + noteGap)
	case t.lastThought != nil && (completed || status.State == a2a.TaskStateUnspecified) && a.Status == nil && len(a.Artifacts) == 0:
		a.Note = noteOnlyThoughts
		a.Artifacts = []*a2a.Artifact{{ID: ThoughtsName, Name: ThoughtsName, Parts: t.lastThought, Metadata: map[string]any{"thought": true}}}
	}
	return a
}

// takeStatuses makes the status say what of the statuses is no mere progress, and returns those pieces.
func (a *Answer) takeStatuses(said []utterance, state a2a.TaskState, recordSeen bool) (used []piece) {
	last, hasOwn := said[len(said)-1], a.Status != nil
	hasText := slices.ContainsFunc(a.Artifacts, func(artifact *a2a.Artifact) bool { return textOf(artifact) != "" })
	kept, passed := a.sortEarlier(said[:len(said)-1], state, hasText)
	if text, _ := lines(passed); text != "" {
		a.Note = fmt.Sprintf(notePassed, safetext.Tail(text, 2*maxProgressBytes))
	}
	// The agent's own record does without it.
	unstored := !hasOwn && Halted(state) && !slices.ContainsFunc(last.chunks, func(p piece) bool { return p.stored })
	if unstored && len(kept) == 0 && len(otherOf(last.chunks)) == 0 {
		switch {
		case hasText && (readsAsProgress(last.text) || notIn(a.Artifacts, last.text) == ""):
			return nil
		case recordSeen && len(said) == 1 && isPlainProgress(last.text):
			a.Note = fmt.Sprintf(notePassed, last.text)
			return nil
		}
	}
	kept = append(kept, last)
	for _, u := range kept {
		used = append(used, u.chunks...)
	}
	if !hasOwn {
		a.Status = &a2a.Message{ID: last.chunks[0].id, Role: a2a.MessageRoleAgent}
		a.InStatus = !readsAsProgress(last.text) && (!unstored || !hasText)
	} else if len(used) == 1 {
		return used
	}
	text, other := lines(kept)
	a.Status = withText(a.Status, text, other)
	return used
}

// sortEarlier divides the statuses before the last into those that the answer keeps
// and those that a note quotes. The rest is progress, or is in an artifact.
func (a *Answer) sortEarlier(said []utterance, state a2a.TaskState, hasText bool) (kept, passed []utterance) {
	completed := state == a2a.TaskStateCompleted
	for _, u := range said {
		switch other, isNews := otherOf(u.chunks), readsAsProgress(u.text); {
		case !Halted(state):
		case len(parts.FilesOf(other)) > 0, len(other) > 0 && !hasText:
			kept = append(kept, u)
		case hasText && (isNews || notIn(a.Artifacts, u.text) == ""):
		case len(u.text) > maxProgressBytes, !hasText && a.Status == nil && completed && !isNews:
			kept = append(kept, u)
		case completed, !state.Terminal() && !isNews:
			passed = append(passed, u)
		}
	}
	return kept, passed
}

// WithoutThoughtsIn returns a message without its thoughts, or nil if that leaves nothing.
func (t *Transcript) WithoutThoughtsIn(message *a2a.Message) *a2a.Message {
	if message == nil || thought.on(message.Metadata) {
		return nil
	}
	copied := *message
	if copied.Parts = t.WithoutThoughts(message.Parts); len(nonText(copied.Parts)) == 0 && parts.TextOf(copied.Parts) == "" {
		return nil
	}
	return &copied
}

// notIn returns what of a text the artifacts do not say already.
func notIn(artifacts []*a2a.Artifact, text string) string {
	said, all := strings.TrimSpace(text), ""
	for _, artifact := range artifacts {
		shown := strings.TrimSpace(textOf(artifact))
		switch before, _, found := strings.Cut(shown, said); {
		case shown == "":
		case said == shown, found && isPhrase(said) && !leadsOn(before):
			return ""
		case endsWithSentence(said, shown):
			return strings.TrimSpace(strings.TrimSuffix(said, shown))
		case strings.HasPrefix(said, strings.TrimSpace(all+textOf(artifact))):
			all += textOf(artifact)
		}
	}
	if said != "" && said == strings.TrimSpace(all) {
		return ""
	}
	return text
}

// maxWholes is how many of the last artifacts are searched for a draft's text.
const maxWholes = 10

// withoutDrafts drops an artifact that only previewed a later one.
func withoutDrafts(artifacts []*a2a.Artifact) (kept []*a2a.Artifact) {
	whole := slices.DeleteFunc(slices.Clone(artifacts), IsDraft)
	if len(whole) == len(artifacts) {
		return artifacts
	}
	whole = whole[max(0, len(whole)-maxWholes):]
	for _, artifact := range artifacts {
		text := textOf(artifact)
		if !IsDraft(artifact) || len(draft.without(nonText(artifact.Parts))) > 0 ||
			!slices.ContainsFunc(whole, func(other *a2a.Artifact) bool { return strings.Contains(textOf(other), text) }) {
			kept = append(kept, artifact)
		}
	}
	return kept
}

// textOf is an artifact's share of the answer's text.
func textOf(artifact *a2a.Artifact) string {
	if IsThought(artifact) {
		return ""
	}
	return parts.TextOf(artifact.Parts)
}

func withText(message *a2a.Message, text string, other []*a2a.Part) *a2a.Message {
	copied := *message
	if copied.Parts = partsOf(text, other); len(copied.Parts) == 0 {
		return nil
	}
	return &copied
}

func partsOf(text string, other []*a2a.Part) []*a2a.Part {
	if text == "" {
		return other
	}
	return append([]*a2a.Part{parts.Text(text)}, other...)
}

func nonText(list []*a2a.Part) []*a2a.Part {
	return slices.DeleteFunc(slices.Clone(list), func(part *a2a.Part) bool {
		_, isText := part.Content.(a2a.Text)
		return isText
	})
}
