package stream

import (
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// Stock clients refuse an event over 4 MiB (gRPC) or 10 MiB (the Go SDK's SSE).
const (
	// frameBytes is the content that one event carries.
	frameBytes = 1 << 20
	// wholePartBytes is the most for a part that cannot be cut, such as data.
	wholePartBytes = 3 << 20
	// envelopeBytes stands for the ids and the JSON round an event's content.
	envelopeBytes = 256
)

// A Frame is an event that is small enough to stream, with its rough size.
type Frame struct {
	event a2a.Event
	size  int
}

// Event returns what the frame carries.
func (f Frame) Event() a2a.Event { return f.event }

// Direct is the frame of an answer that made no task.
func Direct(answer *a2a.Message) Frame { return Frame{event: answer} }

// Stored is the frame of an event that was cut to size before it was stored.
func Stored(event a2a.Event, size int) Frame { return Frame{event, size} }

// Artifact sends what does not fit in one event as appends.
func Artifact(event *a2a.TaskArtifactUpdateEvent) []Frame {
	if size := parts.Size(event.Artifact.Parts...); size <= frameBytes {
		return []Frame{{event, envelopeBytes + size}}
	}
	var frames []Frame
	for _, piece := range parts.Split(event, frameBytes) {
		size := parts.Size(piece.Artifact.Parts...)
		if size > wholePartBytes {
			piece.Artifact.Parts = a2a.ContentParts{parts.Text(tooLarge(size))}
			size = 0
		}
		frames = append(frames, Frame{piece, envelopeBytes + size})
	}
	return frames
}

// Status leaves out what is too large.
func Status(event *a2a.TaskStatusUpdateEvent) Frame {
	var size int
	event.Status, size = fitStatus(event.Status)
	if parts.MetadataSize(event.Metadata) > frameBytes {
		event.Metadata = nil
	}
	return Frame{event, envelopeBytes + size}
}

// Snapshot sends a task as one event if it fits. If not, the task comes
// with its latest messages only, and its artifacts follow as updates.
func Snapshot(whole *a2a.Task) []Frame {
	snapshot := *whole
	var size int
	snapshot.Status, size = fitStatus(snapshot.Status)
	if parts.MetadataSize(snapshot.Metadata) > frameBytes {
		snapshot.Metadata = nil
	}
	for i, message := range slices.Backward(snapshot.History) {
		more := parts.MessageSize(message)
		if size+more > frameBytes {
			snapshot.History = snapshot.History[i+1:]
			break
		}
		size += more
	}

	artifacts := 0
	for _, artifact := range snapshot.Artifacts {
		artifacts += envelopeBytes + parts.Size(artifact.Parts...)
	}
	if artifacts <= frameBytes {
		return []Frame{{&snapshot, envelopeBytes + size + artifacts}}
	}
	snapshot.Artifacts = nil
	frames := []Frame{{&snapshot, envelopeBytes + size}}
	for _, artifact := range whole.Artifacts {
		frames = append(frames, Artifact(&a2a.TaskArtifactUpdateEvent{TaskID: whole.ID, ContextID: whole.ContextID, Artifact: artifact})...)
	}
	return frames
}

// fitStatus shortens a message that is too large, since a status has no appends.
func fitStatus(status a2a.TaskStatus) (a2a.TaskStatus, int) {
	size := parts.MessageSize(status.Message)
	if size <= frameBytes {
		return status, size
	}
	whole := status.Message
	start := safetext.Shorten(parts.MessageText(whole), frameBytes/8) // JSON may take six bytes for one
	status.Message = &a2a.Message{
		ID: whole.ID, Role: whole.Role, TaskID: whole.TaskID, ContextID: whole.ContextID,
		Parts: a2a.ContentParts{parts.Text(start), parts.Text(tooLarge(size))},
	}
	return status, parts.MessageSize(status.Message)
}

func tooLarge(size int) string {
	return fmt.Sprintf("[About %d bytes are too large for a stream. Get the task to read them.]", size)
}
