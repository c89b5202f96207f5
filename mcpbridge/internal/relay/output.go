package relay

import (
	"cmp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

// messageAsArtifact lets a Message be shown and paged like other output. Its
// text parts are separate lines, where an artifact's run together.
func messageAsArtifact(message *a2a.Message) *a2a.Artifact {
	artifact := &a2a.Artifact{ID: a2a.ArtifactID(cmp.Or(message.ID, "message")), Name: "message"}
	if text := parts.MessageText(message); text != "" {
		artifact.Parts = append(artifact.Parts, parts.Text(text))
	}
	for _, part := range message.Parts {
		if part == nil {
			continue
		}
		if _, isText := part.Content.(a2a.Text); !isText {
			artifact.Parts = append(artifact.Parts, part)
		}
	}
	return artifact
}

func (v *view) putAll(artifacts []*a2a.Artifact) {
	for _, artifact := range artifacts {
		if artifact == nil {
			continue
		}
		if old := v.fullest(v.output.Artifact(artifact.ID)); old != nil && contentSize(old) > contentSize(artifact) {
			v.fuller[artifact.ID] = old
		}
		v.add(artifact, false)
	}
}

// fullest returns the earlier form of an artifact, if this one is its beginning.
func (v *view) fullest(artifact *a2a.Artifact) *a2a.Artifact {
	if artifact == nil {
		return nil
	}
	old := v.fuller[artifact.ID]
	if old != nil && contentSize(old) > v.sizes[artifact.ID] && strings.HasPrefix(parts.TextOf(old.Parts), parts.TextOf(artifact.Parts)) {
		return old
	}
	return artifact
}

func (v *view) add(artifact *a2a.Artifact, extend bool) {
	v.output.Add(&a2a.TaskArtifactUpdateEvent{Artifact: artifact, Append: extend})
	growth := contentSize(artifact)
	if !extend {
		growth -= v.sizes[artifact.ID]
	}
	if _, known := v.sizes[artifact.ID]; !known {
		v.size += artifactOverhead
	}
	v.sizes[artifact.ID] += growth
	v.size += growth
	v.notify(Update{Artifact: artifact, Append: extend})
}

// artifactOverhead makes a flood of empty artifacts count as output too.
const artifactOverhead = 256

// contentSize is the same for a text however it was cut into chunks.
func contentSize(artifact *a2a.Artifact) (size int) {
	for _, part := range artifact.Parts {
		if part == nil {
			continue
		}
		if text, isText := part.Content.(a2a.Text); isText {
			size += len(text)
		} else if raw := part.Raw(); len(raw) > 0 {
			size += len(raw)
		} else {
			size += parts.Size(part)
		}
	}
	return size
}
