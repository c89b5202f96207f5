package a2ajson

import (
	"errors"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Members are in the SDK's order. Stored digests depend on that of a message.

// ErrOneEvent is the fault of an [a2a.StreamResponse] that holds no event, or several.
var ErrOneEvent = errors.New("an event is exactly one of message, task, statusUpdate and artifactUpdate")

func (e *encoder) event(event a2a.Event) {
	e.open("{")
	switch event := event.(type) {
	case *a2a.Message:
		e.field("message").message(event)
	case *a2a.Task:
		e.field("task").task(event)
	case *a2a.TaskStatusUpdateEvent:
		e.field("statusUpdate").statusUpdate(event)
	case *a2a.TaskArtifactUpdateEvent:
		e.field("artifactUpdate").artifactUpdate(event)
	default:
		e.fail(ErrOneEvent)
	}
	e.close("}")
}

// begin opens an object, or writes null in its place.
func (e *encoder) begin(exists bool) bool {
	if exists {
		e.open("{")
	} else {
		e.raw("null")
	}
	return exists
}

func (e *encoder) statusUpdate(update *a2a.TaskStatusUpdateEvent) {
	if !e.begin(update != nil) {
		return
	}
	e.field("contextId").text(update.ContextID)
	e.field("status").status(update.Status)
	e.field("taskId").text(string(update.TaskID))
	e.metadata(update.Metadata)
	e.close("}")
}

func (e *encoder) artifactUpdate(update *a2a.TaskArtifactUpdateEvent) {
	if !e.begin(update != nil) {
		return
	}
	e.optionalFlag("append", update.Append)
	e.field("artifact").artifact(update.Artifact)
	e.field("contextId").text(update.ContextID)
	e.optionalFlag("lastChunk", update.LastChunk)
	e.field("taskId").text(string(update.TaskID))
	e.metadata(update.Metadata)
	e.close("}")
}

func (e *encoder) page(page *a2a.ListTasksResponse) {
	if !e.begin(page != nil) {
		return
	}
	list(e.field("tasks"), page.Tasks, (*encoder).task)
	e.field("totalSize").raw(strconv.Itoa(page.TotalSize))
	e.field("pageSize").raw(strconv.Itoa(page.PageSize))
	e.field("nextPageToken").text(page.NextPageToken)
	e.close("}")
}

func (e *encoder) task(task *a2a.Task) {
	if !e.begin(task != nil) {
		return
	}
	e.field("id").text(string(task.ID))
	optionalList(e, "artifacts", task.Artifacts, (*encoder).artifact)
	e.field("contextId").text(task.ContextID)
	optionalList(e, "history", task.History, (*encoder).message)
	e.metadata(task.Metadata)
	e.field("status").status(task.Status)
	e.close("}")
}

func (e *encoder) status(status a2a.TaskStatus) {
	e.open("{")
	if status.Message != nil {
		e.field("message").message(status.Message)
	}
	e.field("state").text(status.State.String())
	if status.Timestamp != nil {
		e.field("timestamp").text(status.Timestamp.UTC().Format("2006-01-02T15:04:05.000Z"))
	}
	e.close("}")
}

func (e *encoder) message(message *a2a.Message) {
	if !e.begin(message != nil) {
		return
	}
	e.field("messageId").text(message.ID)
	e.optionalText("contextId", message.ContextID)
	optionalList(e, "extensions", message.Extensions, anyText)
	e.metadata(message.Metadata)
	list(e.field("parts"), message.Parts, (*encoder).part)
	optionalList(e, "referenceTaskIds", message.ReferenceTasks, anyText)
	e.field("role").text(message.Role.String())
	e.optionalText("taskId", string(message.TaskID))
	e.close("}")
}

func (e *encoder) artifact(artifact *a2a.Artifact) {
	if !e.begin(artifact != nil) {
		return
	}
	e.field("artifactId").text(string(artifact.ID))
	e.optionalText("description", artifact.Description)
	optionalList(e, "extensions", artifact.Extensions, anyText)
	e.metadata(artifact.Metadata)
	e.optionalText("name", artifact.Name)
	list(e.field("parts"), artifact.Parts, (*encoder).part)
	e.close("}")
}

func (e *encoder) part(part *a2a.Part) {
	if !e.begin(part != nil) {
		return
	}
	switch content := part.Content.(type) {
	case a2a.Text:
		e.field("text").text(string(content))
	case a2a.Raw:
		e.field("raw").bytes(content)
	case a2a.Data:
		e.field("data").value(content.Value)
	case a2a.URL:
		e.optionalText("url", string(content))
	}
	e.optionalText("filename", part.Filename)
	e.optionalText("mediaType", part.MediaType)
	e.metadata(part.Metadata)
	e.close("}")
}
