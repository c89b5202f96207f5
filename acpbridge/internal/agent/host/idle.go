package host

import (
	"context"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

const noTurn = "no turn is in flight"

// Idle returns the client that serves the agent between turns. The agent may
// read, and tend the terminals that it has. All else is refused.
func (h *Host) Idle(events *telemetry.Stream) acpclient.Client {
	emit := func(event telemetry.Event) {
		ids := events.IDs()
		ids.TaskID = "" // it belongs to no task, whichever is about to start
		events.For(ids).Emit(event)
	}
	return &client{Host: h, Turn: idle{rules: h.Rules, emit: emit}, emit: emit}
}

// idle stands in for the turn when there is none.
type idle struct {
	rules policy.Rules
	emit  func(telemetry.Event)
}

func (i idle) Permit(_ context.Context, request policy.Request) policy.Verdict {
	verdict := policy.Verdict{Reason: noTurn}
	i.emit(Judged(request, verdict, "bridge"))
	return verdict
}

func (i idle) RequestPermission(ctx context.Context, params acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	request := new(policy.Calls).Permission(params)
	return policy.Answer(i.rules, request, i.Permit(ctx, request).Allow), nil
}

func (i idle) CreateElicitation(context.Context, acp.CreateElicitationRequest) (acp.CreateElicitationResponse, error) {
	i.emit(telemetry.QuestionDeclined{Reason: noTurn})
	return acp.CreateElicitationResponse{Decline: &acp.CreateElicitationDecline{Action: "decline"}}, nil
}

func (idle) Update(acp.SessionUpdate)            {}
func (idle) Refuse(string, acp.ToolKind, string) {}
func (idle) TerminalExited(acp.TerminalId, int)  {}
func (idle) Waiting() func()                     { return func() {} }
func (idle) Context() context.Context            { return context.Background() }
