package a2aagent

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// tasks is what the agent remembers. It gathers artifacts with code of its own,
// so that a client's way of doing that is never tested against itself. The
// agent's lock guards it.
type tasks struct {
	all  []*a2a.Task
	byID map[a2a.TaskID]*a2a.Task
	made int
}

func (t *tasks) newIDs(contextID string) a2a.TaskInfo {
	for {
		t.made++
		if id := a2a.TaskID(fmt.Sprintf("task-%d", t.made)); t.byID[id] == nil {
			return a2a.TaskInfo{TaskID: id, ContextID: cmp.Or(contextID, fmt.Sprintf("context-%d", t.made))}
		}
	}
}

func (t *tasks) findOrMake(ids a2a.TaskInfo) *a2a.Task {
	if task := t.byID[ids.TaskID]; task != nil {
		return task
	}
	if t.byID == nil {
		t.byID = map[a2a.TaskID]*a2a.Task{}
	}
	task := &a2a.Task{ID: ids.TaskID, ContextID: ids.ContextID, Status: a2a.TaskStatus{State: a2a.TaskStateSubmitted}}
	t.all, t.byID[ids.TaskID] = append(t.all, task), task
	return task
}

func (t *tasks) apply(ids a2a.TaskInfo, event a2a.Event) {
	task := t.findOrMake(ids)
	switch event := event.(type) {
	case *a2a.Task:
		history := task.History
		*task = *copyTask(event)
		if task.History == nil {
			task.History = history
		}
	case *a2a.TaskStatusUpdateEvent:
		task.Status = event.Status
		if needsCaller(event.Status.State) && event.Status.Message != nil {
			task.History = append(task.History, event.Status.Message)
		}
	case *a2a.TaskArtifactUpdateEvent:
		if event.Artifact == nil {
			return
		}
		i := slices.IndexFunc(task.Artifacts, func(a *a2a.Artifact) bool { return a.ID == event.Artifact.ID })
		switch {
		case i < 0:
			task.Artifacts = append(task.Artifacts, copyArtifact(event.Artifact))
		case event.Append:
			task.Artifacts[i].Parts = append(task.Artifacts[i].Parts, event.Artifact.Parts...)
		default:
			task.Artifacts[i] = copyArtifact(event.Artifact)
		}
	}
}

// copyTask copies the lists that the agent changes. Parts and messages are
// never changed, so they are shared.
func copyTask(task *a2a.Task) *a2a.Task {
	out := *task
	out.History = slices.Clone(task.History)
	out.Artifacts = nil
	for _, artifact := range task.Artifacts {
		out.Artifacts = append(out.Artifacts, copyArtifact(artifact))
	}
	return &out
}

func copyArtifact(artifact *a2a.Artifact) *a2a.Artifact {
	out := *artifact
	out.Parts = slices.Clone(artifact.Parts)
	return &out
}

// withIDs gives a copy of an event with its empty ids filled in.
func withIDs(event a2a.Event, ids a2a.TaskInfo) a2a.Event {
	switch event := event.(type) {
	case *a2a.Message:
		return messageWithIDs(event, a2a.TaskInfo{ContextID: ids.ContextID})
	case *a2a.Task:
		out := *event
		out.ID, out.ContextID = cmp.Or(out.ID, ids.TaskID), cmp.Or(out.ContextID, ids.ContextID)
		out.Status.Message = messageWithIDs(out.Status.Message, out.TaskInfo())
		return &out
	case *a2a.TaskStatusUpdateEvent:
		out := *event
		out.TaskID, out.ContextID = cmp.Or(out.TaskID, ids.TaskID), cmp.Or(out.ContextID, ids.ContextID)
		out.Status.Message = messageWithIDs(out.Status.Message, out.TaskInfo())
		return &out
	case *a2a.TaskArtifactUpdateEvent:
		out := *event
		out.TaskID, out.ContextID = cmp.Or(out.TaskID, ids.TaskID), cmp.Or(out.ContextID, ids.ContextID)
		return &out
	}
	return event
}

func messageWithIDs(message *a2a.Message, ids a2a.TaskInfo) *a2a.Message {
	if message == nil {
		return nil
	}
	out := *message
	out.ID, out.Role = cmp.Or(out.ID, a2a.NewMessageID()), cmp.Or(out.Role, a2a.MessageRoleAgent)
	out.TaskID, out.ContextID = cmp.Or(out.TaskID, ids.TaskID), cmp.Or(out.ContextID, ids.ContextID)
	return &out
}

func stateOf(event a2a.Event) a2a.TaskState {
	switch event := event.(type) {
	case *a2a.Task:
		return event.Status.State
	case *a2a.TaskStatusUpdateEvent:
		return event.Status.State
	}
	return a2a.TaskStateUnspecified
}

func needsCaller(state a2a.TaskState) bool {
	return state == a2a.TaskStateInputRequired || state == a2a.TaskStateAuthRequired
}

// halted says whether nothing more happens until the caller acts.
func halted(state a2a.TaskState) bool { return state.Terminal() || needsCaller(state) }
