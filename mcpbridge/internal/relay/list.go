package relay

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

const (
	// ListLength is how many tasks a listing holds, unless its query says otherwise.
	ListLength = 20
	// listCursorPrefix tells a listing's cursor from a result's.
	listCursorPrefix = "list."
	// listOverhead is what a listing's keys and advice cost.
	listOverhead = 200
)

var errBadListCursor = errors.New("that cursor is not one that a list gave; pass nextCursor exactly, or leave it out to list from the start")

// ListQuery selects tasks. Its zero value is the latest tasks of all agents.
type ListQuery struct {
	Agent, ContextID string
	// Cursor is a listing's NextCursor. It stands for the two above.
	Cursor string
	Limit  int
	Wait   time.Duration // other than 0, it bounds the call
}

// IsListCursor reports whether a cursor is for List, and not for Page.
func IsListCursor(cursor string) bool { return strings.HasPrefix(cursor, listCursorPrefix) }

// A listCursor holds all that the next page needs, so it outlives the bridge.
type listCursor struct {
	ContextID string              `json:"c,omitempty"`
	Agents    map[string]position `json:"a"` // only those that have more
}

func (c listCursor) String() string {
	encoded, _ := json.Marshal(c) // it has only strings
	return listCursorPrefix + base64.RawURLEncoding.EncodeToString(encoded)
}

func parseListCursor(text string) (c listCursor, err error) {
	encoded, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(text, listCursorPrefix))
	if err != nil || json.Unmarshal(encoded, &c) != nil || len(c.Agents) == 0 {
		return c, errBadListCursor
	}
	return c, nil
}

// List returns a page of tasks, newest first, merged from the agents' lists.
func (r *Relay) List(ctx context.Context, query ListQuery) *result.Listing {
	started, listing := time.Now(), &result.Listing{Tasks: []result.Summary{}}
	if err := r.fill(ctx, listing, query); err != nil {
		listing.Error = err.Error()
	}
	logCall(ctx, withIDs(r.Log.Info(), result.IDs{Agent: query.Agent}).Int("listed", len(listing.Tasks)), "mcp.task", started, listing.Error)
	return listing
}

func (r *Relay) fill(ctx context.Context, listing *result.Listing, query ListQuery) (err error) {
	at, limit := listCursor{ContextID: query.ContextID}, cmp.Or(query.Limit, ListLength)
	if query.Cursor != "" {
		if at, err = parseListCursor(query.Cursor); err != nil {
			return err
		}
	}
	ctx, end, err := r.begin(ctx, query.Wait)
	if err != nil {
		return err
	}
	defer end()
	lists, err := askAgents(ctx, r.Agents, query.Agent, func(ctx context.Context, agent *upstream.Agent) *agentList {
		list := &agentList{relay: r, agent: agent, contextID: at.ContextID, pageSize: min(limit, largestPage)}
		if from, hasMore := at.Agents[agent.Alias]; hasMore || at.Agents == nil {
			list.load(ctx, from)
		}
		return list
	})
	if err != nil {
		return err
	}

	for size := listOverhead; len(listing.Tasks) < limit; {
		newest := newestOf(ctx, lists)
		if newest == nil {
			break
		}
		encoded, _ := json.Marshal(newest.tasks[0])
		size += len(encoded) + 1
		// The cursor is given twice, and may grow with this task's id.
		tail := 2*len(cursorOf(lists)) + 3*len(keyOf(newest.tasks[0])) + len(troublesOf(lists))
		if size+tail > r.MaxResultBytes && len(listing.Tasks) > 0 {
			break
		}
		listing.Tasks = append(listing.Tasks, newest.take())
	}
	if len(listing.Tasks) == 0 && !slices.ContainsFunc(lists, func(list *agentList) bool { return list.trouble == "" }) {
		return errors.New(troublesOf(lists))
	}
	listing.Note = troublesOf(lists)
	listing.Continue(cursorOf(lists))
	return nil
}

// newestOf returns the list whose next task is the newest, or nil when all have ended.
func newestOf(ctx context.Context, lists []*agentList) (newest *agentList) {
	for _, list := range lists {
		if len(list.tasks) == 0 && list.nextToken != "" {
			list.load(ctx, position{Token: list.nextToken})
		}
		if len(list.tasks) > 0 && (newest == nil || list.tasks[0].Updated > newest.tasks[0].Updated) {
			newest = list
		}
	}
	return newest
}

// cursorOf is empty when all lists have ended.
func cursorOf(lists []*agentList) string {
	cursor := listCursor{Agents: map[string]position{}}
	for _, list := range lists {
		switch cursor.ContextID = list.contextID; {
		case len(list.tasks) > 0:
			cursor.Agents[list.agent.Alias] = list.at
		case list.nextToken != "":
			cursor.Agents[list.agent.Alias] = position{Token: list.nextToken}
		}
	}
	if len(cursor.Agents) == 0 {
		return ""
	}
	return cursor.String()
}

func troublesOf(lists []*agentList) (troubles string) {
	for _, list := range lists {
		troubles = strings.TrimSpace(troubles + " " + list.trouble)
	}
	return troubles
}
