package wire

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// A Kind says what a response or frame holds.
type Kind string

// The first four are the events of a stream.
const (
	KindTask     Kind = "task"
	KindMessage  Kind = "message"
	KindStatus   Kind = "status"
	KindArtifact Kind = "artifact"
	KindError    Kind = "error"
	KindList     Kind = "list"
	KindCard     Kind = "card"
)

// An Event is what a response or frame says. Its Kind is "" if that is not A2A.
type Event struct {
	Kind      Kind
	TaskID    string
	ContextID string
	State     string // in one spelling for both generations: INPUT_REQUIRED
	Text      string
	Final     bool // 0.3 marks the last event of a stream
	Append    bool
	LastChunk bool
	Artifacts []Artifact
}

// Terminal reports whether the task is over.
func (e Event) Terminal() bool {
	return e.State == "COMPLETED" || e.State == "FAILED" || e.State == "CANCELED" || e.State == "REJECTED"
}

// Interrupted reports whether the task waits for its caller.
func (e Event) Interrupted() bool {
	return e.State == "INPUT_REQUIRED" || e.State == "AUTH_REQUIRED"
}

// The names of an event: as the key that wraps it (1.0, and 0.3 over REST), and
// as the "kind" in it (0.3 over JSON-RPC).
var kinds = map[string]Kind{
	"task": KindTask, "message": KindMessage, "msg": KindMessage,
	"statusUpdate": KindStatus, "artifactUpdate": KindArtifact,
	"status-update": KindStatus, "artifact-update": KindArtifact,
}

// ReadEvent reads a response's body or a frame's data.
func ReadEvent(payload string) Event {
	object := gjson.Parse(payload)
	if !object.IsObject() {
		return Event{}
	}
	if result := object.Get("result"); result.IsObject() {
		object = result
	} else if failure := object.Get("error"); failure.IsObject() {
		return Event{Kind: KindError, Text: strings.TrimSpace(failure.Get("code").String() + " " + failure.Get("message").String())}
	} else if failure.Type != gjson.Null {
		return Event{Kind: KindError, Text: failure.String()}
	}
	kind, object := unwrap(object)
	event := Event{Kind: kind}
	for key, value := range object.ForEach { // one pass, as a Get for each member would scan a large artifact again
		switch key.Str {
		case "id", "taskId":
			if (key.Str == "id") == (kind == KindTask) {
				event.TaskID = whole(value)
			}
		case "contextId":
			event.ContextID = whole(value)
		case "status":
			if kind == KindTask || kind == KindStatus {
				event.State, event.Text = readStatus(value)
			}
		case "artifact":
			event.Artifacts = []Artifact{readArtifact(value)}
		case "artifacts":
			if kind != KindTask {
				continue
			}
			for _, artifact := range value.ForEach {
				event.Artifacts = append(event.Artifacts, readArtifact(artifact))
			}
		case "final":
			event.Final = value.Type == gjson.True
		case "append":
			event.Append = value.Type == gjson.True
		case "lastChunk":
			event.LastChunk = value.Type == gjson.True
		}
	}
	switch kind {
	case KindArtifact:
		if len(event.Artifacts) == 0 { // it may lie beyond the end of the capture
			event.Artifacts = []Artifact{{}}
		}
	case KindMessage:
		event.Text = summarise(either(object, "parts", "content"))
	case KindList:
		event.Text = fmt.Sprintf("tasks: %d", object.Get("tasks.#").Int())
	case KindCard:
		event.Text = object.Get("name").Str
	case "":
		return Event{}
	}
	if event.Text == "" && len(event.Artifacts) > 0 {
		event.Text = summarise(event.Artifacts[0].parts)
	}
	return event
}

// unwrap goes by the wrapper, else by 0.3's tag, else by shape: 1.0 gives a read
// task with no wrapper, and a tag may lie beyond the end of the capture.
func unwrap(object gjson.Result) (Kind, gjson.Result) {
	for key, value := range object.ForEach {
		if kind := kinds[key.Str]; kind != "" && value.IsObject() {
			return kind, value
		} else if kind := kinds[value.Str]; kind != "" && key.Str == "kind" {
			return kind, object
		}
	}
	switch status := object.Get("status"); {
	case object.Get("artifact").IsObject():
		return KindArtifact, object
	case whole(object.Get("id")) != "" && (status.IsObject() || object.Get("artifacts").IsArray()):
		return KindTask, object
	case status.IsObject():
		return KindStatus, object
	case object.Get("tasks").Exists():
		return KindList, object
	case either(object, "skills", "capabilities").Exists():
		return KindCard, object
	}
	return "", object
}

func readStatus(status gjson.Result) (state, text string) {
	state = strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(whole(status.Get("state")), "-", "_")), "TASK_STATE_")
	if state == "CANCELLED" { // as 0.3's proto spells it
		state = "CANCELED"
	}
	return state, summarise(either(either(status, "message", "update"), "parts", "content"))
}

// either returns the first member that an object has, for what the generations
// and bindings name differently.
func either(object gjson.Result, names ...string) (member gjson.Result) {
	for _, name := range names {
		if member = object.Get(name); member.Exists() {
			break
		}
	}
	return member
}

const cutMark = "…"

// CloseString closes the string in which a capture may have stopped, so that its start
// can still be read. If it stopped elsewhere, the addition is never looked at.
func CloseString(cut string) string {
	const longestEscape = len(`\u0000`)
	if at := strings.LastIndexByte(cut, '\\'); at >= 0 && at > len(cut)-longestEscape {
		cut = strings.TrimRight(cut[:at], `\`)
	}
	return cut + cutMark + `"`
}

// whole returns a string unless [CloseString] closed it: half an id names nothing.
func whole(value gjson.Result) string {
	if strings.HasSuffix(value.Str, cutMark) {
		return ""
	}
	return value.Str
}
