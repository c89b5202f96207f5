package relay

import (
	"context"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

const (
	// largestPage is the most that A2A lets a list's page hold.
	largestPage = 100
	// maxConversationTasks ends a list that an agent never would.
	maxConversationTasks = 100_000
	// contextCheckTime is how long a message waits to learn whether its conversation is new.
	contextCheckTime = 3 * time.Second

	noteNewContext = "The agent has no earlier task with this contextId, so the message starts a new conversation, which remembers nothing."
)

// Conversation returns all the tasks of a conversation, newest first. With no
// alias it asks every agent. Unlike List, it gives all of them or an error.
func (r *Relay) Conversation(ctx context.Context, alias, contextID string) ([]result.Summary, error) {
	ctx, end, err := r.begin(ctx, 0)
	if err != nil {
		return nil, err
	}
	defer end()
	ids, err := r.locate(ctx, result.IDs{Agent: alias, ContextID: contextID}, 0)
	if err != nil || ids.Agent == "" && len(r.Agents) > 1 {
		return nil, err
	}
	agent, err := r.Agents.Lookup(ids.Agent)
	if err != nil {
		return nil, err
	}
	return r.allTasks(ctx, agent, contextID)
}

func (r *Relay) allTasks(ctx context.Context, agent *upstream.Agent, contextID string) (all []result.Summary, err error) {
	request := a2a.ListTasksRequest{ContextID: contextID, PageSize: largestPage, HistoryLength: new(0)}
	for range maxConversationTasks / largestPage {
		var tasks []*a2a.Task
		if tasks, request.PageToken, err = r.listPage(ctx, agent, request); err != nil {
			return nil, fmt.Errorf("agent %s gave no list of its tasks: %w", agent.Alias, err)
		}
		for _, task := range tasks {
			if task.ContextID == contextID {
				all = append(all, summaryOf(agent, task))
			}
		}
		if request.PageToken == "" {
			return all, nil
		}
	}
	return nil, fmt.Errorf("the list of agent %s does not end", agent.Alias)
}

// isNewContext reports whether the agent is certain to have no such conversation.
// An agent that has no list, or is slow with it, leaves that open.
func (r *Relay) isNewContext(ctx context.Context, agent *upstream.Agent, contextID string) bool {
	seen := r.Requests.Recent(func(record *state.Record) bool {
		return record.Accepted && record.Agent == agent.Alias && record.ContextID == contextID
	})
	if len(seen) > 0 {
		return false
	}
	limit := contextCheckTime
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/4) // the rest is for the message
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	has, err := agent.HasContext(ctx, contextID)
	return err == nil && !has
}
