package console

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// listView is the dot of list.html.
type listView struct {
	admin.List
	Search  string
	Filters []listFilter
	Groups  []listGroup
	// Narrowed says that there is a search or a filter.
	Narrowed bool
	// FirstURL and NextURL lead to other pages. They are empty if this is that page, or the last.
	FirstURL, NextURL string
}

// listGroup is the part of a section that is on this page. Count covers all pages.
type listGroup struct {
	ID, Heading string
	Count       int
	Rows        []listRow
}

type listRow struct {
	domain.Summary
	// ElementID stays the same while the conversation moves through the list.
	ElementID string
	// DecideURL leads to what the conversation waits for, if it waits for a person, and Decide names that.
	Decide, DecideURL string
}

func (c *console) list(r *http.Request) (page, error) {
	values := r.URL.Query()
	query := admin.ListQuery{
		Search: values.Get("q"), Repo: values.Get("repo"), Agent: values.Get("agent"), Caller: values.Get("caller"),
		State: values.Get("state"), After: values.Get("after"),
	}
	list, err := c.api.List(r.Context(), query)
	if errors.Is(err, admin.ErrBadQuery) {
		return page{}, badRequest(err.Error())
	} else if err != nil {
		return page{}, err
	}

	view := listView{
		List: list, Search: query.Search, Filters: filtersOf(query, list), Groups: groupsOf(list),
		Narrowed: query != admin.ListQuery{After: query.After},
	}
	if query.After != "" {
		view.FirstURL = listURL(values, "")
	}
	if list.Next != "" {
		view.NextURL = listURL(values, list.Next)
	}
	return page{Template: "list", Title: "Work", Styles: []string{"list.css"}, Scripts: []string{"list.js"}, Live: liveAll, Data: view}, nil
}

// listURL is the URL of another page of the same list.
func listURL(values url.Values, after string) string {
	if values.Del("after"); after != "" {
		values.Set("after", after)
	}
	return (&url.URL{Path: "/", RawQuery: values.Encode()}).String()
}

func groupsOf(list admin.List) []listGroup {
	groups := []listGroup{
		domain.NeedsPerson: {ID: "needs-you", Heading: "Needs you"},
		domain.AtWork:      {ID: "at-work", Heading: "At work"},
		domain.Ended:       {ID: "ended", Heading: "Ended"},
	}
	for _, summary := range list.Rows {
		section := summary.State.Section()
		groups[section].Count = list.Sections[section]
		groups[section].Rows = append(groups[section].Rows, listRowOf(summary))
	}
	return groups
}

func listRowOf(summary domain.Summary) listRow {
	conversation := refURL("/conversation", summary.Ref)
	row := listRow{Summary: summary, ElementID: fmt.Sprintf("row-%.12x", sha256.Sum256([]byte(conversation)))}
	switch summary.State {
	case domain.NeedsApproval:
		row.Decide, row.DecideURL = "Review", "/approval?id="+url.QueryEscape(summary.ApprovalID)
	case domain.NeedsAnswer:
		row.Decide, row.DecideURL = "Answer", conversation
	}
	return row
}
