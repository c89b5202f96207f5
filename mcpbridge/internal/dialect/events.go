package dialect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/safetext"
)

// unreadableID names the artifact that gathers what could not be read.
const unreadableID = "unreadable"

// An item is a value of an answer, with the kind of event that it is, if any.
type item struct {
	value  any
	kind   kind
	fields object // of the event, or else of the value
}

func itemOf(value any) item {
	kind, fields := identify(objectOf(value))
	return item{value, kind, fields}
}

// identify finds an event's kind and its fields: by its shape, by the key that
// wraps it, or else by the kind that it states.
func identify(o object) (kind, object) {
	stated, shape := kinds[fold(word(o.get(fieldKind)))], shapeOf(o)
	if shape == kindStatus && stated == kindTask || shape == kindTask && stated == kindStatus && o["artifacts"] == nil {
		return stated, o
	} else if shape != kindUnknown {
		return shape, o
	}
	var wrapped kind
	var inner object
	for key, value := range o {
		if _, isObject := value.(map[string]any); isObject && kinds[key] != kindUnknown {
			if inner != nil {
				return kindUnknown, o // to pick one would drop the other
			}
			wrapped, inner = kinds[key], objectOf(value)
		}
	}
	if inner != nil {
		return wrapped, inner
	}
	if stated == kindTask && o.get(fieldTaskID) != nil {
		return stated, o
	}
	if stated == kindMessage && o["messageid"] != nil { // ProtoJSON leaves empty parts out
		return stated, o
	}
	return kindUnknown, o
}

func shapeOf(o object) kind {
	hasParts := o["parts"] != nil || o.get(fieldParts) != nil && o.get(field{"role", "messageid"}) != nil
	switch {
	case o["artifacts"] != nil:
		return kindTask
	case o["artifact"] != nil, o["artifactid"] != nil && hasParts: // the latter is an artifact without its event
		return kindArtifact
	case hasParts && objectOf(o["status"]) == nil:
		return kindMessage
	case !hasState(o):
		return kindUnknown
	case o.get(fieldHistory) == nil && (o["final"] != nil || o["id"] == nil):
		return kindStatus
	}
	return kindTask
}

func hasState(o object) bool {
	return objectOf(o["status"]) != nil || word(o.get(fieldState)) != "" && o.get(fieldTaskID) != nil
}

// A stream remembers what later events may leave out.
type stream struct {
	started bool
	task    a2a.TaskInfo

	// Before 0.2 an artifact had no id, only an index.
	artifacts int
	byIndex   map[string]a2a.ArtifactID
}

// events gives one event, or two for an update that has both an artifact and a status.
func (s *stream) events(sent item) (events []a2a.Event, err error) {
	value, kind, o := sent.value, sent.kind, sent.fields
	info := a2a.TaskInfo{TaskID: a2a.TaskID(word(o.get(fieldTaskID))), ContextID: word(o.get(fieldContextID))}
	status := func() a2a.Event {
		return &a2a.TaskStatusUpdateEvent{TaskID: info.TaskID, ContextID: info.ContextID, Status: statusOf(o), Metadata: o.metadata()}
	}
	switch {
	case kind == kindTask, kind == kindStatus && isSet(o.get(fieldStray)):
		task := taskOf(o)
		if n := len(task.Artifacts); n > 0 {
			s.artifacts, s.byIndex[""] = max(s.artifacts, n), task.Artifacts[n-1].ID
		}
		events = append(events, task)
	case kind == kindMessage:
		events = append(events, messageOf(o))
	case kind == kindStatus:
		events = append(events, status())
	case kind == kindArtifact:
		if events = append(events, s.artifactUpdate(info, o)); hasState(o) {
			events = append(events, status())
		}
	case !s.started:
		return nil, notA("a task or a message", value)
	default:
		// An error would cost the rest of the stream, and the next one would bring the same event.
		update := a2a.NewArtifactUpdateEvent(s.task, unreadableID, unreadable("this is no A2A event", value))
		update.Artifact.Name = unreadableID
		events = append(events, update)
	}
	if s.started = true; s.task.TaskID == "" {
		s.task = events[0].TaskInfo()
	}
	return events, nil
}

func (s *stream) artifactUpdate(info a2a.TaskInfo, o object) *a2a.TaskArtifactUpdateEvent {
	sent := o["artifact"]
	if sent == nil {
		sent, info.TaskID = map[string]any(o), a2a.TaskID(word(o["taskid"]))
	}
	inner := objectOf(sent) // 0.1 had append and lastChunk here
	update := &a2a.TaskArtifactUpdateEvent{
		TaskID: info.TaskID, ContextID: info.ContextID, Artifact: artifactOf(sent), Metadata: o.metadata(),
		Append: flag(o["append"]) || flag(inner["append"]), LastChunk: flag(o["lastchunk"]) || flag(inner["lastchunk"]),
	}
	index := word(inner["index"])
	if update.Artifact.ID == "" && update.Append {
		update.Artifact.ID = s.byIndex[index]
	}
	if update.Artifact.ID == "" {
		s.artifacts++
		update.Artifact.ID = numberedID(s.artifacts)
	}
	s.byIndex[""], s.byIndex[index] = update.Artifact.ID, update.Artifact.ID
	return update
}

func numberedID(n int) a2a.ArtifactID { return a2a.ArtifactID(fmt.Sprint("artifact-", n)) }

func taskOf(o object) *a2a.Task {
	task := &a2a.Task{
		ID: a2a.TaskID(cmp.Or(word(o["id"]), word(o["taskid"]))), ContextID: word(o.get(fieldContextID)),
		Status: statusOf(o), Metadata: o.metadata(),
	}
	taken := map[a2a.ArtifactID]bool{}
	for _, value := range slices.Concat(list(o["artifacts"]), list(o["artifact"])) {
		if value == nil {
			continue
		}
		artifact, place := artifactOf(value), len(task.Artifacts)+1
		artifact.ID = cmp.Or(artifact.ID, numberedID(place))
		for taken[artifact.ID] { // it would replace the other
			artifact.ID = a2a.ArtifactID(fmt.Sprint(artifact.ID, "-", place))
		}
		taken[artifact.ID] = true
		task.Artifacts = append(task.Artifacts, artifact)
	}
	for _, name := range fieldStray {
		if id := a2a.ArtifactID(name); isSet(o[name]) && len(taken) == 0 {
			task.Artifacts = append(task.Artifacts, &a2a.Artifact{ID: id, Name: name, Parts: strayParts(name, o[name])})
		}
	}
	for _, value := range list(o.get(fieldHistory)) {
		if value != nil {
			task.History = append(task.History, messageFrom(value))
		}
	}
	return task
}

// statusOf reads the status of a task or an update, whose fields may also lie in that itself.
func statusOf(outer object) a2a.TaskStatus {
	o := objectOf(outer["status"])
	if o == nil {
		o = outer
	}
	status := a2a.TaskStatus{State: stateOf(o.get(fieldState)), Timestamp: timeOf(word(o["timestamp"]))}
	if message := o.get(fieldMessage); message != nil {
		status.Message = messageFrom(message)
	} else if beside := outer["message"]; beside != nil && roleOf(objectOf(beside)) != a2a.MessageRoleUser {
		status.Message = messageFrom(beside)
	}
	return status
}

// stateOf gives an unknown state under the agent's own name for it.
func stateOf(value any) a2a.TaskState {
	if value == nil {
		return a2a.TaskStateUnspecified
	}
	name := quote(value)
	if state, known := states[strings.TrimPrefix(fold(name), "taskstate")]; known {
		return state
	}
	return a2a.TaskState(safetext.Shorten(name, 60))
}

// timeOf gives nil for what it cannot read, since no answer depends on its time.
func timeOf(text string) *time.Time {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return &t
		}
	}
	return nil
}
