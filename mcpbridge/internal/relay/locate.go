package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

// rivalWait is how long the other agents get to say that they know an id too, once one does.
const rivalWait = 2 * time.Second

// locate fills in the agent of a task's or a conversation's id, where there are several
// and the call names none. For a conversation that no agent has, it leaves the agent out.
func (r *Relay) locate(ctx context.Context, ids result.IDs, wait time.Duration) (result.IDs, error) {
	if ids = r.recall(ids); ids.Agent != "" || len(r.Agents) == 1 || ids.TaskID == "" && ids.ContextID == "" {
		return ids, nil
	}
	type answer struct {
		alias string
		knows bool
		err   error
	}
	late, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	answers, err := forAgents(ctx, r, "", wait, func(ctx context.Context, agent *upstream.Agent) answer {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(late, cancel)()
		found, err := patiently(ctx, r, func() (bool, error) { return knows(ctx, agent, ids) })
		if found {
			time.AfterFunc(rivalWait, giveUp)
		}
		return answer{agent.Alias, found, err}
	})
	var owners, doubts []string
	for _, one := range answers {
		if one.knows {
			owners = append(owners, one.alias)
		} else if one.err != nil {
			doubts = append(doubts, fmt.Sprintf("%s could not be asked: %v", one.alias, one.err))
		}
	}

	what := "conversation"
	if ids.TaskID != "" {
		what = "task"
	}
	switch {
	case err != nil:
	case len(owners) == 1:
		ids.Agent = owners[0]
	case len(owners) > 1:
		err = fmt.Errorf("%s each have a %s with this id, so name the agent", strings.Join(owners, " and "), what)
	case len(doubts) > 0:
		err = fmt.Errorf("cannot tell which agent has this %s, so try again or name the agent; %s", what, strings.Join(doubts, "; "))
	case ids.TaskID != "":
		err = fmt.Errorf("%w at any of the agents: %s", a2a.ErrTaskNotFound, strings.Join(r.Agents.Aliases(), ", "))
	}
	return ids, err
}

// knows asks an agent for the task of the ids, or else for their conversation.
// An agent that lacks the operation has nothing to be found by it.
func knows(ctx context.Context, agent *upstream.Agent, ids result.IDs) (found bool, err error) {
	if ids.TaskID == "" {
		found, err = agent.HasContext(ctx, ids.ContextID)
	} else {
		_, err = agent.Get(ctx, ids.TaskID)
		found = err == nil
	}
	if errors.Is(err, a2a.ErrTaskNotFound) || upstream.Unsupported(err) {
		return false, nil
	}
	return found, err
}

// recall fills in what this bridge knows of a task or a conversation that
// it has seen: the agent, so that none need be asked, and the context id, so
// that an error can carry it. Ids that two agents share settle nothing.
func (r *Relay) recall(ids result.IDs) result.IDs {
	if ids.TaskID == "" && (ids.ContextID == "" || ids.Agent != "" || len(r.Agents) == 1) {
		return ids
	}
	known := r.Requests.Recent(func(record *state.Record) bool {
		same := record.TaskID == ids.TaskID
		if ids.TaskID == "" {
			same = record.ContextID == ids.ContextID
		}
		return same && record.Accepted && (ids.Agent == "" || record.Agent == ids.Agent)
	})
	if len(known) > 0 && !slices.ContainsFunc(known, func(record *state.Record) bool { return record.Agent != known[0].Agent }) {
		ids.Agent, ids.ContextID = known[0].Agent, cmp.Or(ids.ContextID, known[0].ContextID)
	}
	return ids
}
