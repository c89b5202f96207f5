package harness

import (
	"iter"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

// Turn is what a caller has seen of a task. The zero value takes events through Add.
// The methods that read on or end the test are for a turn that [A2A] gave.
type Turn struct {
	TaskID    a2a.TaskID
	ContextID string
	// Status is the last one seen.
	Status a2a.TaskStatus
	Events []a2a.Event
	// Task is set when the turn comes from Get or Cancel.
	Task *a2a.Task

	artifacts parts.Gatherer
	t         T
	next      func() (a2a.Event, error, bool)
}

// TurnOf gives a turn whose only event is the task.
func TurnOf(task *a2a.Task) *Turn {
	turn := &Turn{Task: task, next: func() (a2a.Event, error, bool) { return nil, nil, false }}
	turn.Add(task)
	return turn
}

// Collect reads a stream to its end. On an error it still gives what came.
func Collect(stream iter.Seq2[a2a.Event, error]) (*Turn, error) {
	turn := &Turn{}
	for event, err := range stream {
		if err != nil {
			return turn, err
		}
		turn.Add(event)
	}
	return turn, nil
}

// Add takes in one event.
func (t *Turn) Add(event a2a.Event) {
	t.Events = append(t.Events, event)
	t.TaskID, t.ContextID = event.TaskInfo().TaskID, event.TaskInfo().ContextID
	switch event := event.(type) {
	case *a2a.Task:
		t.Status = event.Status
		t.artifacts.Put(event.Artifacts...)
	case *a2a.TaskStatusUpdateEvent:
		t.Status = event.Status
	case *a2a.TaskArtifactUpdateEvent:
		t.artifacts.Add(event)
	}
}

// State gives the last state seen.
func (t *Turn) State() a2a.TaskState { return t.Status.State }

// StatusText gives the text of the last status.
func (t *Turn) StatusText() string { return parts.MessageText(t.Status.Message) }

// Course gives the events as words, with repeats left out, such as
// "SUBMITTED WORKING artifact COMPLETED".
func (t *Turn) Course() string {
	var words []string
	for _, event := range t.Events {
		word := "message"
		switch event := event.(type) {
		case *a2a.Task:
			word = ShortState(event.Status.State)
		case *a2a.TaskStatusUpdateEvent:
			word = ShortState(event.Status.State)
		case *a2a.TaskArtifactUpdateEvent:
			word = "artifact"
		}
		words = append(words, word)
	}
	return strings.Join(slices.Compact(words), " ")
}

// ShortState gives a state without its TASK_STATE_ prefix.
func ShortState(state a2a.TaskState) string { return strings.TrimPrefix(string(state), "TASK_STATE_") }

// Progress gives the messages of the WORKING updates whose metadata, or whose
// message's, has this kind: "tool", "plan" or "thought". An empty kind gives all.
func (t *Turn) Progress(kind string) []*a2a.Message {
	var messages []*a2a.Message
	for _, event := range t.Events {
		update, ok := event.(*a2a.TaskStatusUpdateEvent)
		if !ok || update.Status.State != a2a.TaskStateWorking || update.Status.Message == nil {
			continue
		}
		if message := update.Status.Message; kind == "" || update.Metadata["kind"] == kind || message.Metadata["kind"] == kind {
			messages = append(messages, message)
		}
	}
	return messages
}

// Artifacts gives the artifacts, put together from their updates.
func (t *Turn) Artifacts() []*a2a.Artifact { return t.artifacts.Artifacts() }

// Artifact gives the last artifact with this name, or nil.
func (t *Turn) Artifact(name string) (found *a2a.Artifact) {
	for _, artifact := range t.Artifacts() {
		if artifact.Name == name {
			found = artifact
		}
	}
	return found
}

// Answer gives the text of acpbridge's artifact acp-answer.
func (t *Turn) Answer() string {
	if artifact := t.Artifact("acp-answer"); artifact != nil {
		return parts.TextOf(artifact.Parts)
	}
	return ""
}

// AnswerData decodes the data part that ends acp-answer.
func (t *Turn) AnswerData(into any) error {
	artifact := t.Artifact("acp-answer")
	if artifact == nil {
		return parts.ErrNoData
	}
	return parts.DecodeData(artifact.Parts, into)
}

// read takes in one event, and reports false at the stream's end.
func (t *Turn) read() bool {
	t.t.Helper()
	event, err, ok := t.next()
	if err != nil {
		t.t.Fatalf("the stream failed after %q: %v", t.Course(), err)
	}
	if ok {
		t.Add(event)
	}
	return ok
}

// Until reads events until a condition holds.
func (t *Turn) Until(what string, holds func() bool) *Turn {
	t.t.Helper()
	for !holds() {
		if !t.read() {
			t.t.Fatalf("the stream ended before %s: %q, status %q", what, t.Course(), t.StatusText())
		}
	}
	return t
}

// UntilState reads events until the task is in a state.
func (t *Turn) UntilState(state a2a.TaskState) *Turn {
	t.t.Helper()
	return t.Until(ShortState(state), func() bool { return t.State() == state })
}

// UntilAnswer reads events until acp-answer holds the text.
func (t *Turn) UntilAnswer(text string) *Turn {
	t.t.Helper()
	return t.Until("the answer "+text, func() bool { return strings.Contains(t.Answer(), text) })
}

// Finish reads the stream to its end.
func (t *Turn) Finish() *Turn {
	t.t.Helper()
	for more := true; more; {
		more = t.read()
	}
	return t
}

// Want requires a state, and that the status text holds each of the phrases.
func (t *Turn) Want(state a2a.TaskState, phrases ...string) *Turn {
	t.t.Helper()
	if t.State() != state {
		t.t.Fatalf("the task went %q with the status %q, want %s", t.Course(), t.StatusText(), ShortState(state))
	}
	for _, phrase := range phrases {
		if !strings.Contains(t.StatusText(), phrase) {
			t.t.Fatalf("the status %q lacks %q", t.StatusText(), phrase)
		}
	}
	return t
}

// Session gives acp-answer's "session": new, live, resumed or restarted.
func (t *Turn) Session() string {
	t.t.Helper()
	var data struct{ Session string }
	Check(t.t, t.AnswerData(&data))
	return data.Session
}
