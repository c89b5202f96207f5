package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/options"
)

// actTimeout bounds an action. The longest is a cancel, which waits for the agent's work.
const actTimeout = 2 * time.Minute

// errDoneBefore is for a second tap, which succeeds and is not put on the record again.
var errDoneBefore = errors.New("that has been done")

// An order is one action of an operator's in a conversation. Among replicas it travels
// as JSON, also between two versions, so fields may be added and none may change.
type order struct {
	Action telemetry.Action
	Actor  string
	Ref    domain.Ref `json:"-"`
	Task   a2a.TaskID

	Reply   Reply           // with just its Message, unless it is an answer
	Options options.Options // of a start
	Answer  approval.Answer // of an approval or a denial
}

// act has an order carried out where its conversation runs, and returns the task that it has made, if any.
// An operator who hangs up stops nothing, or the record could tell of a refusal that was none.
func (api *API) act(ctx context.Context, o order) (a2a.TaskInfo, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), actTimeout)
	defer cancel()
	if api.Cluster != nil {
		return api.forward(ctx, o)
	}
	return api.carryOut(ctx, o)
}

// carryOut does it in this process, and puts that on the record.
func (api *API) carryOut(ctx context.Context, o order) (made a2a.TaskInfo, err error) {
	made, err = api.dispatch(domain.WithActor(ctx, o.Actor), o)
	if errors.Is(err, errDoneBefore) {
		return made, nil
	}
	o.Ref.ContextID, o.Task = cmp.Or(made.ContextID, o.Ref.ContextID), cmp.Or(made.TaskID, o.Task)
	api.record(o.Ref, o.Task, o.acted(err))
	return made, err
}

func (api *API) dispatch(ctx context.Context, o order) (none a2a.TaskInfo, _ error) {
	if o.Action == telemetry.ActionApprove || o.Action == telemetry.ActionDeny {
		return none, api.decide(ctx, o)
	}
	s, err := api.serving(o.Ref.Agent)
	if err != nil {
		return none, err
	}
	switch o.Action {
	case telemetry.ActionStart:
		return s.start(ctx, o)
	case telemetry.ActionFollowUp:
		return s.followUp(ctx, o)
	case telemetry.ActionAnswer:
		return none, s.answer(ctx, o)
	case telemetry.ActionSteer:
		return none, s.steer(ctx, o)
	case telemetry.ActionCancel:
		return none, s.cancel(ctx, o)
	}
	return none, fmt.Errorf("the replica that holds this conversation is too old to %s; try again after its upgrade", o.Action)
}

func (o order) acted(err error) telemetry.Acted {
	return telemetry.Acted{Actor: o.Actor, Action: o.Action, MessageID: o.Reply.ID, ApprovalID: o.Answer.ID, Err: err}
}

// refuse puts on the record why an order did not get as far as its conversation, and returns that.
func (api *API) refuse(o order, why error) error {
	api.record(o.Ref, o.Task, o.acted(why))
	return why
}

// record tells the agent's stream of an action. One that names no agent goes to that of the first.
func (api *API) record(ref domain.Ref, task a2a.TaskID, acted telemetry.Acted) {
	agent, err := api.agent(ref.Agent)
	if err != nil {
		agent = api.Agents[0]
	}
	agent.Events.For(telemetry.IDs{Caller: ref.Owner, ContextID: ref.ContextID, TaskID: string(task)}).Emit(acted)
}
