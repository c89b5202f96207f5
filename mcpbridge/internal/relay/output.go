package relay

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/answer"
	"github.com/ambassy/ambassy/shared/parts"
)

// artifactOverhead makes a flood of empty artifacts count as output too.
const artifactOverhead = 256

// stored returns a snapshot's artifacts without their thoughts. Some stores keep
// each chunk as an artifact, under one id.
func (v *view) stored(task *a2a.Task) (artifacts []*a2a.Artifact) {
	places := map[a2a.ArtifactID]int{}
	for _, artifact := range task.Artifacts {
		if artifact = v.withoutThoughts(artifact); artifact == nil {
			continue
		}
		if place, seen := places[artifact.ID]; seen {
			artifacts[place].Parts = append(artifacts[place].Parts, artifact.Parts...)
		} else {
			places[artifact.ID], artifacts = len(artifacts), append(artifacts, artifact)
		}
	}
	return artifacts
}

// withoutThoughts returns a copy, or nil if the artifact has nothing else.
func (v *view) withoutThoughts(artifact *a2a.Artifact) *a2a.Artifact {
	if artifact == nil {
		return nil
	}
	copied := *artifact
	if answer.IsThought(artifact) {
		copied.Name = answer.ThoughtsName
	}
	copied.Parts = v.words.WithoutThoughts(artifact.Parts)
	if len(copied.Parts) == 0 && len(artifact.Parts) > 0 {
		if _, known := v.names[artifact.ID]; !known {
			v.names[artifact.ID] = artifact.Name
			v.size += artifactOverhead + len(artifact.Name)
		}
		return nil
	}
	copied.Name = cmp.Or(copied.Name, v.names[artifact.ID])
	return &copied
}

// putAll takes a snapshot's word for what the artifacts hold.
func (v *view) putAll(task *a2a.Task) {
	for _, artifact := range v.stored(task) {
		if old := v.fullest(v.output.Artifact(artifact.ID)); old != nil && contentSize(old) > contentSize(artifact) {
			v.fuller[artifact.ID] = old
		}
		v.add(Update{Artifact: artifact, Recovered: true})
	}
}

func (v *view) dropOutput() {
	for _, size := range v.sizes {
		v.size -= artifactOverhead + size
	}
	clear(v.sizes)
	v.output = parts.Gatherer{}
}

// supplement adds what the agent's record has beyond a stream that was heard to its end.
func (v *view) supplement(task *a2a.Task) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.status.State == a2a.TaskStateCompleted && task.Status.State == a2a.TaskStateFailed:
		v.status = task.Status // it failed after its last event
	case task.Status.State != v.status.State:
	case v.status.Message == nil:
		v.status.Message = task.Status.Message
	case parts.MessageSize(task.Status.Message) > parts.MessageSize(v.status.Message) && isAbridged(v.status.Message.Parts):
		v.status.Message, v.words = task.Status.Message, answer.Transcript{}
	}
	v.words.AddTask(task)

	artifacts := v.stored(task)
	streamedOnly := slices.DeleteFunc(v.output.Artifacts(), func(streamed *a2a.Artifact) bool {
		return len(artifacts) > maxCompared || slices.ContainsFunc(artifacts, func(artifact *a2a.Artifact) bool { return artifact.ID == streamed.ID })
	})
	for _, artifact := range artifacts {
		size, known := v.sizes[artifact.ID]
		if known && contentSize(artifact) > size || !known && !slices.ContainsFunc(streamedOnly, func(streamed *a2a.Artifact) bool { return sameContent(streamed, artifact) }) {
			v.add(Update{Artifact: artifact})
		}
	}
}

// maxCompared bounds the search for an artifact that a store has under another id.
const maxCompared = 100

func sameContent(a, b *a2a.Artifact) bool {
	return contentSize(a) == contentSize(b) && parts.TextOf(a.Parts) == parts.TextOf(b.Parts) &&
		reflect.DeepEqual(parts.DataOf(a.Parts), parts.DataOf(b.Parts)) && reflect.DeepEqual(parts.FilesOf(a.Parts), parts.FilesOf(b.Parts))
}

// isAbridged reports whether an Ambassy server has left out what a stream cannot carry.
func isAbridged(list []*a2a.Part) bool {
	return slices.ContainsFunc(list, func(part *a2a.Part) bool {
		return part != nil && strings.HasSuffix(part.Text(), "too large for a stream. Get the task to read them.]")
	})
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

func (v *view) add(update Update) {
	artifact := update.Artifact
	v.output.Add(&a2a.TaskArtifactUpdateEvent{Artifact: artifact, Append: update.Append})
	growth := contentSize(artifact)
	if !update.Append {
		growth -= v.sizes[artifact.ID]
	}
	if _, known := v.sizes[artifact.ID]; !known {
		v.size += artifactOverhead
	}
	v.sizes[artifact.ID] += growth
	v.size += growth
	update.Provisional = answer.IsDraft(artifact) || answer.IsThought(artifact)
	v.notify(update)
}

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
