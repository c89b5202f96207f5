package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
)

// maxBars fit on a phone. A longer period has several days in a bar.
const maxBars = 90

// chart is spend over time, as bars in which each agent has a piece. Its lengths are percentages
// for the attributes of an SVG, since the pages may have no inline style.
type chart struct {
	Title, First, Last string
	// Peak is what the tallest bar stands for, and PeakDays when that was.
	Peak, PeakDays string
	Agents         []string
	Pieces         []piece
}

type piece struct {
	X, Y, Width, Height string
	Agent               int // its place in chart.Agents
	Label               string
}

// newChart returns nil if there is nothing to draw. Where no cost is known, it draws tokens.
func newChart(spend admin.Spend, agents []string, first, last time.Time) *chart {
	const day = 24 * time.Hour
	what, amountOf, written := "Cost", func(c admin.Cost) float64 { return c.USD }, usd
	if spend.Total.USD == 0 {
		what, amountOf = "Tokens", func(c admin.Cost) float64 { return float64(c.Tokens) }
		written = func(tokens float64) string { return humanize.Commaf(tokens) + " tokens" }
	}
	first, last = first.Truncate(day), last.Truncate(day)
	days := int(last.Sub(first)/day) + 1
	if amountOf(spend.Total) == 0 || days < 2 {
		return nil
	}

	span := (days + maxBars - 1) / maxBars
	bars := (days + span - 1) / span
	totals, amounts := make([]float64, bars), map[[2]int]float64{} // the latter by bar and agent
	for _, row := range spend.Rows {
		date, _ := time.Parse(time.DateOnly, row.Day)
		bar := int(date.Sub(first)/day) / span
		totals[bar] += amountOf(row.Cost)
		amounts[[2]int{bar, slices.Index(agents, row.Agent)}] += amountOf(row.Cost)
	}
	date := func(offset int) string { return first.AddDate(0, 0, min(offset, days-1)).Format("2 Jan 2006") }
	daysOf := func(bar int) string {
		if span == 1 {
			return date(bar)
		}
		return date(bar*span) + " to " + date(bar*span+span-1)
	}

	peak := slices.Max(totals)
	c := &chart{Title: what + " each day", First: date(0), Last: date(days), Peak: written(peak), PeakDays: daysOf(slices.Index(totals, peak)), Agents: agents}
	if span > 1 {
		c.Title = fmt.Sprintf("%s each %d days", what, span)
	}
	percent := func(share float64) string { return fmt.Sprintf("%.3f%%", 100*share) }
	for bar := range bars {
		top := 1.0
		for agent, name := range agents {
			if amount := amounts[[2]int{bar, agent}]; amount > 0 {
				top -= amount / peak
				c.Pieces = append(c.Pieces, piece{
					X: percent((float64(bar) + 0.15) / float64(bars)), Y: percent(max(0, top)), Width: percent(0.7 / float64(bars)), Height: percent(amount / peak),
					Agent: agent, Label: fmt.Sprintf("%s, %s: %s", daysOf(bar), name, written(amount)),
				})
			}
		}
	}
	return c
}
