package console

import (
	"fmt"
	"testing"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
)

func TestTheChartStacksAgentsAndGathersALongPeriod(t *testing.T) {
	last, agents := time.Date(2030, 1, 31, 23, 59, 0, 0, time.UTC), []string{"claude", "codex"}
	spend := admin.Spend{Total: admin.Cost{USD: 6, Tokens: 1200}, Rows: []admin.SpendRow{
		{Day: "2030-01-31", Agent: "codex", Caller: "a", Cost: admin.Cost{USD: 2, Tokens: 1200}},
		{Day: "2030-01-31", Agent: "codex", Caller: "b", Cost: admin.Cost{USD: 1}},
		{Day: "2030-01-31", Agent: "claude", Cost: admin.Cost{USD: 1}},
		{Day: "2030-01-30", Agent: "claude", Cost: admin.Cost{USD: 2}},
	}}
	want := func(c *chart, want string) {
		t.Helper()
		if got := fmt.Sprint(c.Title, c.Pieces); got != want {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	}
	want(newChart(spend, agents, last.AddDate(0, 0, -1), last), "Cost each day["+
		"{7.500% 50.000% 35.000% 50.000% 0 30 Jan 2030, claude: $2.00} "+
		"{57.500% 75.000% 35.000% 25.000% 0 31 Jan 2030, claude: $1.00} "+
		"{57.500% 0.000% 35.000% 75.000% 1 31 Jan 2030, codex: $3.00}]")
	spend.Total.USD = 0
	want(newChart(spend, agents, last.AddDate(0, 0, -99), last), "Tokens each 2 days[{98.300% 0.000% 1.400% 100.000% 1 30 Jan 2030 to 31 Jan 2030, codex: 1,200 tokens}]")
	if newChart(admin.Spend{}, agents, time.Time{}, last) != nil {
		t.Error("no spend has a chart")
	}
}
