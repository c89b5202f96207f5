package acpclient

import (
	"context"
	"encoding/json"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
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

func (a *Adapter) serveWith(client Client) { a.client.Store(&client) }

// accept binds a request to the client of this moment. It returns nil for an unknown method.
func (a *Adapter) accept(method string) handler {
	a.noteMessage()
	client := *a.client.Load()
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

// notified passes a session update on. Other notifications, and updates of a kind
// that this version of ACP does not have, are signs of life and no more.
func (a *Adapter) notified(method string, params json.RawMessage) {
	a.noteMessage()
	if method != acp.ClientMethodSessionUpdate {
		return
	}
	update, err := decodeUpdate(params)
	if err != nil {
		a.events.Emit(telemetry.UnknownUpdate(params))
		return
	}
	a.watchMode(update)
	if changed := update.ConfigOptionUpdate; changed != nil {
		a.selectors.note(changed.ConfigOptions, nil)
	}
	a.cost.observe(update)
	(*a.client.Load()).Update(update)
}

// decodeUpdate reads the params of a session/update. Nearly all are chunks of
// text, which it reads in one go: the SDK's types parse each level several times.
func decodeUpdate(params json.RawMessage) (acp.SessionUpdate, error) {
	var chunk struct {
		Update struct {
			Kind      string         `json:"sessionUpdate"`
			MessageID *acp.MessageId `json:"messageId"`
			Content   struct {
				Type string `json:"type"`
				Text string `json:"text"`
			} `json:"content"`
		} `json:"update"`
	}
	if u := &chunk.Update; json.Unmarshal(params, &chunk) == nil && u.Content.Type == "text" {
		switch content := acp.TextBlock(u.Content.Text); u.Kind {
		case "agent_message_chunk":
			return acp.SessionUpdate{AgentMessageChunk: &acp.SessionUpdateAgentMessageChunk{Content: content, MessageId: u.MessageID}}, nil
		case "agent_thought_chunk":
			return acp.SessionUpdate{AgentThoughtChunk: &acp.SessionUpdateAgentThoughtChunk{Content: content, MessageId: u.MessageID}}, nil
		}
	}
	var notification acp.SessionNotification
	err := json.Unmarshal(params, &notification)
	return notification.Update, err
}
