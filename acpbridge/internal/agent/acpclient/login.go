package acpclient

import (
	"context"
	"encoding/json"
	"errors"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// askToOpen makes or restores a session, and authenticates if the agent wants that first.
func (a *Adapter) askToOpen(ctx context.Context, method string, params any) (opened, error) {
	for {
		session, err := ask[opened](ctx, a, &call{method: method, params: params})
		if !mayWantLogin(err) || !a.authenticate(ctx) {
			return session, err
		}
	}
}

func mayWantLogin(err error) bool {
	failure, declined := errors.AsType[*agentError](err)
	return errors.Is(err, ErrLogin) || declined && (failure.Code == loginCode || loginMessage.MatchString(failure.Message))
}

// authenticate tries the ways that need no person, each once in the adapter's life, until the agent takes one.
func (a *Adapter) authenticate(ctx context.Context) bool {
	for len(a.logins) > 0 {
		id := a.logins[0]
		a.logins = a.logins[1:]
		_, err := ask[json.RawMessage](ctx, a, &call{method: acp.AgentMethodAuthenticate, params: acp.AuthenticateRequest{MethodId: id}})
		if err == nil {
			return true
		}
		a.events.Emit(telemetry.Trouble{Kind: telemetry.LoginRefused, Err: err})
	}
	return false
}

// authenticateLate is for an agent that opens a session for anybody, and wants a login at the first prompt.
func (a *Adapter) authenticateLate(ctx context.Context) bool {
	ctx, done := a.quickly(ctx)
	defer done()
	taken := a.authenticate(ctx)
	a.logins = nil // a prompt is tried only twice
	return taken
}
