package admin

import (
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// Approval returns a request that waits, with no decision, or else one that was settled lately.
func (api *API) Approval(id string) (approval.Pending, *approval.Decision, error) {
	pending, decision, found := api.Approvals.Find(id)
	if !found {
		return pending, nil, fmt.Errorf("the request was %w; it was settled some time ago, or before a restart", ErrNotFound)
	}
	return pending, decision, nil
}

// Decide approves or denies a request, and returns it.
func (api *API) Decide(actor string, answer approval.Answer) (approval.Pending, error) {
	acted := telemetry.Acted{Actor: actor, Action: telemetry.ActionDeny, ApprovalID: answer.ID}
	if answer.Approve {
		acted.Action = telemetry.ActionApprove
	}
	about, _, _ := api.Approvals.Find(answer.ID) // an answer that comes too late is on its task's record too
	pending, err := api.Approvals.Answer(actor, answer)
	acted.Err = err
	api.record(domain.Ref{Agent: about.Agent, Key: domain.Key{Owner: about.Caller, ContextID: about.ContextID}}, a2a.TaskID(about.TaskID), acted)
	return pending, err
}
