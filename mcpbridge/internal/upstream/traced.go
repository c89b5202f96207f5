package upstream

import (
	"context"
	"iter"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/shared/tracing"
	"github.com/ambassy/ambassy/shared/tracing/a2aspan"
)

// tracedClient gives each request a span. The transports name that span in the request's headers.
type tracedClient struct {
	next  client
	about []attribute.KeyValue
}

func (a *Agent) traced(e *Endpoint) tracedClient {
	address := origin(e.address)
	port, _ := strconv.Atoi(address[strings.LastIndex(address, ":")+1:])
	return tracedClient{e.client, []attribute.KeyValue{
		tracing.Text("gen_ai.agent.name", a.Alias), tracing.Text("a2a.protocol.version", string(e.Interface.ProtocolVersion)),
		tracing.Text("server.address", e.address.Hostname()), attribute.Int("server.port", port),
	}}
}

func (c tracedClient) start(ctx context.Context, method string) (context.Context, trace.Span) {
	return tracing.Child(ctx, method, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(c.about...))
}

func (c tracedClient) send(ctx context.Context, request *a2a.SendMessageRequest, streamed bool) iter.Seq2[a2a.Event, error] {
	method := "SendMessage"
	if streamed {
		method = "SendStreamingMessage"
	}
	return a2aspan.Stream(ctx, c.start, method, request, func(ctx context.Context, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
		return c.next.send(ctx, request, streamed)
	})
}

func (c tracedClient) SubscribeToTask(ctx context.Context, request *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return a2aspan.Stream(ctx, c.start, "SubscribeToTask", request, c.next.SubscribeToTask)
}

func (c tracedClient) GetTask(ctx context.Context, request *a2a.GetTaskRequest) (*a2a.Task, error) {
	return a2aspan.Call(ctx, c.start, "GetTask", request, c.next.GetTask)
}

func (c tracedClient) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return a2aspan.Call(ctx, c.start, "CancelTask", request, c.next.CancelTask)
}

func (c tracedClient) ListTasks(ctx context.Context, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return a2aspan.Call(ctx, c.start, "ListTasks", request, c.next.ListTasks)
}

// ErrorType is the error.type of a span.
func (e *faultError) ErrorType() string { return string(e.fault) }

// ErrorType is the error.type of a span.
func (TimeoutError) ErrorType() string { return "timeout" }
