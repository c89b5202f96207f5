package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// CallKind is that of the calls which [API.Obey] answers.
const CallKind = "operator"

// Cluster is how the API of one replica reaches the others.
type Cluster struct {
	// Name is this replica's.
	Name     string
	Replicas func(context.Context) ([]domain.Replica, error)
	// Do has a call answered by the replica that holds its conversation, perhaps twice.
	Do        func(context.Context, domain.Call) ([]byte, error)
	Approvals *approval.Board
	Files     ConsoleFiles
}

// ConsoleFiles has the console's static files of each build that a replica runs.
type ConsoleFiles interface {
	// ConsoleFile returns nil if there is none.
	ConsoleFile(ctx context.Context, version, name string) ([]byte, error)
	// ServesConsoleFiles reports whether some replica has that version as its own.
	ServesConsoleFiles(ctx context.Context, version string) (bool, error)
}

// outcome answers an order.
type outcome struct {
	Task      a2a.TaskID
	ContextID string
	Refusal   *refusal
}

// refusal is the error of another replica's.
type refusal struct {
	Text     string
	NotFound bool
}

func (r *refusal) Error() string        { return r.Text }
func (r *refusal) Is(target error) bool { return r.NotFound && target == ErrNotFound }

// forward has the holder carry out an order, which also puts it on its record.
func (api *API) forward(ctx context.Context, o order) (made a2a.TaskInfo, err error) {
	if _, err := api.agent(o.Ref.Agent); err != nil {
		return made, api.refuse(o, err)
	}
	var out outcome
	body, err := json.Marshal(o)
	if err == nil {
		body, err = api.Cluster.Do(ctx, domain.Call{Ref: o.Ref, Kind: CallKind, Body: body})
	}
	if err == nil {
		err = json.Unmarshal(body, &out)
	}
	if err != nil {
		return made, api.refuse(o, fmt.Errorf("%w; try again, which does nothing twice", err))
	}
	if made = (a2a.TaskInfo{TaskID: out.Task, ContextID: out.ContextID}); out.Refusal != nil {
		return made, out.Refusal
	}
	return made, nil
}

// Obey answers a call for a conversation that this replica holds.
func (api *API) Obey(ctx context.Context, call domain.Call) []byte {
	o := order{Ref: call.Ref}
	var made a2a.TaskInfo
	err := json.Unmarshal(call.Body, &o)
	if err == nil {
		made, err = api.carryOut(ctx, o)
	}
	out := outcome{Task: made.TaskID, ContextID: made.ContextID}
	if err != nil {
		out.Refusal = &refusal{err.Error(), errors.Is(err, ErrNotFound)}
	}
	body, _ := json.Marshal(out) // it has only text
	return body
}
