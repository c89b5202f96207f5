package a2aserver

import (
	"context"
	"iter"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/check"
	"github.com/ambassy/ambassy/shared/tracing"
	"github.com/ambassy/ambassy/shared/tracing/a2aspan"
)

// traced is the [a2asrv.RequestHandler] that gives each request a span. It stands behind
// the bindings, so it is the same for all of them, and behind the guards, so no stranger makes spans.
type traced struct {
	next   a2asrv.RequestHandler
	tracer trace.Tracer
}

func (o Options) traced(next a2asrv.RequestHandler) traced {
	if o.TracerProvider == nil {
		o.TracerProvider = otel.GetTracerProvider()
	}
	return traced{next, o.TracerProvider.Tracer(tracing.Scope)}
}

func (t traced) start(ctx context.Context, method string) (context.Context, trace.Span) {
	// An HTTP server of the program's own may have read the headers, and started a span.
	if call, ok := a2asrv.CallContextFrom(ctx); ok && !trace.SpanContextFromContext(ctx).IsValid() {
		parent, _ := call.ServiceParams().Get(tracing.ParentKey)
		state, _ := call.ServiceParams().Get(tracing.StateKey)
		ctx = tracing.Continue(ctx, strings.Join(parent, ","), strings.Join(state, ","))
	}
	return t.tracer.Start(ctx, method, trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(tracing.Text("a2a.protocol.version", string(check.VersionIn(ctx)))))
}

func (t traced) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	return a2aspan.Call(ctx, t.start, "SendMessage", req, t.next.SendMessage)
}

func (t traced) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return a2aspan.Stream(ctx, t.start, "SendStreamingMessage", req, t.next.SendStreamingMessage)
}

func (t traced) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return a2aspan.Stream(ctx, t.start, "SubscribeToTask", req, t.next.SubscribeToTask)
}

func (t traced) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	return a2aspan.Call(ctx, t.start, "GetTask", req, t.next.GetTask)
}

func (t traced) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return a2aspan.Call(ctx, t.start, "ListTasks", req, t.next.ListTasks)
}

func (t traced) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return a2aspan.Call(ctx, t.start, "CancelTask", req, t.next.CancelTask)
}

func (t traced) GetTaskPushConfig(ctx context.Context, req *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return a2aspan.Call(ctx, t.start, "GetTaskPushNotificationConfig", req, t.next.GetTaskPushConfig)
}

func (t traced) ListTaskPushConfigs(ctx context.Context, req *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return a2aspan.Call(ctx, t.start, "ListTaskPushNotificationConfigs", req, t.next.ListTaskPushConfigs)
}

func (t traced) CreateTaskPushConfig(ctx context.Context, req *a2a.PushConfig) (*a2a.PushConfig, error) {
	return a2aspan.Call(ctx, t.start, "CreateTaskPushNotificationConfig", req, t.next.CreateTaskPushConfig)
}

func (t traced) DeleteTaskPushConfig(ctx context.Context, req *a2a.DeleteTaskPushConfigRequest) error {
	_, err := a2aspan.Call(ctx, t.start, "DeleteTaskPushNotificationConfig", req, func(ctx context.Context, req *a2a.DeleteTaskPushConfigRequest) (any, error) {
		return nil, t.next.DeleteTaskPushConfig(ctx, req)
	})
	return err
}

func (t traced) GetExtendedAgentCard(ctx context.Context, req *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return a2aspan.Call(ctx, t.start, "GetExtendedAgentCard", req, t.next.GetExtendedAgentCard)
}
