package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Spend is what the agents have used in a span of days.
type Spend struct {
	// First and Last are days in UTC, as 2026-01-31.
	First, Last string
	Total       Cost
	// Days has the latest first, and only days with some use. The other two have the dearest first.
	Days, Agents, Callers []NamedCost
	// Rows has each day, agent and caller, the latest first.
	Rows []SpendRow
	// Faults say, in sentences, whose spend is missing.
	Faults []string
}

// NamedCost is the sum for one day, agent or caller.
type NamedCost struct {
	Name string
	Cost
}

// SpendRow is what one caller used with one agent on one day.
type SpendRow struct {
	Day, Agent, Caller string
	Cost
}

// Cost is a sum of use.
type Cost struct {
	Turns, Tokens int64
	// ReportedUSD is the part of USD that the agents reported themselves. No cap counts
	// it, and under a subscription it is what the work would have cost.
	USD, ReportedUSD float64
	// Other is what agents reported in other currencies. It is no part of USD.
	Other []domain.Money
	// Unpriced says that USD leaves out some use whose price in dollars is not known.
	Unpriced bool
}

func (c *Cost) add(spend domain.Spend) {
	b := spend.Budget
	c.Turns, c.Tokens, c.USD = c.Turns+b.Turns, c.Tokens+b.TotalTokens, domain.RoundUSD(c.USD+b.CostUSD)
	c.Unpriced = c.Unpriced || b.Unpriced
	if spend.Reported {
		c.ReportedUSD = domain.RoundUSD(c.ReportedUSD + b.CostUSD)
	}
	if b.OtherCost.Amount == 0 {
		return
	}
	at, found := slices.BinarySearchFunc(c.Other, b.OtherCost, func(a, b domain.Money) int { return cmp.Compare(a.Currency, b.Currency) })
	if found {
		c.Other[at].Amount = domain.RoundUSD(c.Other[at].Amount + b.OtherCost.Amount)
	} else {
		c.Other = slices.Insert(c.Other, at, b.OtherCost)
	}
}

// costs are sums by some key.
type costs[K comparable] map[K]Cost

func (c costs[K]) add(key K, spend domain.Spend) {
	sum := c[key]
	sum.add(spend)
	c[key] = sum
}

// Spend returns what was used on the days from first to last, in UTC. Pruning takes nothing from it.
func (api *API) Spend(ctx context.Context, first, last time.Time) Spend {
	all := Spend{First: first.UTC().Format(time.DateOnly), Last: last.UTC().Format(time.DateOnly)}
	days, agents, callers, rows := costs[string]{}, costs[string]{}, costs[string]{}, costs[[3]string]{}
	for _, a := range api.Agents {
		s, err := a.serving()
		var found []domain.Spend
		if err == nil {
			found, err = s.Catalog.Spend(ctx, all.First, all.Last)
		}
		if err != nil {
			all.Faults = append(all.Faults, fmt.Sprintf("the spend of %s is missing: %v", a.Name, err))
			continue
		}
		for _, spend := range found {
			all.Total.add(spend)
			days.add(spend.Day, spend)
			agents.add(a.Name, spend)
			callers.add(spend.Owner, spend)
			rows.add([3]string{spend.Day, a.Name, spend.Owner}, spend)
		}
	}
	all.Days, all.Agents, all.Callers = byName(days), dearestFirst(agents), dearestFirst(callers)
	slices.Reverse(all.Days)
	for key, cost := range rows {
		all.Rows = append(all.Rows, SpendRow{key[0], key[1], key[2], cost})
	}
	slices.SortFunc(all.Rows, func(a, b SpendRow) int {
		return cmp.Or(cmp.Compare(b.Day, a.Day), cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Caller, b.Caller))
	})
	return all
}

func byName(sums costs[string]) (named []NamedCost) {
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		named = append(named, NamedCost{name, sums[name]})
	}
	return named
}

func dearestFirst(sums costs[string]) []NamedCost {
	named := byName(sums)
	slices.SortStableFunc(named, func(a, b NamedCost) int { return cmp.Compare(b.USD, a.USD) })
	return named
}
