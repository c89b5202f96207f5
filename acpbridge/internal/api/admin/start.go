package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/options"
)

// Offer is what a new task of one agent can choose from.
type Offer struct {
	// Health says whether the agent is ready. If it does not even serve, the rest is empty.
	Health
	Models, Efforts []string
	// Repos each name one repository of ACP_REPOS. If AnyRepo is set, others may be allowed too.
	Repos   []string
	AnyRepo bool
	// Default is where a task that names no repository works.
	Default domain.Source
	// ReadOnly says that the sandbox is there to hold a workspace so.
	ReadOnly bool
}

// NewTask is the first task of a new conversation with each of some agents.
type NewTask struct {
	Message
	// Caller is one of [API.Owners], who will own the conversations.
	Caller string
	Tries  []Try
}

// Try is one agent's part in a [NewTask].
type Try struct {
	Agent   string
	Options options.Options
}

// Offers returns one for each agent.
func (api *API) Offers(ctx context.Context) (offers []Offer) {
	for _, agent := range api.Agents {
		var offer Offer
		if s, err := agent.serving(); err == nil {
			offer = s.Offer()
		}
		offer.Health = agent.health(ctx)
		offers = append(offers, offer)
	}
	return offers
}

// Owners returns the callers to offer for a new task. Of the identity provider's users, the bridge knows those who have a conversation.
func (api *API) Owners(ctx context.Context) []string {
	owners := slices.Clone(api.Callers)
	list, _ := api.List(ctx, ListQuery{Limit: 1}) // it fails only once ctx has ended
	for _, caller := range list.Callers {
		if api.SignsIn(caller.Value) {
			owners = append(owners, caller.Value)
		}
	}
	return owners
}

// Start sends a task to each of its agents, and returns the conversations. It sends none
// unless all can keep their options. After a later error it returns those that have begun.
func (api *API) Start(ctx context.Context, actor string, task NewTask) (started []domain.Ref, err error) {
	o := order{Action: telemetry.ActionStart, Actor: actor, Ref: domain.Ref{Key: domain.Key{Owner: task.Caller}}, Reply: Reply{Message: task.Message}}
	if o.Ref.Agent, err = api.checkStart(ctx, task); err != nil {
		return nil, api.refuse(o, err)
	}
	for _, try := range task.Tries {
		o.Ref.Agent, o.Options = try.Agent, try.Options
		if api.Cluster != nil { // a repeat must find the same holder, at whichever replica it arrives
			o.Ref.ContextID = uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%q %q %q", try.Agent, task.Caller, task.ID)).String()
		}
		made, err := api.act(ctx, o)
		if err != nil {
			return started, err
		}
		started = append(started, domain.Ref{Agent: try.Agent, Key: domain.Key{Owner: task.Caller, ContextID: made.ContextID}})
	}
	return started, nil
}

func (s *Services) start(ctx context.Context, o order) (a2a.TaskInfo, error) {
	message := o.Reply.in(o.Ref.ContextID, "")
	o.Options.Attach(message)
	return s.sendAsNewTask(ctx, o.Ref.Owner, message)
}

// checkStart finds what a caller would learn only from a rejected task, and the agent that it concerns.
func (api *API) checkStart(ctx context.Context, task NewTask) (agent string, err error) {
	switch {
	case strings.TrimSpace(task.Text) == "":
		return "", errors.New("write what the agent should do")
	case len(task.Tries) == 0:
		return "", errors.New("choose an agent")
	case !slices.Contains(api.Callers, task.Caller) && !api.SignsIn(task.Caller):
		return "", fmt.Errorf("no token is that of the caller %.100q, so nobody could fetch the work; choose another", task.Caller)
	}
	ctx, cancel := context.WithTimeout(ctx, actTimeout)
	defer cancel()
	for i, try := range task.Tries {
		s, err := api.serving(try.Agent)
		if err != nil {
			return try.Agent, err
		}
		if slices.ContainsFunc(task.Tries[:i], func(other Try) bool { return other.Agent == try.Agent }) {
			return try.Agent, errors.New("choose each agent only once")
		}
		if err = try.Options.Check(); err == nil {
			err = s.CheckOptions(ctx, try.Options)
		}
		if err != nil {
			return try.Agent, err
		}
	}
	return "", nil
}
