package tracing_test

import (
	"context"
	"fmt"

	"github.com/ambassy/ambassy/shared/tracing"
)

// With no collector a span records nothing, and the caller's trace is still passed on.
func Example() {
	ctx := tracing.Continue(context.Background(), "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "")
	ctx, span := tracing.Child(ctx, "count words")
	defer span.End()

	fmt.Println(tracing.ID(ctx))
	fmt.Println(tracing.Headers(ctx))
	fmt.Println(tracing.Text("gen_ai.conversation.id", "not UTF-8: \xff").Value.AsString())
	// Output:
	// 4bf92f3577b34da6a3ce929d0e0e4736
	// map[traceparent:00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01]
	// not UTF-8: \xff
}
