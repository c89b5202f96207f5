package acpclient

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	acp "github.com/coder/acp-go-sdk"
)

// ErrLogin is wrapped by the error of an agent that is not logged in.
var ErrLogin = errors.New("the agent is not logged in")

// ErrSpawn is wrapped by the error of an agent whose program could not be run.
var ErrSpawn = errors.New("the agent could not be started")

// StartError is the failure of an agent that was spawned but never became ready.
type StartError struct {
	// Step is the ACP method that failed, or the choice of model or mode.
	Step  string
	cause error
}

// StepMode is the step that sets the asking mode.
const StepMode = "mode selection"

// Declined reports whether the agent answered with an error, as against exiting or hanging.
func (e *StartError) Declined() bool {
	_, declined := errors.AsType[*agentError](e.cause)
	return declined
}

// Restoring reports whether the start failed over an earlier session, which the agent may still have.
func (e *StartError) Restoring() bool {
	return e.Step == acp.AgentMethodSessionResume || e.Step == acp.AgentMethodSessionLoad
}

func (e *StartError) Error() string {
	return fmt.Sprintf("the agent did not start (at %s): %v", e.Step, e.cause)
}

func (e *StartError) Unwrap() error { return e.cause }

// exitError is the end of the agent's process. It quotes the agent's standard error.
type exitError struct{ text string }

func (e *exitError) Error() string { return e.text }

// agentError is an error response.
type agentError struct {
	acp.RequestError
	text string
}

func (e *agentError) Error() string { return e.text }

// ACP gives -32000 to a missing login, but it is also JSON-RPC's code for any
// server error, so the message has to say so too.
var (
	loginCode    = acp.NewAuthRequired(nil).Code
	loginMessage = regexp.MustCompile(`(?i)^authentication required|api key is missing`)
)

// ask makes a call, and gives its failure in words for the caller.
func ask[T any](ctx context.Context, a *Adapter, c *call) (T, error) {
	result, err := request[T](ctx, a.wire, c)
	if errors.Is(err, errUnanswered) {
		if ctx.Err() != nil {
			return result, context.Cause(ctx)
		}
		a.end(fmt.Errorf("%s could not be sent", c.method)) // any real cause is there already
		return result, context.Cause(a.life)
	}
	failure, ok := errors.AsType[*acp.RequestError](err)
	if !ok {
		return result, err
	}
	detail := fmt.Sprintf("error %d: %s", failure.Code, a.events.Quote(failure.Message))
	if data := string(failure.Data); data != "" && data != "null" {
		detail += " " + a.events.Quote(data)
	}
	if failure.Code == loginCode && loginMessage.MatchString(failure.Message) {
		return result, fmt.Errorf("%w (%s). %s", ErrLogin, detail, a.Profile.LoginAdvice)
	}
	return result, &agentError{RequestError: *failure, text: "the agent answered with " + detail}
}
