package conversation

import (
	"cmp"
	"context"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"
	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
)

// maxRefusals bounds the refusals that one turn lists. All are logged.
const maxRefusals = 100

// client is the bridge as an agent sees it, during one turn or, with no turn, between turns.
type client struct {
	agent   *agent
	turn    *turn
	journal *telemetry.Journal
}

// Update logs the agent's work, and passes it to the turn if there is one.
func (c *client) Update(update acp.SessionUpdate) {
	c.agent.meter.observe(update)
	quote := c.journal.Quote
	switch {
	case update.ToolCall != nil:
		call := update.ToolCall
		c.work().Str("toolCallId", quote(string(call.ToolCallId))).Str("kind", quote(string(call.Kind))).
			Str("title", quote(call.Title)).Str("status", quote(string(call.Status))).Msg("tool.call")
	case update.ToolCallUpdate != nil:
		change := update.ToolCallUpdate
		title, _ := change.Title.Value()
		if status, _ := change.Status.Value(); status != "" || title != "" {
			c.work().Str("toolCallId", quote(string(change.ToolCallId))).Str("title", quote(title)).
				Str("status", quote(string(status))).Msg("tool.update")
		}
	case update.Plan != nil:
		c.work().Int("entries", len(update.Plan.Entries)).Msg("plan")
	}
	if c.turn != nil {
		c.turn.update(update)
	}
}

// work starts a record. One made between turns belongs to no task, whichever is about to start.
func (c *client) work() *zerolog.Event {
	if c.turn != nil {
		return c.journal.Work()
	}
	ids := c.journal.IDs()
	ids.TaskID = ""
	return c.journal.For(ids).Work()
}

// RequestPermission is answered by policy or by the operator, never by the caller.
func (c *client) RequestPermission(ctx context.Context, params acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	calls := &policy.Calls{}
	if c.turn != nil {
		calls = &c.turn.calls
	}
	request := calls.Permission(params)
	verdict := c.permit(ctx, request)
	if c.turn != nil && c.turn.ctx.Err() != nil {
		<-c.turn.requests.Done() // ACP wants session/cancel first
		return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}, nil
	}
	return policy.Answer(c.agent.rules, request, verdict.Allow), nil
}

// permit judges a request, logs the verdict, and tells the caller of a refusal.
func (c *client) permit(ctx context.Context, request policy.Request) policy.Verdict {
	t := c.turn
	verdict, by := policy.Verdict{Reason: "no turn is in flight"}, "bridge"
	var decision approval.Decision
	switch {
	case t == nil:
	case t.ctx.Err() != nil:
		verdict.Reason = "the turn is being stopped"
	default:
		verdict, by = policy.Decide(c.agent.rules, request), "policy"
		if !verdict.Allow && verdict.Askable && c.agent.manager.cfg.Desk != nil {
			decision = c.askOperator(ctx, request, verdict.Reason)
			verdict, by = policy.Verdict{Allow: decision.Allow(), Reason: decision.Reason}, "operator"
		}
	}

	word := "deny"
	if verdict.Allow {
		word = "allow"
	}
	quote := c.journal.Quote
	title, reason := quote(cmp.Or(request.Title, request.Command, request.ToolCallID)), quote(verdict.Reason)
	c.agent.manager.cfg.Metrics.Verdict(word)
	record := c.work()
	if decision.ID != "" {
		record = record.Str("approvalId", decision.ID).Str("outcome", string(decision.Outcome))
	}
	record.Str("source", string(request.Source)).Str("toolCallId", quote(request.ToolCallID)).Str("kind", quote(string(request.Kind))).
		Str("title", title).Str("command", quote(request.Command)).Str("paths", quote(strings.Join(request.Paths, "\n"))).
		Str("verdict", word).Str("by", by).Str("reason", reason).Msg("permission")
	if !verdict.Allow {
		c.refuse(title, request.Kind, reason)
	}
	return verdict
}

func (c *client) refuse(title string, kind acp.ToolKind, reason string) {
	t := c.turn
	if t == nil || t.ctx.Err() != nil {
		return
	}
	refusal := translate.Refusal{Title: safetext.Shorten(title, 200), Kind: acp.ToolKind(safetext.Shorten(string(kind), 40)), Reason: reason}
	t.emit(func(task *translate.Task) []a2a.Event {
		if len(t.refusals) < maxRefusals {
			t.refusals = append(t.refusals, refusal)
		}
		return task.Progress(translate.KindPermission, "Refused: "+refusal.String(), refusal)
	})
}

func (c *client) askOperator(ctx context.Context, request policy.Request, why string) approval.Decision {
	t := c.turn
	if t.calls.Redeem(request) {
		return approval.Decision{Outcome: approval.Approved, Reason: "the operator approved the tool call that this carries out"}
	}
	ctx, cancel := t.bound(ctx)
	defer cancel()
	defer t.waiting()()
	ids := c.journal.IDs()
	decision := c.agent.manager.cfg.Desk.Ask(ctx, approval.Request{
		Action: request, Reason: why,
		Caller: ids.Caller, ContextID: ids.ContextID, TaskID: ids.TaskID, Workspace: c.agent.rules.Workspace,
		Waiting: func(_, status string) {
			t.emit(func(task *translate.Task) []a2a.Event {
				return task.Progress(translate.KindPermission, c.journal.Mask(status), nil)
			})
		},
	})
	if decision.Allow() {
		t.calls.Grant(request)
	}
	return decision
}

// bound makes a request's context end with the turn as well.
func (t *turn) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unhook := context.AfterFunc(t.requests, cancel)
	return ctx, func() { unhook(); cancel() }
}
