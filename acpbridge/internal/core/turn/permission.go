package turn

import (
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/host"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
)

// maxRefusals bounds the refusals that one turn lists. All are logged.
const maxRefusals = 100

var errTooManyRequests = errors.New("the agent's requests take more than twice ACP_MAX_OUTPUT_BYTES in the record of what was allowed")

// RequestPermission is answered by policy or by the operator, never by the caller.
func (t *turn) RequestPermission(ctx context.Context, params acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	request := t.calls.Permission(params)
	request.MCP = t.Instance.CallsMCP(params)
	t.write(func(task *translate.Task) []a2a.Event {
		task.Requested(params.ToolCall)
		return nil
	})
	verdict := t.Permit(ctx, request)
	if t.ctx.Err() != nil {
		<-t.requests.Done() // ACP wants session/cancel first
		return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}, nil
	}
	if verdict.Allow {
		t.write(func(task *translate.Task) []a2a.Event { return task.Permitted(params.ToolCall.ToolCallId) })
	}
	return policy.Answer(t.Instance.Host.Rules, request, verdict.Allow), nil
}

// Permit judges a request.
func (t *turn) Permit(ctx context.Context, request policy.Request) policy.Verdict {
	return t.settle(ctx, request, policy.Decide(t.Instance.Host.Rules, request))
}

// settle lets the operator overrule policy's verdict, emits the outcome, and tells the caller of a refusal.
func (t *turn) settle(ctx context.Context, request policy.Request, verdict policy.Verdict) policy.Verdict {
	by := "policy"
	var decision approval.Decision
	switch {
	case t.ctx.Err() != nil:
		verdict, by = policy.Verdict{Reason: "the turn is being stopped"}, "bridge"
	case !verdict.Allow && verdict.Askable && t.Instance.Host.Rules.Rights.Ask:
		decision = t.askOperator(ctx, request, verdict.Reason)
		verdict, by = policy.Verdict{Allow: decision.Allow(), Reason: decision.Reason}, "operator"
	}

	event := host.Judged(request, verdict, by)
	if verdict.Allow && !t.roomToRecord(event.Size()) {
		t.stop(errTooManyRequests)
		verdict = policy.Verdict{Reason: errTooManyRequests.Error()}
		event = host.Judged(request, verdict, "bridge")
	}
	event.ApprovalID, event.Outcome, event.Actor = decision.ID, string(decision.Outcome), decision.Actor
	t.Events.Emit(event)
	if !verdict.Allow {
		t.tellRefused(event.Title, request.Kind, verdict.Reason)
	}
	return verdict
}

// roomToRecord bounds what one turn adds to the record of what was allowed, which is not rotated away.
func (t *turn) roomToRecord(size int) (room bool) {
	t.locked(func() {
		t.allowedBytes += size
		room = int64(t.allowedBytes) <= max(2*t.cfg.MaxOutputBytes, 1<<20)
	})
	return room
}

// Refuse is for a request that the host has refused with no verdict.
func (t *turn) Refuse(title string, kind acp.ToolKind, reason string) {
	t.Events.Emit(telemetry.Refused{Kind: string(kind), Title: title, Reason: reason})
	t.tellRefused(title, kind, reason)
}

// tellRefused tells the caller of something that the agent was not allowed to do.
func (t *turn) tellRefused(title string, kind acp.ToolKind, reason string) {
	if t.ctx.Err() != nil {
		return
	}
	refusal := translate.Refusal{
		Title: safetext.Shorten(t.Events.Quote(title), 200), Kind: acp.ToolKind(safetext.Shorten(string(kind), 40)), Reason: t.Events.Quote(reason),
	}
	t.write(func(task *translate.Task) []a2a.Event {
		if len(t.refusals) < maxRefusals {
			t.refusals = append(t.refusals, refusal)
		}
		return task.Progress(translate.KindPermission, "Refused: "+refusal.String(), refusal)
	})
}

func (t *turn) askOperator(ctx context.Context, request policy.Request, why string) approval.Decision {
	if t.calls.Redeem(request) {
		return approval.Decision{Outcome: approval.Approved, Reason: "the operator approved the tool call that this carries out"}
	}
	ctx, cancel := t.bound(ctx)
	defer cancel()
	defer t.Waiting()()
	t.locked(func() { t.approvals++ })
	defer t.locked(func() { t.approvals-- })
	ids := t.Events.IDs()
	decision := t.cfg.Approvals.Ask(ctx, approval.Request{
		Action: request, Reason: why, Agent: t.Instance.Adapter.Profile.Name,
		Caller: ids.Caller, ContextID: ids.ContextID, TaskID: ids.TaskID, Workspace: t.Instance.Workspace.Dir,
		Queued: func(id string) {
			asked := host.Judged(request, policy.Verdict{Reason: why}, "")
			asked.ApprovalID = id
			t.Events.Emit(telemetry.ApprovalAsked{Permission: asked})
		},
		Waiting: func(status string) {
			t.write(func(task *translate.Task) []a2a.Event {
				return task.Progress(translate.KindPermission, t.Events.Mask(status), nil)
			})
		},
	})
	if decision.Allow() {
		t.calls.Grant(request)
	}
	return decision
}
