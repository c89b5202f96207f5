package export_test

import (
	"context"
	"fmt"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/tracing/export"
)

// A program would pass config.ReadEnv(os.Environ(), ""), and give the provider to its a2aserver.Options.
func ExampleStart() {
	env := config.NewEnv("OTEL_TRACES_EXPORTER=zipkin")
	provider, flush := export.Start(context.Background(), "shout", env, func(err error) { fmt.Println(err) })
	defer flush()

	_, span := provider.Tracer("shout").Start(context.Background(), "work")
	defer span.End()
	fmt.Println(span.IsRecording())
	// Output:
	// no traces are sent: OTEL_TRACES_EXPORTER must be otlp or none
	// false
}
