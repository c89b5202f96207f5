// Package export sends a program's spans to an OpenTelemetry collector, as the standard
// OTEL_* variables say. Without them it sends nothing.
package export

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

const (
	// flushTimeout is the longest that a collector can hold up an exit.
	flushTimeout   = 2 * time.Second
	reportInterval = 10 * time.Minute
)

// Start returns the provider of a service's spans, and the function that sends the last of them.
// Call it before the program starts any child: the variables are in the real environment while it runs.
//
// With no collector the provider records nothing, and still passes a caller's trace on. The same
// goes for a variable that cannot be used, which is told to report, as the collector's faults are.
func Start(ctx context.Context, name string, env *config.Env, report func(error)) (_ trace.TracerProvider, stop func()) {
	variables, err := readVariables(env)
	var provider *sdk.TracerProvider
	faults := &reporter{report: report, masker: safetext.NewMasker(Secrets(env)...)}
	if err == nil && variables != nil {
		provider, err = newProvider(ctx, name, variables, faults)
	}
	if err != nil {
		faults.tell("no traces are sent", err)
	}
	if provider == nil {
		return noop.NewTracerProvider(), func() {}
	}
	return provider, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if provider.Shutdown(ctx) != nil {
			faults.tell(lost, fmt.Errorf("the collector did not take them within %v", flushTimeout))
		}
	}
}

func newProvider(ctx context.Context, name string, variables variables, faults *reporter) (*sdk.TracerProvider, error) {
	defer variables.setForProcess()()
	described, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", name), attribute.String("service.version", service.Version())),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, errors.New("OTEL_RESOURCE_ATTRIBUTES must be name=value pairs with commas between")
	}
	var exporter sdk.SpanExporter
	if variables[protocolName] == "grpc" {
		exporter, err = otlptracegrpc.New(ctx)
	} else {
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return nil, err
	}
	// When its queue is full the batcher drops a span, so no work ever waits for the collector.
	return sdk.NewTracerProvider(sdk.WithResource(described), sdk.WithBatcher(reportingExporter{exporter, faults})), nil
}

var processEnv sync.Mutex

// setForProcess makes these the only OTEL_* variables of the process, until restore is called. The SDK
// reads nothing but the real environment, where no secret of the env file may stay.
func (v variables) setForProcess() (restore func()) {
	processEnv.Lock()
	before := otelOf(os.Environ())
	v.replace(before)
	return func() {
		before.replace(v)
		processEnv.Unlock()
	}
}

func (v variables) replace(old variables) {
	for name := range old {
		_ = os.Unsetenv(name)
	}
	for name, value := range v {
		_ = os.Setenv(name, value) // only a NUL is refused, and neither source can hold one
	}
}

const lost = "traces are being lost"

// reportingExporter keeps its errors from the SDK, which would print each one.
type reportingExporter struct {
	sdk.SpanExporter
	faults *reporter
}

func (e reportingExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.faults.tell(lost, err)
	}
	return nil
}

// reporter passes on one fault in each reportInterval.
type reporter struct {
	report func(error)
	masker *safetext.Masker // a collector may quote the headers that it refuses

	mu   sync.Mutex
	next time.Time
}

func (r *reporter) tell(effect string, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); !now.Before(r.next) {
		r.next = now.Add(reportInterval)
		text := strings.Join(strings.Fields(r.masker.Mask(cause.Error())), " ")
		r.report(fmt.Errorf("%s: %s", effect, safetext.Shorten(text, 500)))
	}
}
