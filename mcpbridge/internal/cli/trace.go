package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/tracing"
	"github.com/ambassy/ambassy/shared/tracing/export"
)

// trace gives a command a span, below the one in TRACEPARENT. end takes the command's error, and sends the spans.
func (sh *shell) trace(cmd *cobra.Command, env *config.Env) (_ context.Context, end func(error)) {
	traces, flush := export.Start(cmd.Context(), sh.rt.Name, env, sh.rt.Report)
	process := config.NewEnv(sh.rt.Environ()...) // a parent in the env file would be that of every command
	ctx := tracing.Continue(cmd.Context(), process.Get("TRACEPARENT"), process.Get("TRACESTATE"))
	ctx, span := traces.Tracer(tracing.Scope).Start(ctx, cmd.CommandPath())
	return ctx, func(err error) {
		switch {
		case err != nil || *sh.exit == exitFailed:
			tracing.Fail(span, "failed")
		case *sh.exit == exitTruncated:
			tracing.Fail(span, "truncated")
		}
		span.End()
		flush()
	}
}
