package parts

import (
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// ValueBytes is about the memory that a decoded JSON value takes beside its
// text. The eight bytes of {"a":1} are two values, and make a map of 350 bytes.
const ValueBytes = 192

// Memory estimates the bytes that parts take in memory.
func Memory(list ...*a2a.Part) (size int) {
	for _, part := range list {
		if part == nil {
			continue
		}
		size += ValueBytes + len(part.Filename) + len(part.MediaType) + MetadataMemory(part.Metadata)
		switch content := part.Content.(type) {
		case a2a.Text:
			size += len(content)
		case a2a.URL:
			size += len(content)
		case a2a.Raw:
			size += len(content)
		case a2a.Data:
			size += valueMemory(content.Value)
		}
	}
	return size
}

// MessageMemory is [Memory] for whole messages. It skips those that are nil.
func MessageMemory(messages ...*a2a.Message) (size int) {
	for _, message := range messages {
		if message != nil {
			bare := *message
			bare.Parts, bare.Metadata = nil, nil
			size += MessageSize(&bare) + Memory(message.Parts...) + MetadataMemory(message.Metadata)
		}
	}
	return size
}

// MetadataMemory is [Memory] for the metadata of a message, an artifact or a task.
func MetadataMemory(metadata map[string]any) int {
	if len(metadata) == 0 {
		return 0
	}
	return valueMemory(metadata)
}

// TaskMemory is [Memory] for a whole task.
func TaskMemory(task *a2a.Task) int {
	size := len(task.ContextID) + MessageMemory(task.Status.Message) + MessageMemory(task.History...) + MetadataMemory(task.Metadata)
	for _, artifact := range task.Artifacts {
		size += Memory(artifact.Parts...) + MetadataMemory(artifact.Metadata)
	}
	return size
}

func valueMemory(value any) int {
	size := ValueBytes
	switch value := value.(type) {
	case string:
		size += len(value)
	case json.Number:
		size += len(value)
	case []any:
		for _, item := range value {
			size += valueMemory(item)
		}
	case map[string]any:
		for key, item := range value {
			size += len(key) + valueMemory(item)
		}
	}
	return size
}
