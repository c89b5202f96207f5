package telemetry

import "time"

// The events of this file say where a task's time goes. They are for the traces, and are not logged.

// A Stage is something that a task does or waits for outside its turns. It is the name of a span.
type Stage string

// The stages.
const (
	Queued          Stage = "wait in queue"
	AwaitingAdapter Stage = "wait for adapter"
	StartingAdapter Stage = "start adapter"
	Updating        Stage = "update workspace"
	Restoring       Stage = "restore workspace"
	Saving          Stage = "save workspace"
	Collecting      Stage = "collect changes"
)

// StageEnded is the end of a stage.
type StageEnded struct {
	Stage  Stage
	Began  time.Time
	Failed bool
}

func (StageEnded) log(record) {}

// Begin starts a stage's clock. end emits [StageEnded].
func (s *Stream) Begin(stage Stage) (end func(error)) {
	began := time.Now()
	return func(err error) { s.Emit(StageEnded{Stage: stage, Began: began, Failed: err != nil}) }
}

// MessageDone is the bridge letting go of a message. If its task has neither ended nor
// been parked by then, a shutdown has interrupted it, or it could not be stored.
type MessageDone struct{}

func (MessageDone) log(record) {}

// ModelRequestBegan is the gateway sending a request. A [ModelRequested] with the same Request follows.
type ModelRequestBegan struct{ Request *ModelRequest }

func (ModelRequestBegan) log(record) {}

// ModelRequest is a request to a model. API is "anthropic", "openai" or "gemini".
type ModelRequest struct{ API, Host, Model string }
