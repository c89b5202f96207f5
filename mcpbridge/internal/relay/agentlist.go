package relay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// askedBytes is how much of a request a list shows and a record keeps.
const askedBytes = 80

// A position is a place in one agent's list. If the task that it names has left
// its page, the page starts again: a task may come twice, but none is missed.
type position struct {
	Token string `json:"t,omitempty"` // the agent's, for the page
	After string `json:"a,omitempty"` // the key of the last task taken from it
}

func keyOf(task result.Summary) string { return cmp.Or(string(task.TaskID), task.RequestID) }

// An agentList reads one agent's tasks, a page at a time. It adds what this
// bridge sent, since A2A 0.3 has no list and an agent that is down has none either.
type agentList struct {
	relay     *Relay
	agent     *upstream.Agent
	contextID string
	pageSize  int

	at        position
	tasks     []result.Summary // the rest of the page
	nextToken string
	trouble   string // why the agent gave no list
}

func (l *agentList) take() result.Summary {
	task := l.tasks[0]
	l.tasks, l.at.After = l.tasks[1:], keyOf(task)
	return task
}

func (l *agentList) load(ctx context.Context, from position) {
	// The request is the first message of a history, and A2A can only cut off the start.
	listed, next, err := l.relay.listPage(ctx, l.agent, a2a.ListTasksRequest{ContextID: l.contextID, PageSize: l.pageSize, PageToken: from.Token})
	switch {
	case err != nil && from.Token != "":
		l.trouble = fmt.Sprintf("The older tasks of agent %s are missing: %v.", l.agent.Alias, err)
	case err != nil && !upstream.Unsupported(err):
		l.trouble = fmt.Sprintf("Agent %s gave no list, so its states are the last ones seen: %v.", l.agent.Alias, err)
	}
	l.at, l.tasks, l.nextToken, l.trouble = from, nil, next, safetext.Shorten(l.trouble, 500)

	sent := l.sent()
	for _, task := range listed {
		summary := summaryOf(l.agent, task)
		if i := slices.IndexFunc(sent, func(own result.Summary) bool { return own.TaskID == task.ID }); i >= 0 {
			summary.RequestID, summary.Asked, summary.Updated = sent[i].RequestID, cmp.Or(summary.Asked, sent[i].Asked), cmp.Or(summary.Updated, sent[i].Updated)
			sent = slices.Delete(sent, i, i+1)
		}
		l.tasks = append(l.tasks, summary)
	}
	// What is left joins the first page, unless a later page may hold it.
	unlisted := map[a2a.TaskID]bool{}
	for _, summary := range sent {
		if from.Token == "" && (next == "" || summary.TaskID == "") {
			l.tasks, unlisted[summary.TaskID] = append(l.tasks, summary), summary.TaskID != ""
		}
	}
	slices.SortStableFunc(l.tasks, func(a, b result.Summary) int { return strings.Compare(b.Updated, a.Updated) })
	l.tasks = l.tasks[1+slices.IndexFunc(l.tasks, func(task result.Summary) bool { return from.After != "" && keyOf(task) == from.After }):]

	var reading sync.WaitGroup
	for i := range l.tasks[:min(len(l.tasks), l.pageSize)] {
		if summary := &l.tasks[i]; unlisted[summary.TaskID] && l.trouble == "" && !summary.State.Terminal() {
			reading.Go(func() { l.refresh(ctx, summary) })
		}
	}
	reading.Wait()
}

// listPage is [upstream.Agent.List] with patience for a busy agent.
func (r *Relay) listPage(ctx context.Context, agent *upstream.Agent, request a2a.ListTasksRequest) (tasks []*a2a.Task, next string, err error) {
	tasks, err = patiently(ctx, r, func() (tasks []*a2a.Task, err error) {
		tasks, next, err = agent.List(ctx, request)
		return tasks, err
	})
	return tasks, next, err
}

func (l *agentList) refresh(ctx context.Context, summary *result.Summary) {
	task, err := l.agent.Get(ctx, summary.TaskID)
	if err != nil {
		summary.Note = "could not be read; the state is the last one seen"
		return
	}
	now := summaryOf(l.agent, task)
	summary.State, summary.Updated = now.State, max(summary.Updated, now.Updated)
}

// sent returns this bridge's requests to the agent, newest first, one for each task.
func (l *agentList) sent() (summaries []result.Summary) {
	places := map[a2a.TaskID]int{}
	for _, record := range l.relay.Requests.Recent(func(record *state.Record) bool {
		return record.Agent == l.agent.Alias && (l.contextID == "" || record.ContextID == l.contextID)
	}) {
		summary := result.Summary{IDs: record.IDs, State: record.State, Updated: timestamp(record.Time), Asked: record.Asked}
		switch place, seen := places[record.TaskID]; {
		case record.Answer != "":
			summary.Note = "answered with a direct message"
		case record.TaskID == "":
			summary.Note = "no task id has come; nobody knows whether it was accepted"
		case seen:
			summaries[place].Asked = record.Asked // the later ones were replies
			continue
		}
		places[record.TaskID] = len(summaries)
		summaries = append(summaries, summary)
	}
	return summaries
}

func summaryOf(agent *upstream.Agent, task *a2a.Task) result.Summary {
	summary := result.Summary{IDs: result.IDs{Agent: agent.Alias, TaskID: task.ID, ContextID: task.ContextID}, State: task.Status.State}
	if !known(summary.State) {
		summary.Note = unknownState(summary.State).Error()
	}
	if task.Status.Timestamp != nil {
		summary.Updated = timestamp(*task.Status.Timestamp)
	}
	if i := slices.IndexFunc(task.History, func(m *a2a.Message) bool { return m != nil && m.Role == a2a.MessageRoleUser }); i >= 0 {
		summary.Asked = startOf(task.History[i].Parts)
	}
	return summary
}

// startOf gives the first words of a request, on one line.
func startOf(content []*a2a.Part) string {
	head := safetext.Head(strings.TrimSpace(parts.TextOf(content)), 20*askedBytes)
	return safetext.Shorten(strings.Join(strings.Fields(head), " "), askedBytes)
}

// timestamp has a fixed width, so that it sorts as text.
func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
