package upstream

import (
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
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

type faultError struct {
	fault Fault
	err   error
}

func (e *faultError) Error() string { return e.err.Error() }
func (e *faultError) Unwrap() error { return e.err }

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

// plain strips the layers that net/http and the SDK put round our own errors.
func plain(err error) error {
	if known, ok := errors.AsType[*faultError](err); ok {
		return known
	}
	return err
}
