package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/ambassy/ambassy/shared/safetext"
)

// Fault says what a failed call means for the work that it asked for.
type Fault string

// The faults, which are also the "kind" of the upstream error metric.
const (
	// Unreachable: the request never left.
	Unreachable Fault = "unreachable"
	// Refused: the agent understood the request and turned it down.
	Refused Fault = "refused"
	// Broken: the request may or may not have been acted on.
	Broken Fault = "broken"
)

var failures = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "mcpbridge_upstream_errors_total",
	Help: "Requests to agents that failed: unreachable, refused or broken.",
}, []string{"agent", "kind"})

type faultError struct {
	fault Fault
	text  string
	cause error
}

func (e *faultError) Error() string { return e.text }
func (e *faultError) Unwrap() error { return e.cause }

func faultf(fault Fault, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &faultError{fault, err.Error(), err}
}

// TimeoutError is an agent's failure to answer within Options.RequestTimeout.
type TimeoutError time.Duration

func (e TimeoutError) Error() string {
	return "the agent did not answer within " + time.Duration(e).String() + " (MCP_REQUEST_TIMEOUT_MS)"
}

// refusals are the protocol errors that an agent gives before it starts work.
// An internal error is not among them: it can come at any point.
var refusals = []error{
	a2a.ErrParseError, a2a.ErrInvalidRequest, a2a.ErrMethodNotFound, a2a.ErrInvalidParams,
	a2a.ErrTaskNotFound, a2a.ErrTaskNotCancelable, a2a.ErrUnsupportedOperation,
	a2a.ErrUnsupportedContentType, a2a.ErrExtensionSupportRequired, a2a.ErrVersionNotSupported,
	a2a.ErrUnauthenticated, a2a.ErrUnauthorized,
}

// FaultOf classifies an error from an Agent. In doubt it says Broken.
func FaultOf(err error) Fault {
	if known, ok := errors.AsType[*faultError](err); ok {
		return known.fault
	}
	for _, refusal := range refusals {
		if errors.Is(err, refusal) {
			return Refused
		}
	}
	return Broken
}

// Unsupported reports whether the agent lacks the operation.
func Unsupported(err error) bool {
	return errors.Is(err, a2a.ErrUnsupportedOperation) || errors.Is(err, a2a.ErrMethodNotFound)
}

// Permanent reports whether reading again is not worth the caller's time.
func Permanent(err error) bool {
	return errors.As(err, new(TimeoutError)) || errors.Is(err, a2a.ErrTaskNotFound)
}

// failed counts a failure, unless the caller caused it by ending ctx. It hides
// a secret where the agent quotes it, since errors reach the log and the model.
func (a *Agent) failed(ctx context.Context, err error) error {
	if (ctx.Err() == nil || errors.As(err, new(TimeoutError))) && !Unsupported(err) {
		failures.WithLabelValues(a.Alias, string(FaultOf(err))).Inc()
	}
	err, secrets := plain(err), a.target.secrets()
	if slices.ContainsFunc(secrets, func(secret string) bool { return secret != "" && strings.Contains(err.Error(), secret) }) {
		return &faultError{FaultOf(err), safetext.NewMasker(secrets...).Mask(err.Error()), err}
	}
	return err
}

// plain strips the layers that net/http and the SDK put round our own errors.
func plain(err error) error {
	if known, ok := errors.AsType[*faultError](err); ok {
		return known
	}
	return err
}
