package history

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

const answerID = "acp-answer"

// An Event is a task, or an update to one, in short.
type Event struct {
	Snapshot bool   `json:",omitempty"`
	Status   Status `json:",omitzero"`
	// Artifacts has the text of each, with a digest in brackets for a part that is no text.
	Artifacts map[a2a.ArtifactID]string `json:",omitempty"`
	Append    bool                      `json:",omitempty"`
}

// Status is a task's. Its time and its message's id tell it from another with the same words.
type Status struct {
	State         a2a.TaskState
	Text, Message string `json:",omitempty"`
	Time          int64  `json:",omitempty"`
}

// EventOf shortens an event.
func EventOf(event a2a.Event) Event {
	switch event := event.(type) {
	case *a2a.Task:
		return Event{Snapshot: true, Status: statusOf(event.Status), Artifacts: contentOf(event.Artifacts...)}
	case *a2a.TaskStatusUpdateEvent:
		return Event{Status: statusOf(event.Status)}
	case *a2a.TaskArtifactUpdateEvent:
		return Event{Artifacts: contentOf(event.Artifact), Append: event.Append}
	}
	return Event{}
}

func statusOf(status a2a.TaskStatus) Status {
	short := Status{State: status.State, Text: parts.MessageText(status.Message)}
	if status.Message != nil {
		short.Message = status.Message.ID
	}
	if status.Timestamp != nil {
		short.Time = status.Timestamp.UnixMilli()
	}
	return short
}

func contentOf(artifacts ...*a2a.Artifact) map[a2a.ArtifactID]string {
	contents := map[a2a.ArtifactID]string{}
	for _, artifact := range artifacts {
		var content strings.Builder
		for _, part := range artifact.Parts {
			if text, ok := part.Content.(a2a.Text); ok {
				content.WriteString(string(text))
				continue
			}
			encoded, _ := json.Marshal(part) // it has come as JSON
			fmt.Fprintf(&content, "[%.4x]", sha256.Sum256(encoded))
		}
		contents[artifact.ID] = content.String()
	}
	return contents
}

// Task adds the stream's events up.
func (s Stream) Task() Event {
	task := Event{Snapshot: true, Artifacts: map[a2a.ArtifactID]string{}}
	for _, event := range s.Events {
		if event.Status.State != "" {
			task.Status = event.Status
		}
		if !event.Append {
			maps.Copy(task.Artifacts, event.Artifacts)
			continue
		}
		for id, content := range event.Artifacts {
			task.Artifacts[id] += content
		}
	}
	return task
}
