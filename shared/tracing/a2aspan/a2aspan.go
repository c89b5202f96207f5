// Package a2aspan puts a span round an A2A request, on the client's side or the
// server's, as OpenTelemetry's conventions for A2A describe it.
package a2aspan

import (
	"context"
	"errors"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/shared/tracing"
)

// A Starter starts the span of a method, such as "SendMessage".
type Starter func(ctx context.Context, method string) (context.Context, trace.Span)

// Call makes a request that has one answer.
func Call[In, Out any](ctx context.Context, start Starter, method string, request In, do func(context.Context, In) (Out, error)) (Out, error) {
	ctx, s := begin(ctx, start, method, request)
	defer s.end()
	answer, err := do(ctx, request)
	if s.failure = errorType(ctx, err); err == nil {
		s.note(answer)
		if s.state != a2a.TaskStateUnspecified {
			s.SetAttributes(tracing.Text("a2a.task.state", string(s.state)))
		}
	}
	return answer, err
}

// Stream makes a request that is answered with events. Its span lasts while they are read.
func Stream[In any](ctx context.Context, start Starter, method string, request In, do func(context.Context, In) iter.Seq2[a2a.Event, error]) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		ctx, s := begin(ctx, start, method, request)
		defer s.end()
		var failure error
		for event, err := range do(ctx, request) {
			if err == nil {
				s.note(event)
			} else if !s.answered || ctx.Err() == nil { // a client may stop following a task at any time
				failure = err
			}
			if !yield(event, err) {
				break
			}
		}
		s.failure = errorType(ctx, failure)
	}
}

// span gathers what a request and its answers say, and records that at its end.
type span struct {
	trace.Span
	sends, answered bool
	task            a2a.TaskInfo
	state           a2a.TaskState
	failure         string
}

func begin(ctx context.Context, start Starter, method string, request any) (context.Context, *span) {
	s := &span{failure: "panic"} // until the request returns
	ctx, s.Span = start(ctx, method)
	s.SetAttributes(attribute.String("a2a.method.name", method))
	switch request := request.(type) {
	case *a2a.SendMessageRequest:
		if s.sends = true; request != nil && request.Message != nil {
			s.task = request.Message.TaskInfo()
			s.SetAttributes(tracing.Text("a2a.message.id", request.Message.ID))
		}
	case *a2a.GetTaskRequest:
		s.task.TaskID = request.ID
	case *a2a.CancelTaskRequest:
		s.task.TaskID = request.ID
	case *a2a.SubscribeToTaskRequest:
		s.task.TaskID = request.ID
	}
	return ctx, s
}

func (s *span) note(answer any) {
	s.answered = true
	switch answer := answer.(type) {
	case *a2a.Task:
		if answer != nil {
			s.task, s.state = answer.TaskInfo(), answer.Status.State
		}
	case *a2a.TaskStatusUpdateEvent:
		s.task, s.state = answer.TaskInfo(), answer.Status.State
	case *a2a.Message:
		s.task.ContextID = answer.ContextID
	}
}

func (s *span) end() {
	if s.IsRecording() && s.task.TaskID != "" {
		s.SetAttributes(tracing.Text("a2a.task.id", string(s.task.TaskID)))
	}
	if s.IsRecording() && s.task.ContextID != "" {
		s.SetAttributes(tracing.Text("gen_ai.conversation.id", s.task.ContextID))
	}
	// To read a task that has failed is no failure. To have sent its message is.
	if s.failure == "" && s.sends && (s.state == a2a.TaskStateFailed || s.state == a2a.TaskStateRejected) {
		s.failure = string(s.state)
	}
	tracing.End(s.Span, s.failure)
}

// errorType is the protocol's reason if there is one, or else what the error calls itself.
func errorType(ctx context.Context, err error) string {
	if err == nil {
		return ""
	}
	if reason := a2a.ErrorReason(err); reason != a2a.ErrorReason(a2a.ErrInternalError) || errors.Is(err, a2a.ErrInternalError) {
		return reason
	}
	var named interface{ ErrorType() string }
	switch {
	case errors.As(context.Cause(ctx), &named):
	case ctx.Err() != nil:
		return "canceled"
	case !errors.As(err, &named):
		return "_OTHER"
	}
	return named.ErrorType()
}
