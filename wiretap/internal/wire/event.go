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

// ReadEvent reads a response's body or a frame's data.
func ReadEvent(payload string) Event {
	// Three levels at most: the JSON-RPC envelope, the wrapper that names the
	// event (1.0, and 0.3 over REST), and the event.
	o, kind := readObject(gjson.Parse(payload)), Kind("")
	if o.result.Exists() {
		o = readObject(o.result)
	}
	if o.failure.Exists() && o.failure.Type != gjson.Null {
		return errorEvent(o.failure)
	}
	if o.wrapped.Exists() {
		kind = o.wrapper
		o = readObject(o.wrapped)
	}
	event := Event{
		Kind: cmp.Or(kind, o.kind()), TaskID: o.taskID, ContextID: o.contextID,
		Final: o.final, Append: o.append, LastChunk: o.lastChunk,
	}
	switch event.Kind {
	case KindTask:
		event.TaskID = o.id
		event.State, event.Text = readStatus(o.status)
		o.artifacts.ForEach(func(_, artifact gjson.Result) bool {
			event.Artifacts = append(event.Artifacts, readArtifact(artifact))
			return true
		})
		if event.Text == "" && len(event.Artifacts) > 0 {
			event.Text = summarise(event.Artifacts[0].parts)
		}
	case KindStatus:
		event.State, event.Text = readStatus(o.status)
	case KindArtifact:
		event.Artifacts = []Artifact{readArtifact(o.artifact)}
		event.Text = summarise(event.Artifacts[0].parts)
	case KindMessage:
		event.Text = summarise(o.parts)
	case KindList:
		event.Text = fmt.Sprintf("tasks: %d", o.tasks.Get("#").Int())
	case KindCard:
		event.Text = o.name
	default:
		return Event{}
	}
	return event
}

// An object has the members of any A2A object, gathered in one pass.
type object struct {
	id, taskID, contextID, name, tag string
	final, append, lastChunk, isCard bool
	wrapper                          Kind

	result, failure, wrapped, status, artifact, artifacts, parts, tasks gjson.Result
}

var wrappers = map[string]Kind{
	"task": KindTask, "message": KindMessage, "msg": KindMessage,
	"statusUpdate": KindStatus, "artifactUpdate": KindArtifact,
}

var tags03 = map[string]Kind{
	"task": KindTask, "message": KindMessage,
	"status-update": KindStatus, "artifact-update": KindArtifact,
}

func readObject(from gjson.Result) (o object) {
	each(from, func(key string, value gjson.Result) {
		switch key {
		case "id", "artifactId":
			o.id = whole(value)
		case "taskId":
			o.taskID = whole(value)
		case "contextId":
			o.contextID = whole(value)
		case "name":
			o.name = value.Str
		case "kind":
			o.tag = value.Str
		case "final":
			o.final = value.Type == gjson.True
		case "append":
			o.append = value.Type == gjson.True
		case "lastChunk":
			o.lastChunk = value.Type == gjson.True
		case "result":
			o.result = value
		case "error":
			o.failure = value
		case "status":
			o.status = value
		case "artifact":
			o.artifact = value
		case "artifacts":
			o.artifacts = value
		case "parts", "content":
			o.parts = value
		case "tasks":
			o.tasks = value
		case "skills", "capabilities":
			o.isCard = true
		default:
			if kind, ok := wrappers[key]; ok && value.IsObject() {
				o.wrapper, o.wrapped = kind, value
			}
		}
	})
	return o
}

// kind goes by 0.3's tag, else by shape: 1.0 gives a read task with no wrapper,
// and a tag may lie beyond the end of the capture.
func (o *object) kind() Kind {
	switch {
	case tags03[o.tag] != "":
		return tags03[o.tag]
	case o.artifact.IsObject():
		return KindArtifact
	case o.id != "" && (o.status.IsObject() || o.artifacts.IsArray()):
		return KindTask
	case o.status.IsObject():
		return KindStatus
	case o.tasks.Exists():
		return KindList
	case o.isCard:
		return KindCard
	}
	return ""
}

func readStatus(status gjson.Result) (state, text string) {
	each(status, func(key string, value gjson.Result) {
		switch key {
		case "state":
			state = strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(whole(value), "-", "_")), "TASK_STATE_")
		case "message", "update":
			text = summarise(readObject(value).parts)
		}
	})
	if state == "CANCELLED" { // as 0.3's proto spells it
		state = "CANCELED"
	}
	return state, text
}

func errorEvent(failure gjson.Result) Event {
	text := failure.String()
	if failure.IsObject() {
		text = strings.TrimSpace(failure.Get("code").String() + " " + failure.Get("message").String())
	}
	return Event{Kind: KindError, Text: text}
}

// each visits the members of an object, and nothing of any other value.
func each(from gjson.Result, visit func(key string, value gjson.Result)) {
	if from.IsObject() {
		from.ForEach(func(key, value gjson.Result) bool {
			visit(key.Str, value)
			return true
		})
	}
}

const cutMark = "…"

// Mend closes the string in which a capture may have stopped, so that its start
// can still be read. If it stopped elsewhere, the addition is never looked at.
func Mend(cut string) string {
	const longestEscape = len(`\u0000`)
	if at := strings.LastIndexByte(cut, '\\'); at >= 0 && at > len(cut)-longestEscape {
		cut = strings.TrimRight(cut[:at], `\`)
	}
	return cut + cutMark + `"`
}

// whole returns a string unless [Mend] closed it: half an id names nothing.
func whole(value gjson.Result) string {
	if strings.HasSuffix(value.Str, cutMark) {
		return ""
	}
	return value.Str
}
