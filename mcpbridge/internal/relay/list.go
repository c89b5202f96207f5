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

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/safetext"
)

const listLength = 20

// List returns the recent tasks of one agent, or of all. It merges what the
// agents list with what this bridge sent, since A2A 0.3 has no list and an agent
// that is down has none either. A wait other than 0 bounds the call.
func (r *Relay) List(ctx context.Context, alias string, wait time.Duration) *result.Listing {
	started, listing := time.Now(), &result.Listing{Tasks: []result.Summary{}}
	lists, err := forAgents(ctx, r, alias, wait, r.listAgent)
	var (
		all   []result.Summary
		notes []string
	)
	for _, list := range lists {
		all = append(all, list.Tasks...)
		if list.Note != "" {
			notes = append(notes, list.Note)
		}
	}
	switch note := strings.Join(notes, " "); {
	case err != nil:
		listing.Error = err.Error()
	case len(all) == 0 && len(notes) == len(lists):
		listing.Error = note
	default:
		listing.Note = note
	}
	slices.SortStableFunc(all, func(a, b result.Summary) int { return strings.Compare(b.Updated, a.Updated) })
	room := r.MaxResultBytes - len(listing.Note) - 64
	for _, summary := range all[:min(len(all), listLength)] {
		encoded, _ := json.Marshal(summary)
		if room -= len(encoded) + 1; room < 0 && len(listing.Tasks) > 0 {
			break
		}
		listing.Tasks = append(listing.Tasks, summary)
	}
	logCall(withIDs(r.Log.Info(), result.IDs{Agent: alias}).Int("listed", len(listing.Tasks)), "mcp.task", started, listing.Error)
	return listing
}

func (r *Relay) listAgent(ctx context.Context, agent *upstream.Agent) (list result.Listing) {
	tasks, err := agent.List(ctx, listLength)
	if err != nil && !upstream.Unsupported(err) {
		list.Note = safetext.Shorten(fmt.Sprintf("Agent %s gave no list, so its states are the last ones seen: %v.", agent.Alias, err), 500)
	}
	tasks = slices.DeleteFunc(tasks, func(task *a2a.Task) bool { return task == nil })

	list.Tasks = r.sentTo(agent)
	var reading sync.WaitGroup
	for i := range list.Tasks {
		summary := &list.Tasks[i]
		if at := slices.IndexFunc(tasks, func(task *a2a.Task) bool { return task.ID == summary.TaskID }); at >= 0 {
			refresh(summary, tasks[at])
			tasks = slices.Delete(tasks, at, at+1)
		} else if list.Note == "" && summary.TaskID != "" && !summary.State.Terminal() {
			reading.Go(func() {
				if task, err := agent.Get(ctx, summary.TaskID); err == nil {
					refresh(summary, task)
				} else {
					summary.Note = "could not be read; the state is the last one seen"
				}
			})
		}
	}
	reading.Wait()

	for _, task := range tasks {
		summary := result.Summary{IDs: result.IDs{Agent: agent.Alias, TaskID: task.ID}}
		refresh(&summary, task)
		list.Tasks = append(list.Tasks, summary)
	}
	return list
}

// sentTo returns this bridge's latest requests to an agent, one for each task.
func (r *Relay) sentTo(agent *upstream.Agent) (summaries []result.Summary) {
	seen := map[a2a.TaskID]bool{}
	records := r.Requests.Recent(func(record *state.Record) bool { return record.Agent == agent.Alias })
	for _, record := range records[:min(len(records), listLength)] {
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
