package check

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/parts"
)

// MaxDepth is how deeply data and metadata may nest. Decoders allow thousands
// of levels, but a value that only just came in could not go out again inside a task.
const MaxDepth = 64

// Event returns a copy of an executor's event that every store and binding
// takes: with its ids filled in, valid text, and plain JSON values. The SDK's
// gRPC transport refuses a struct, and JSON a NaN, but only later, when the
// event is stored and would break every read of its task.
func Event(event a2a.Event, task a2a.TaskInfo) (a2a.Event, error) {
	n := normalizer{task: task}
	switch event := event.(type) {
	case *a2a.Message:
		return n.result(n.message(event))
	case *a2a.TaskStatusUpdateEvent:
		out := *event
		out.TaskID, out.ContextID = n.ids(out.TaskID, out.ContextID)
		out.Status.Message, out.Metadata = n.message(out.Status.Message), n.metadata(out.Metadata)
		if a2a.TaskStateFromString(string(out.Status.State)) == a2a.TaskStateUnspecified {
			n.fault(fmt.Errorf("%q is no task state", out.Status.State))
		}
		return n.result(&out)
	case *a2a.TaskArtifactUpdateEvent:
		out := *event
		out.TaskID, out.ContextID = n.ids(out.TaskID, out.ContextID)
		out.Artifact, out.Metadata = n.artifact(out.Artifact), n.metadata(out.Metadata)
		return n.result(&out)
	case *a2a.Task:
		out := *event
		out.ID, out.ContextID = n.ids(out.ID, out.ContextID)
		out.Status.Message, out.Metadata = n.message(out.Status.Message), n.metadata(out.Metadata)
		out.History, out.Artifacts = nil, nil
		for _, message := range event.History {
			if message != nil {
				out.History = append(out.History, n.message(message))
			}
		}
		for _, artifact := range event.Artifacts {
			out.Artifacts = append(out.Artifacts, n.artifact(artifact))
		}
		return n.result(&out)
	}
	n.fault(errors.New("it is nil"))
	return n.result(nil)
}

// A normalizer remembers the first fault that it meets.
type normalizer struct {
	task a2a.TaskInfo
	err  error
}

func (n *normalizer) fault(err error) { n.err = cmp.Or(n.err, err) }

func (n *normalizer) result(event a2a.Event) (a2a.Event, error) {
	if n.err != nil {
		return nil, a2aerr.New(a2a.ErrInvalidAgentResponse, "the executor yielded a bad event: %v", n.err)
	}
	return event, nil
}

func (n *normalizer) ids(id a2a.TaskID, contextID string) (a2a.TaskID, string) {
	if id != "" && id != n.task.TaskID || contextID != "" && contextID != n.task.ContextID {
		n.fault(errors.New("it has another task's ids; build events from the ExecutorContext"))
	}
	return n.task.TaskID, n.task.ContextID
}

func (n *normalizer) message(message *a2a.Message) *a2a.Message {
	if message == nil {
		return nil
	}
	out := *message
	if out.ID == "" {
		out.ID = a2a.NewMessageID()
	}
	out.Role = cmp.Or(out.Role, a2a.MessageRoleAgent)
	out.TaskID, out.ContextID = n.task.TaskID, n.task.ContextID
	out.Parts, out.Metadata = n.parts(out.Parts), n.metadata(out.Metadata)
	return &out
}

func (n *normalizer) artifact(artifact *a2a.Artifact) *a2a.Artifact {
	if artifact == nil || artifact.ID == "" {
		n.fault(errors.New("an artifact needs an id"))
		return nil
	}
	out := *artifact
	out.Name, out.Description = validText(out.Name), validText(out.Description)
	out.Parts, out.Metadata = n.parts(out.Parts), n.metadata(out.Metadata)
	return &out
}

// parts returns a list that is never nil, which would be written as null.
func (n *normalizer) parts(list a2a.ContentParts) a2a.ContentParts {
	out := make(a2a.ContentParts, len(list))
	for i := 0; i < len(list) && n.err == nil; i++ {
		if out[i] = n.part(list[i]); n.err != nil {
			n.err = fmt.Errorf("parts[%d]: %w", i, n.err)
		}
	}
	return out
}

func (n *normalizer) part(part *a2a.Part) *a2a.Part {
	var out a2a.Part
	if part != nil {
		out = *part
	}
	out.Filename, out.Metadata = validText(out.Filename), n.metadata(out.Metadata)
	// JSON of a part with no content cannot be read back. gRPC and 0.3 both let such parts in.
	empty := out.Content == nil
	switch content := out.Content.(type) {
	case a2a.Text:
		if !utf8.ValidString(string(content)) {
			out.Content = a2a.Text(validText(string(content)))
		}
	case a2a.Raw:
		if content == nil { // it would be written as null
			out.Content = a2a.Raw{}
		}
	case a2a.URL:
		empty = content == ""
	case a2a.Data:
		value := n.value(content.Value)
		out.Content, empty = a2a.Data{Value: value}, isNull(value)
	}
	if empty {
		n.fault(errors.New("it has no content; give it one of text, raw, url and data"))
	}
	return &out
}

// isNull reports whether a plain value is written as null.
func isNull(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return value == nil
	case []any:
		return value == nil
	}
	return value == nil
}

func (n *normalizer) metadata(metadata map[string]any) map[string]any {
	if len(metadata) == 0 {
		return nil
	}
	out, _ := n.value(metadata).(map[string]any)
	return out
}

func (n *normalizer) value(value any) any {
	if isPlain(value, MaxDepth) {
		return value
	}
	var plain any
	encoded, err := json.Marshal(value)
	if err == nil {
		err = parts.Unmarshal(encoded, &plain)
	}
	if err == nil && !isPlain(plain, MaxDepth) {
		err = fmt.Errorf("a value nests more than %d levels deep, or has a number beyond 1e308", MaxDepth)
	}
	n.fault(err)
	return plain
}

// isPlain reports whether a value is as [parts.Unmarshal] would decode it, and
// nests no deeper than depth.
func isPlain(value any, depth int) bool {
	switch value := value.(type) {
	case nil, bool:
		return true
	case string:
		return utf8.ValidString(value)
	case float64:
		return !math.IsNaN(value) && !math.IsInf(value, 0)
	case json.Number:
		var decoded any
		_, err := value.Float64() // past a double's range, stock clients could not read the task
		return err == nil && parts.Unmarshal([]byte(value), &decoded) == nil && decoded == value
	case []any:
		for _, item := range value {
			if depth == 0 || !isPlain(item, depth-1) {
				return false
			}
		}
		return true
	case map[string]any:
		for key, item := range value {
			if depth == 0 || !utf8.ValidString(key) || !isPlain(item, depth-1) {
				return false
			}
		}
		return true
	}
	return false
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
