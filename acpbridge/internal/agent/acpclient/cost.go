package acpclient

import (
	"cmp"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/safetext"
)

// costMeter turns an adapter's cost, which is a running total for its session, into amounts.
type costMeter struct {
	mu         sync.Mutex
	usd, other runningTotal
	currency   string // of other: the first that was not US dollars
}

type runningTotal struct {
	total, billed float64
	earlier       float64 // what a restored session had cost, until its first report
}

// restore notes what the session cost in earlier processes.
func (m *costMeter) restore(spent domain.Budget) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usd.earlier, m.other.earlier = spent.CostUSD, spent.OtherCost.Amount
	m.usd.settle()
	m.other.settle()
}

// settle leaves out what was billed earlier. ACP has the total carry on from there,
// as Claude's does after a clean exit. One that is lower has begun again.
func (t *runningTotal) settle() {
	if t.total > 0 {
		if domain.RoundUSD(t.total) >= t.earlier {
			t.billed = max(t.billed, t.earlier)
		}
		t.earlier = 0
	}
}

func (t *runningTotal) raise(total float64) {
	t.total = max(t.total, min(total, 1e9))
	t.settle()
}

func (t *runningTotal) bill() float64 {
	amount := domain.RoundUSD(t.total - t.billed)
	t.billed = t.total
	return max(0, amount)
}

func (m *costMeter) observe(update acp.SessionUpdate) {
	if update.UsageUpdate == nil || update.UsageUpdate.Cost == nil {
		return
	}
	const unnamed = "XXX" // in ISO 4217
	cost := update.UsageUpdate.Cost
	currency := cmp.Or(safetext.Head(strings.ToUpper(strings.TrimSpace(cost.Currency)), 16), unnamed)
	m.mu.Lock()
	defer m.mu.Unlock()
	if currency == "USD" {
		m.usd.raise(cost.Amount)
	} else if m.currency = cmp.Or(m.currency, currency); m.currency == currency {
		m.other.raise(cost.Amount)
	}
}

// Bill returns what the session has cost since the last call.
func (a *Adapter) Bill() domain.Budget {
	m := &a.cost
	m.mu.Lock()
	defer m.mu.Unlock()
	cost := domain.Budget{CostUSD: m.usd.bill()}
	if amount := m.other.bill(); amount > 0 {
		cost.OtherCost, cost.Unpriced = domain.Money{Amount: amount, Currency: m.currency}, true
	}
	return cost
}
