package wire

import (
	"cmp"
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
	Text      string // a summary
	Message   Parts  // of a direct message, a status or an error
	Final     bool   // 0.3 marks the last event of a stream
	Append    bool
	LastChunk bool
	Artifacts []Artifact
	KeyNames  []string // the headers and parameters in which a card wants an API key
}

// Terminal reports whether the task is over.
func (e Event) Terminal() bool {
	return e.State == "COMPLETED" || e.State == "FAILED" || e.State == "CANCELED" || e.State == "REJECTED"
}

// Interrupted reports whether the task waits for its caller.
func (e Event) Interrupted() bool {
	return e.State == "INPUT_REQUIRED" || e.State == "AUTH_REQUIRED"
}

// ReadEvent reads a response's body or a frame's data.
func ReadEvent(payload string) Event {
	object := parse(payload)
	if result := Member(object, "result"); result.IsObject() {
		object = result
	} else if failure := Member(object, "error"); failure.IsObject() {
		message := failure.Get("message")
		return Event{Kind: KindError, Text: strings.TrimSpace(failure.Get("code").String() + " " + message.String()), Message: readParts(message)}
	} else if failure.Exists() && !Member(object, "status").IsObject() {
		return Event{Kind: KindError, Text: failure.String(), Message: readParts(failure)}
	}
	kind, object := unwrap(object)
	if kind == "" {
		return Event{}
	}
	event := Event{Kind: kind}
	var id string
	var history gjson.Result
	for key, value := range object.ForEach { // one pass, as a Get for each member would scan a large artifact again
		switch name := key.Str; {
		case spells(name, "id"):
			id = whole(value)
		case spells(name, "taskid"):
			event.TaskID = whole(value)
		case spells(name, "contextid"):
			event.ContextID = whole(value)
		case spells(name, "status") && (kind == KindTask || kind == KindStatus):
			event.State, event.Message = readStatus(value)
		case spells(name, "artifact") && value.IsObject():
			event.Artifacts = []Artifact{readArtifact(value)}
		case spells(name, "artifacts") && kind == KindTask && value.IsArray():
			for _, artifact := range value.ForEach {
				event.Artifacts = append(event.Artifacts, readArtifact(artifact))
			}
		case spells(name, "history"):
			history = value
		case spells(name, "final"):
			event.Final = value.Type == gjson.True
		case spells(name, "append"):
			event.Append = value.Type == gjson.True
		case spells(name, "lastchunk"):
			event.LastChunk = value.Type == gjson.True
		}
	}
	switch kind {
	case KindTask:
		if event.TaskID = cmp.Or(id, event.TaskID); event.Terminal() && event.Message.IsZero() && len(event.Artifacts) == 0 {
			event.Message = lastAnswer(history)
		}
	case KindArtifact:
		if len(event.Artifacts) == 0 { // it may lie beyond the end of the capture
			event.Artifacts = []Artifact{{}}
		}
	case KindMessage:
		event.Message = readParts(object)
	case KindList:
		event.Text = fmt.Sprintf("tasks: %d", object.Get("tasks.#").Int())
	case KindCard:
		event.Text, event.KeyNames = object.Get("name").Str, keyNames(object)
	}
	if event.Text = cmp.Or(event.Text, event.Message.summary()); event.Text == "" && len(event.Artifacts) > 0 {
		event.Text = event.Artifacts[0].Parts.summary()
	}
	return event
}

// WithOutline completes an event that was cut short from a reading of its [Outline].
func (e Event) WithOutline(outline Event) Event {
	if outline.Kind == "" {
		return e
	}
	if outline.Message.outlined = true; outline.Message.IsZero() || !e.Message.IsZero() {
		outline.Message, outline.Text = e.Message, cmp.Or(e.Text, outline.Text)
	}
	if outline.Kind == KindArtifact && e.Kind == KindArtifact {
		outline.Artifacts[0].Parts = e.Artifacts[0].Parts
	} else if outline.Kind == KindTask {
		outline.Artifacts = e.Artifacts
	}
	outline.KeyNames = e.KeyNames
	return outline
}

// unwrap goes by the wrapper, else by 0.3's tag, else by shape: 1.0 gives a read
// task with no wrapper, and a tag may lie beyond the end of the capture.
func unwrap(object gjson.Result) (Kind, gjson.Result) {
	for key, value := range object.ForEach {
		if value.IsObject() {
			if kind := kinds[fold(key.Str)]; kind != "" {
				return kind, value
			}
		} else if key.Str == "kind" || key.Str == "type" {
			if kind := kinds[fold(value.Str)]; kind != "" {
				return kind, object
			}
		}
	}
	status := Member(object, "status")
	_, isState := readState(status)
	switch hasStatus := isState || status.IsObject(); {
	case Member(object, "artifact").IsObject():
		return KindArtifact, object
	case whole(Member(object, "id")) != "" && (hasStatus || Member(object, "artifacts").IsArray()):
		return KindTask, object
	case status.IsObject() || isState && Member(object, "taskid").Exists():
		return KindStatus, object
	case Member(object, "role").Exists() && Member(object, "parts").IsArray():
		return KindMessage, object
	case Member(object, "tasks").Exists():
		return KindList, object
	case Member(object, "skills", "capabilities").Exists():
		return KindCard, object
	}
	return "", object
}

func readStatus(status gjson.Result) (state string, message Parts) {
	if !status.IsObject() {
		state, _ = readState(status)
		return state, Parts{}
	}
	state, _ = readState(Member(status, "state"))
	return state, readParts(Member(status, "message", "update"))
}

// lastAnswer is for the agents that leave their answer in the history alone.
func lastAnswer(history gjson.Result) Parts {
	if !gjson.Valid(history.Raw) { // its end was not captured
		return Parts{}
	}
	var last gjson.Result
	for _, message := range history.ForEach {
		last = message
	}
	if role := strings.TrimPrefix(fold(whole(Member(last, "role"))), "role"); role != "agent" && role != "2" {
		return Parts{}
	}
	return readParts(last)
}

// keyNames finds the API key schemes of a card: wrapped in 1.0, and bare in 0.3.
func keyNames(card gjson.Result) (names []string) {
	for _, scheme := range Member(card, "securityschemes").ForEach {
		if wrapped := Member(scheme, "apikeysecurityscheme"); wrapped.Exists() {
			scheme = wrapped
		}
		if name := whole(Member(scheme, "name")); name != "" {
			names = append(names, name)
		}
	}
	return names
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

// whole returns a string or a number, unless it was cut: half an id names nothing.
func whole(value gjson.Result) string {
	if value.Type == gjson.Number && !strings.Contains(value.Raw, cutMark) {
		return value.Raw
	}
	if strings.HasSuffix(value.Str, cutMark) {
		return ""
	}
	return value.Str
}
