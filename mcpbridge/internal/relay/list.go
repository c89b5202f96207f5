package relay

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/ledger"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/safetext"
)

const listLength = 20

// List returns the recent tasks of one agent, or of all. It merges what the
// agents list with what this bridge sent, since A2A 0.3 has no list and an agent
// that is down has none either. A wait other than 0 bounds the call.
func (r *Relay) List(ctx context.Context, alias string, wait time.Duration) *result.Listing {
	started := time.Now()
	listing := r.list(ctx, alias, wait)
	logCall(withIDs(r.Log.Info(), result.IDs{Agent: alias}).Int("listed", len(listing.Tasks)), "mcp.task", started, listing.Error)
	return listing
}

func (r *Relay) list(ctx context.Context, alias string, wait time.Duration) *result.Listing {
	listing := &result.Listing{Tasks: []result.Summary{}}
	agents, err := r.choose(alias)
	if err != nil {
		listing.Error = err.Error()
		return listing
	}
	c, err := r.begin(ctx, wait)
	if err != nil {
		listing.Error = err.Error()
		return listing
	}
	defer c.end()

	found, errs := make([][]result.Summary, len(agents)), make([]error, len(agents))
	var asking sync.WaitGroup
	for i, agent := range agents {
		asking.Go(func() { found[i], errs[i] = r.listAgent(c.contact, agent) })
	}
	asking.Wait()

	var troubles []string
	for i, err := range errs {
		if err != nil {
			troubles = append(troubles, safetext.Shorten(fmt.Sprintf("Agent %s gave no list, so its states are the last ones seen: %v.", agents[i].Alias(), err), 500))
		}
	}
	all := slices.Concat(found...)
	slices.SortStableFunc(all, func(a, b result.Summary) int { return strings.Compare(b.Updated, a.Updated) })
	if listing.Note = strings.Join(troubles, " "); len(all) == 0 && len(troubles) == len(agents) {
		listing.Error, listing.Note = listing.Note, ""
	}
	room := r.MaxResultBytes - len(listing.Note) - 64
	for _, summary := range all[:min(len(all), listLength)] {
		encoded, _ := json.Marshal(summary)
		if room -= len(encoded) + 1; room < 0 && len(listing.Tasks) > 0 {
			break
		}
		listing.Tasks = append(listing.Tasks, summary)
	}
	return listing
}

// choose returns the agent of an alias, or all agents for no alias.
func (r *Relay) choose(alias string) ([]*upstream.Agent, error) {
	if alias == "" {
		return r.Agents.Agents(), nil
	}
	agent, err := r.Agents.Lookup(alias)
	return []*upstream.Agent{agent}, err
}

func (r *Relay) listAgent(ctx context.Context, agent *upstream.Agent) ([]result.Summary, error) {
	tasks, err := request(ctx, r, agent, func(ctx context.Context) ([]*a2a.Task, error) { return agent.List(ctx, listLength) })
	if upstream.Unsupported(err) {
		err = nil
	}
	listed := map[a2a.TaskID]*a2a.Task{}
	for _, task := range tasks {
		if task != nil {
			listed[task.ID] = task
		}
	}

	summaries := r.sentTo(agent)
	var reading sync.WaitGroup
	for i := range summaries {
		summary := &summaries[i]
		if task := listed[summary.TaskID]; task != nil {
			refresh(summary, task)
			delete(listed, task.ID)
		} else if err == nil && summary.TaskID != "" && !summary.State.Terminal() {
			reading.Go(func() {
				task, err := (&follower{relay: r, agent: agent, view: newView(summary.IDs, nil)}).get(ctx)
				if err != nil {
					summary.Note = "could not be read; the state is the last one seen"
					return
				}
				refresh(summary, task)
			})
		}
	}
	reading.Wait()

	for _, task := range tasks {
		if task != nil && listed[task.ID] != nil {
			summary := result.Summary{IDs: result.IDs{Agent: agent.Alias(), TaskID: task.ID, ContextID: task.ContextID}}
			refresh(&summary, task)
			summaries = append(summaries, summary)
		}
	}
	return summaries, err
}

// sentTo returns this bridge's latest requests to an agent, one for each task.
func (r *Relay) sentTo(agent *upstream.Agent) (summaries []result.Summary) {
	seen := map[a2a.TaskID]bool{}
	for _, record := range r.Ledger.Recent(listLength, func(record ledger.Record) bool { return record.Agent == agent.Alias() }) {
		summary := result.Summary{IDs: record.IDs, State: record.State, Updated: timestamp(record.Time), Asked: record.Asked}
		switch {
		case record.Answer != "":
			summary.Note = "answered with a direct message"
		case record.TaskID == "":
			summary.Note = "no task id has come; nobody knows whether it was accepted"
		case seen[record.TaskID]:
			continue
		}
		seen[record.TaskID] = true
		summaries = append(summaries, summary)
	}
	return summaries
}

func refresh(summary *result.Summary, task *a2a.Task) {
	summary.State, summary.ContextID = task.Status.State, cmp.Or(task.ContextID, summary.ContextID)
	if task.Status.Timestamp != nil {
		summary.Updated = max(summary.Updated, timestamp(*task.Status.Timestamp))
	}
}

// timestamp has a fixed width, so that it sorts as text.
func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
