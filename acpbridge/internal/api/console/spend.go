package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
)

const (
	allDays = "all"
	maxDays = 3660
)

// spendView is the dot of spend.html.
type spendView struct {
	admin.Spend
	Periods []periodLink
	Today   admin.Cost
	Caps    traffic.Caps
	// Counted has, for each caller, the part of today's cost that the daily cap counts.
	Counted []admin.NamedCost
	Chart   *chart
}

type periodLink struct {
	Days, Label string
	Current     bool
}

// spend is the page of what was used in the last so many days, which end at midnight in UTC as the daily cap's do.
func (c *console) spend(r *http.Request) (page, error) {
	now, days := time.Now().UTC(), cmp.Or(strings.ToLower(strings.TrimSpace(r.URL.Query().Get("days"))), "30")
	var first time.Time
	if n, _ := strconv.Atoi(days); n >= 1 && n <= maxDays {
		first, days = now.AddDate(0, 0, 1-n), strconv.Itoa(n)
	} else if days != allDays {
		return page{}, badRequest("the period must be a number of days from 1 to " + number(maxDays) + ", or all")
	}
	today := c.api.Spend(r.Context(), now, now)
	view := spendView{Spend: c.api.Spend(r.Context(), first, now), Periods: periodLinks(days), Today: today.Total, Caps: c.api.Caps}
	for _, caller := range today.Callers {
		view.Counted = append(view.Counted, admin.NamedCost{Name: caller.Name, Cost: admin.Cost{USD: caller.USD - caller.ReportedUSD}})
	}
	if n := len(view.Days); n > 0 && days == allDays {
		first, _ = time.Parse(time.DateOnly, view.Days[n-1].Name)
	}
	view.Chart = newChart(view.Spend, c.api.AgentNames(), first, now)
	return page{Template: "spend", Title: "Spend", Styles: []string{"spend.css"}, Live: liveEvery(10 * time.Second), Data: view}, nil
}

func periodLinks(days string) []periodLink {
	links := []periodLink{{Days: "1", Label: "Today"}, {Days: "7"}, {Days: "30"}, {Days: "90"}, {Days: allDays, Label: "All"}}
	if !slices.ContainsFunc(links, func(link periodLink) bool { return link.Days == days }) {
		links = append(links, periodLink{Days: days})
	}
	for i, link := range links {
		links[i].Label, links[i].Current = cmp.Or(link.Label, link.Days+" days"), link.Days == days
	}
	return links
}

// costTable is the dot of the template of that name.
type costTable struct {
	By   string
	Rows []admin.NamedCost
}

// Table lets the template hand rows on with what they are sums by.
func (spendView) Table(by string, rows []admin.NamedCost) costTable { return costTable{by, rows} }
