package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	defaultPageSize = 50
	maxPageSize     = 1000
	maxSearchBytes  = 1000
)

// None is the value of a filter for the caller with no name, or for no repository.
const None = "(none)"

// ErrBadQuery is wrapped by the error for a [ListQuery] that cannot be answered.
var ErrBadQuery = errors.New("the list cannot be shown")

// states are in the order of the list.
var states = []domain.Progress{
	domain.NeedsApproval, domain.NeedsAnswer, domain.Running, domain.Queued, domain.Completed, domain.Failed, domain.Rejected, domain.Canceled,
}

// ListQuery asks for a page of the list of conversations. An empty field narrows nothing.
type ListQuery struct {
	// Search is words as a person typed them. Nothing in it is syntax.
	Search string
	// These take the values of [List]'s choices.
	Repo, Agent, Caller, State string
	// After is [List.Next] of the page before.
	After string
	Limit int
}

// List is a page of the conversations of all agents: first what needs a person, then what is at work,
// then the rest. Each section has the last used first.
type List struct {
	Rows []domain.Summary
	// Next leads to the following page. It is empty on the last.
	Next string
	// Total counts all that match, on every page, and Sections splits that by [domain.Section].
	Total    int
	Sections [3]int
	// These are what each filter can take, given the search and the other filters. The chosen value is among them.
	Repos, Agents, Callers, States []Choice
	// Unlisted counts the tasks that are not yet in the list or the search, as just after an upgrade.
	Unlisted int
	// Faults say, in sentences, whose conversations are missing or out of date.
	Faults []string
}

// Choice is a value of a filter, with the number of conversations that it would leave.
type Choice struct {
	Value string
	Count int
}

// List returns a page of the conversations.
func (api *API) List(ctx context.Context, query ListQuery) (list List, err error) {
	after, err := query.clean()
	if err != nil {
		return List{}, fmt.Errorf("%w: %w", ErrBadQuery, err)
	}
	counts := newTally(query, api.AgentNames())
	for _, a := range api.Agents {
		page, err := api.pageOf(ctx, a, query.forStore(a.Name, after), &list)
		if ctx.Err() != nil {
			return List{}, context.Cause(ctx)
		} else if err != nil {
			list.Faults = append(list.Faults, err.Error())
		}
		for _, row := range page.Open {
			matches := counts.add(a.Name, domain.SummaryCount{Owner: row.Ref.Owner, Repo: row.Repo, State: row.State, N: 1})
			if matches && (after == nil || after.compare(placeOf(row)) < 0) {
				list.Rows = append(list.Rows, row)
			}
		}
		for _, count := range page.Counts {
			counts.add(a.Name, count)
		}
		list.Rows = append(list.Rows, page.Ended...)
	}
	slices.SortFunc(list.Rows, func(a, b domain.Summary) int { return placeOf(a).compare(placeOf(b)) })
	if len(list.Rows) > query.Limit {
		list.Rows = list.Rows[:query.Limit]
		list.Next = placeOf(list.Rows[query.Limit-1]).String()
	}
	counts.fill(&list)
	return list, nil
}

// pageOf returns one agent's part of the list, and notes in list how far that is behind.
func (api *API) pageOf(ctx context.Context, a *Agent, query domain.SummaryQuery, list *List) (domain.SummaryPage, error) {
	s, err := a.serving()
	if err != nil {
		return domain.SummaryPage{}, err
	}
	unlisted, err := s.Catalog.UpdateList(ctx, s.Events.Mask)
	if list.Unlisted += unlisted; err != nil {
		list.Faults = append(list.Faults, fmt.Sprintf("the conversations of %s are out of date: %v", a.Name, err))
	}
	page, err := s.Catalog.Summaries(ctx, query)
	if err == nil {
		err = errors.Join(api.complete(ctx, a.Name, s, page.Open), api.complete(ctx, a.Name, s, page.Ended))
	}
	if err != nil {
		return domain.SummaryPage{}, fmt.Errorf("the conversations of %s could not be read: %w", a.Name, err)
	}
	return page, nil
}

// clean checks a query, fills in its defaults, and returns the place after which its page begins, or nil.
func (q *ListQuery) clean() (*place, error) {
	if len(q.Search) > maxSearchBytes {
		return nil, fmt.Errorf("a search can have %d bytes, and this one has %d", maxSearchBytes, len(q.Search))
	}
	q.Agent, q.State = strings.ToLower(strings.TrimSpace(q.Agent)), strings.ToLower(strings.TrimSpace(q.State))
	if q.State != "" && !slices.Contains(states, domain.Progress(q.State)) {
		return nil, fmt.Errorf("%.40q is not one of the states %q", q.State, states)
	}
	q.Limit = min(cmp.Or(max(q.Limit, 0), defaultPageSize), maxPageSize)
	if q.After == "" {
		return nil, nil
	}
	var p place
	if _, err := fmt.Sscanf(q.After, placeFormat, &p.section, &p.lastUsed, &p.id, &p.agent); err != nil {
		return nil, errors.New("the link to this page is damaged; start again from the first page")
	}
	return &p, nil
}

func (q ListQuery) forStore(agent string, after *place) domain.SummaryQuery {
	stored := func(filter string) *string {
		switch filter {
		case "":
			return nil
		case None:
			return new("")
		}
		return &filter
	}
	query := domain.SummaryQuery{Search: q.Search, Owner: stored(q.Caller), Repo: stored(q.Repo), State: domain.Progress(q.State)}
	if q.Agent == "" || q.Agent == agent {
		query.Limit = q.Limit + 1 // to learn whether there is a further page
	}
	if after != nil && after.section == domain.Ended {
		query.LastUsed, query.ID = time.UnixMilli(after.lastUsed), after.id
		if agent > after.agent { // it comes later, also with the same id
			query.ID++
		}
	}
	return query
}

// place is where a row stands in the list. A page begins after a place, and not at a number,
// so that no row is skipped or repeated when others come, go or move up.
type place struct {
	section      domain.Section
	lastUsed, id int64
	agent        string
}

const placeFormat = "%d.%d.%d.%s"

func placeOf(row domain.Summary) place {
	return place{row.State.Section(), row.LastUsed.UnixMilli(), row.ID, row.Ref.Agent}
}

func (p place) String() string { return fmt.Sprintf(placeFormat, p.section, p.lastUsed, p.id, p.agent) }

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.section, other.section), cmp.Compare(other.lastUsed, p.lastUsed), cmp.Compare(other.id, p.id), cmp.Compare(p.agent, other.agent))
}
