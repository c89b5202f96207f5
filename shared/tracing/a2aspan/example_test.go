package a2aspan_test

import (
	"context"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/shared/tracing/a2aspan"
)

func ExampleCall() {
	spans := tracetest.NewSpanRecorder()
	tracer := sdk.NewTracerProvider(sdk.WithSpanProcessor(spans)).Tracer("example")
	start := func(ctx context.Context, method string) (context.Context, trace.Span) {
		return tracer.Start(ctx, method, trace.WithSpanKind(trace.SpanKindClient))
	}
	getTask := func(context.Context, *a2a.GetTaskRequest) (*a2a.Task, error) { return nil, a2a.ErrTaskNotFound }

	_, _ = a2aspan.Call(context.Background(), start, "GetTask", &a2a.GetTaskRequest{ID: "t1"}, getTask)
	for _, attribute := range spans.Ended()[0].Attributes() {
		fmt.Println(attribute.Key, attribute.Value.AsString())
	}
	// Output:
	// a2a.method.name GetTask
	// a2a.task.id t1
	// error.type TASK_NOT_FOUND
}
