package a2aagent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Step is one thing that the agent does during a call. Its JSON form is an
// object whose "do" is the constructor's name in lower camel case, such as
// {"do": "append", "id": "answer", "text": "Hello"}.
type Step struct{ spec spec }

type spec struct {
	Do     string              `json:"do"`
	ID     string              `json:"id,omitempty"`
	Text   string              `json:"text,omitempty"`
	State  a2a.TaskState       `json:"state,omitempty"`
	Parts  a2a.ContentParts    `json:"parts,omitempty"`
	Event  *a2a.StreamResponse `json:"event,omitempty"`
	Gate   string              `json:"gate,omitempty"`
	Count  int                 `json:"count,omitempty"`
	MS     float64             `json:"ms,omitempty"`
	Status int                 `json:"status,omitempty"`
	URL    string              `json:"url,omitempty"`
	Reason string              `json:"reason,omitempty"`
}

var stepNames = []string{
	"task", "status", "artifact", "append", "message", "event", "flood", "follow",
	"wait", "open", "sleep", "stall",
	"error", "end", "cut", "reset", "junk", "httpError", "redirect",
}

// MarshalJSON gives the step's JSON form.
func (s Step) MarshalJSON() ([]byte, error) { return json.Marshal(s.spec) }

// UnmarshalJSON reads a step, and refuses one that it would have to ignore.
func (s *Step) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s.spec); err != nil {
		return fmt.Errorf("step %s: %w", data, err)
	}
	switch {
	case !slices.Contains(stepNames, s.spec.Do):
		return fmt.Errorf("step %s: \"do\" must be one of %q", data, stepNames)
	case s.spec.Do == "event" && s.spec.Event == nil:
		return fmt.Errorf("step %s: \"event\" is missing", data)
	case s.spec.Do == "httpError" && (s.spec.Status < 200 || s.spec.Status > 599):
		return fmt.Errorf("step %s: \"status\" must be from 200 to 599", data)
	}
	return nil
}

// Task sends the whole task as it is stored. A new task is SUBMITTED.
func Task() Step { return Step{spec{Do: "task"}} }

// Status sends a status update, with a message unless text is empty.
func Status(state a2a.TaskState, text string) Step {
	return Step{spec{Do: "status", State: state, Text: text}}
}

// Working is Status with the state WORKING.
func Working(text string) Step { return Status(a2a.TaskStateWorking, text) }

// Completed is Status with the state COMPLETED and no message.
func Completed() Step { return Status(a2a.TaskStateCompleted, "") }

// Artifact sends an artifact update that replaces what the id held. The id is
// also the artifact's name. Text, unless empty, comes before the other parts.
func Artifact(id, text string, parts ...*a2a.Part) Step {
	return Step{spec{Do: "artifact", ID: id, Text: text, Parts: parts}}
}

// Append is like [Artifact], but extends what the id holds.
func Append(id, text string, parts ...*a2a.Part) Step {
	return Step{spec{Do: "append", ID: id, Text: text, Parts: parts}}
}

// Message sends a direct Message, which makes no task.
func Message(text string, parts ...*a2a.Part) Step {
	return Step{spec{Do: "message", Text: text, Parts: parts}}
}

// Event sends any event, with its empty task, context and message ids filled
// in. A *a2a.Task replaces the stored task.
func Event(event a2a.Event) Step {
	return Step{spec{Do: "event", Event: &a2a.StreamResponse{Event: event}}}
}

// Flood sends count chunks of one artifact: "0\n", "1\n" and so on, each with
// prefix before it.
func Flood(id string, count int, prefix string) Step {
	return Step{spec{Do: "flood", ID: id, Count: count, Text: prefix}}
}

// Follow sends the stored task, then the events that other calls play for it,
// until it ends or needs the caller. It is what a subscription does unscripted.
func Follow() Step { return Step{spec{Do: "follow"}} }

// Wait holds the script until the gate is opened by [Agent.Open] or by an
// [Open] step. A gate stays open.
func Wait(gate string) Step { return Step{spec{Do: "wait", Gate: gate}} }

// Open opens a gate, for another call's script or for [Agent.Opened].
func Open(gate string) Step { return Step{spec{Do: "open", Gate: gate}} }

// Sleep holds the script for a time.
func Sleep(d time.Duration) Step {
	return Step{spec{Do: "sleep", MS: float64(d) / float64(time.Millisecond)}}
}

// Stall holds the script until the caller hangs up. As the first step, it is a
// server that accepts and never answers.
func Stall() Step { return Step{spec{Do: "stall"}} }

// Error ends the call with an A2A error. The kind is one of the a2a.Err values.
func Error(kind error, text string) Step {
	return Step{spec{Do: "error", Reason: a2a.ErrorReason(kind), Text: text}}
}

// End ends the call in good order, however early: a stream closes, and any
// other call answers with the task so far. Like every step that ends a call, it
// leaves the remaining steps to run without the caller.
func End() Step { return Step{spec{Do: "end"}} }

// Cut closes the connection in the middle of the response. On gRPC, this and
// the other steps that break HTTP end the call with the status Unavailable.
func Cut() Step { return Step{spec{Do: "cut"}} }

// Reset is like [Cut], with a TCP reset. The caller's system may then discard
// events that it has received and not yet read.
func Reset() Step { return Step{spec{Do: "reset"}} }

// Junk writes text into the response as it is. A stream goes on afterwards, so
// this also serves for comments, half frames and hand-made frames. For any
// other call the text is the whole body.
func Junk(text string) Step { return Step{spec{Do: "junk", Text: text}} }

// HTTPError answers with an HTTP status and a plain body. It belongs before the
// first event; later, it can only cut the connection.
func HTTPError(status int, body string) Step {
	return Step{spec{Do: "httpError", Status: status, Text: body}}
}

// Redirect answers 307 with the URL as the location.
func Redirect(url string) Step { return Step{spec{Do: "redirect", URL: url}} }

func (s spec) parts() a2a.ContentParts {
	if s.Text == "" {
		return s.Parts
	}
	return append(a2a.ContentParts{a2a.NewTextPart(s.Text)}, s.Parts...)
}

// event builds the event of a step that is nothing but an event.
func (s spec) event() a2a.Event {
	switch s.Do {
	case "status":
		status := a2a.TaskStatus{State: s.State}
		if parts := s.parts(); len(parts) > 0 {
			status.Message = &a2a.Message{Parts: parts}
		}
		return &a2a.TaskStatusUpdateEvent{Status: status}
	case "artifact", "append":
		artifact := &a2a.Artifact{ID: a2a.ArtifactID(s.ID), Name: s.ID, Parts: s.parts()}
		return &a2a.TaskArtifactUpdateEvent{Artifact: artifact, Append: s.Do == "append"}
	case "message":
		return &a2a.Message{Parts: s.parts()}
	case "event":
		return s.Event.Event
	}
	return nil
}

func (s spec) err() error {
	kinds := []error{
		a2a.ErrInternalError, a2a.ErrParseError, a2a.ErrInvalidRequest, a2a.ErrMethodNotFound,
		a2a.ErrInvalidParams, a2a.ErrServerError, a2a.ErrTaskNotFound, a2a.ErrTaskNotCancelable,
		a2a.ErrPushNotificationNotSupported, a2a.ErrUnsupportedOperation, a2a.ErrUnsupportedContentType,
		a2a.ErrInvalidAgentResponse, a2a.ErrExtendedCardNotConfigured, a2a.ErrExtensionSupportRequired,
		a2a.ErrVersionNotSupported, a2a.ErrUnauthenticated, a2a.ErrUnauthorized,
	}
	found := slices.IndexFunc(kinds, func(kind error) bool { return a2a.ErrorReason(kind) == s.Reason })
	return a2a.NewError(kinds[max(found, 0)], s.Text)
}

// errBroken ends a call whose response a step has taken over.
var errBroken = errors.New("the script broke the connection")
