package acpclient

import (
	"context"
	"encoding/json"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/dialect"
)

// Client is what an agent can tell and ask of the bridge. Update is called in the
// order of the wire and must not block. The requests run concurrently.
type Client interface {
	Update(acp.SessionUpdate)

	RequestPermission(context.Context, acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error)
	CreateElicitation(context.Context, acp.CreateElicitationRequest) (acp.CreateElicitationResponse, error)

	ReadTextFile(context.Context, acp.ReadTextFileRequest) (acp.ReadTextFileResponse, error)
	WriteTextFile(context.Context, acp.WriteTextFileRequest) (acp.WriteTextFileResponse, error)

	CreateTerminal(context.Context, acp.CreateTerminalRequest) (acp.CreateTerminalResponse, error)
	TerminalOutput(context.Context, acp.TerminalOutputRequest) (acp.TerminalOutputResponse, error)
	WaitForTerminalExit(context.Context, acp.WaitForTerminalExitRequest) (acp.WaitForTerminalExitResponse, error)
	KillTerminal(context.Context, acp.KillTerminalRequest) (acp.KillTerminalResponse, error)
	ReleaseTerminal(context.Context, acp.ReleaseTerminalRequest) (acp.ReleaseTerminalResponse, error)
}

// requestsGoTo returns who serves a request that comes now. After the response nobody is left to ask.
func (a *Adapter) requestsGoTo() Client {
	in := &a.inbox
	if in.turn == nil || !in.responded.IsZero() {
		return a.idle
	}
	in.turn.Empty = false
	return in.client
}

// accept binds a request to the client of this moment. It returns nil for an unknown method.
func (a *Adapter) accept(method string, params json.RawMessage) handler {
	a.noteMessage()
	in, named := &a.inbox, dialect.SessionOf(params)
	in.mu.Lock()
	defer in.mu.Unlock()
	if named != "" && in.session != "" && named != in.session {
		in.notice("The agent made a request for another session, which was refused: ", a.excerpt(method))
		return refuseForeign(method)
	}
	return route(method, a.requestsGoTo())
}

// refuseForeign answers for a session that the bridge did not open, whose work no caller sees.
func refuseForeign(method string) handler {
	return func(context.Context, json.RawMessage) (any, error) {
		if method == acp.ClientMethodSessionRequestPermission {
			return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}, nil
		}
		return nil, acp.NewInvalidParams("no such session")
	}
}

func route(method string, client Client) handler {
	switch method {
	case acp.ClientMethodSessionRequestPermission:
		return typed(client.RequestPermission)
	case acp.ClientMethodElicitationCreate:
		return typed(client.CreateElicitation)
	case acp.ClientMethodFsReadTextFile:
		return typed(client.ReadTextFile)
	case acp.ClientMethodFsWriteTextFile:
		return typed(client.WriteTextFile)
	case acp.ClientMethodTerminalCreate:
		return typed(client.CreateTerminal)
	case acp.ClientMethodTerminalOutput:
		return typed(client.TerminalOutput)
	case acp.ClientMethodTerminalWaitForExit:
		return typed(client.WaitForTerminalExit)
	case acp.ClientMethodTerminalKill:
		return typed(client.KillTerminal)
	case acp.ClientMethodTerminalRelease:
		return typed(client.ReleaseTerminal)
	}
	return nil
}

func typed[Request, Response any](serve func(context.Context, Request) (Response, error)) handler {
	return func(ctx context.Context, params json.RawMessage) (any, error) {
		var request Request
		if err := json.Unmarshal(params, &request); err != nil {
			return nil, acp.NewInvalidParams(err.Error())
		}
		return serve(ctx, request)
	}
}
