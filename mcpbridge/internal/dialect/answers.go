package dialect

import (
	"errors"
	"io"
	"iter"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

var errNothing = errors.New("the agent's answer is empty")

// Events reads the answer to a message or a subscription, streamed or not. It ends at the first error.
func Events(body io.Reader) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		s := stream{byIndex: map[string]a2a.ArtifactID{}}
		for result, err := range results(body) {
			if err != nil {
				yield(nil, err)
				return
			}
			for sent := range result.all {
				if sent.isFiller() {
					continue
				}
				events, err := s.events(sent)
				if err != nil {
					yield(nil, err)
					return
				}
				for _, event := range events {
					if !yield(event, nil) {
						return
					}
				}
			}
		}
	}
}

// Task reads the answer to a read or a cancel. If that is a stream, it adds the
// events up, for as long as the task is at work.
func Task(body io.Reader) (*a2a.Task, error) {
	var (
		task   *a2a.Task
		output parts.Gatherer
	)
	for event, err := range Events(body) {
		if err != nil {
			return nil, err
		}
		if task == nil {
			task = &a2a.Task{ID: event.TaskInfo().TaskID, ContextID: event.TaskInfo().ContextID}
		} else if id := event.TaskInfo().TaskID; id != "" && id != task.ID {
			continue
		}
		switch event := event.(type) {
		case *a2a.Task:
			output.Put(event.Artifacts...)
			task.Status, task.History, task.Metadata = event.Status, event.History, event.Metadata
		case *a2a.TaskStatusUpdateEvent:
			task.Status = event.Status
		case *a2a.TaskArtifactUpdateEvent:
			output.Add(event)
		case *a2a.Message:
			if task.Status.State == "" {
				return nil, notA("a task", parts.MessageText(event))
			}
			task.History = append(task.History, event)
		}
		if state := task.Status.State; state != "" && state != a2a.TaskStateSubmitted && state != a2a.TaskStateWorking {
			break
		}
	}
	if task == nil {
		return nil, errNothing
	}
	task.Artifacts = output.Artifacts()
	return task, nil
}

// Tasks reads a page of a list.
func Tasks(body io.Reader) (*a2a.ListTasksResponse, error) {
	result, err := firstResult(body)
	if err != nil {
		return nil, err
	}
	o := objectOf(result)
	listed, bare := result.([]any)
	if !bare {
		listed = list(o["tasks"])
		// ProtoJSON leaves an empty list out.
		if listed == nil && (o == nil || len(o) > 0 && o.get(field{"nextpagetoken", "pagesize", "totalsize"}) == nil) {
			return nil, notA("a list of tasks", result)
		}
	}
	page := &a2a.ListTasksResponse{NextPageToken: word(o["nextpagetoken"])}
	page.TotalSize, _ = strconv.Atoi(word(o["totalsize"]))
	for _, value := range listed {
		if value == nil {
			continue
		}
		kind, task := identify(objectOf(value))
		if kind != kindTask && !hasState(task) {
			return nil, notA("a task", value)
		}
		page.Tasks = append(page.Tasks, taskOf(task))
	}
	return page, nil
}

func firstResult(body io.Reader) (any, error) {
	for result, err := range results(body) {
		return result.value, err
	}
	return nil, errNothing
}

// results takes the frames of a body out of their JSON-RPC envelopes, if they have any.
func results(body io.Reader) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		for frame, err := range frames(body, MaxBytes) {
			if err != nil {
				yield(item{}, err)
				return
			}
			values := []any{frame.value}
			if batch, ok := frame.value.([]any); ok && len(batch) > 0 && isEnvelope(objectOf(batch[0])) {
				values = batch
			}
			for _, value := range values {
				result, err := open(frame.name, value)
				if (result.value != nil || err != nil) && (!yield(result, err) || err != nil) {
					return
				}
			}
		}
	}
}

// open gives neither a result nor an error for a frame that holds no news.
func open(name string, value any) (item, error) {
	o := objectOf(value)
	switch {
	case isEnvelope(o) && isSet(o["error"]):
		return item{}, errorOf(o["error"])
	case isEnvelope(o) && o["params"] != nil: // an event as a notification
		value = o["params"]
	case isEnvelope(o):
		value = o["result"]
	}
	inner := objectOf(value)
	if inner["jsonrpc"] != nil { // a proxy wrapped the agent's envelope
		return open(name, value)
	}
	text, isText := value.(string)
	kind, fields := identify(inner)
	switch {
	case name == "error" && (kind == kindUnknown || kind == kindMessage), kind == kindUnknown && fold(word(o.get(fieldKind))) == "error":
		return item{}, errorOf(value)
	case kind == kindUnknown && isSet(inner["error"]):
		return item{}, errorOf(inner["error"])
	case kind == kindUnknown && fillers[name] && !holdsText(inner), isText && fillers[fold(text)]:
		return item{}, nil
	}
	return item{value, kind, fields}, nil
}

func isEnvelope(o object) bool {
	return o["jsonrpc"] != nil || (o["result"] != nil || o["error"] != nil) && shapeOf(o) == kindUnknown
}

// isSet is false for what a server writes into a field that it always sends.
func isSet(value any) bool {
	o := objectOf(value)
	return value != nil && value != false && value != "" && (o == nil || len(o) > 0)
}

// all gives the item itself, or the items of a stream that was gathered into an array.
func (it item) all(yield func(item) bool) {
	values, isArray := it.value.([]any)
	if !isArray {
		yield(it)
	}
	for _, value := range values {
		if !yield(itemOf(value)) {
			return
		}
	}
}

// isFiller reports whether an item only keeps a stream open or marks its end.
func (it item) isFiller() bool {
	o := it.fields
	return it.value == nil || it.kind == kindUnknown && o != nil && (len(o) == 0 || fillers[fold(word(o.get(fieldKind)))] && !holdsText(o))
}

func holdsText(o object) bool { return o.get(fieldParts) != nil || o.get(fieldStray) != nil }
