package acpclient

import (
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// costMeter turns an adapter's cost, which is a running total for its session, into amounts.
type costMeter struct {
	mu            sync.Mutex
	total, billed float64
	earlier       float64 // what a restored session had cost, until its first report
}

// restore notes what the session cost in earlier processes. ACP has the total carry
// on from there, as Claude's does after a clean exit. One that is lower has begun again.
func (m *costMeter) restore(spent float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.earlier = spent
	m.settle()
}

func (m *costMeter) settle() {
	if m.total > 0 {
		if domain.RoundUSD(m.total) >= m.earlier {
			m.billed = max(m.billed, m.earlier)
		}
		m.earlier = 0
	}
}

func (m *costMeter) observe(update acp.SessionUpdate) {
	if u := update.UsageUpdate; u != nil && u.Cost != nil && u.Cost.Currency == "USD" {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.total = max(m.total, min(u.Cost.Amount, 1e9))
		m.settle()
	}
}

// BillUSD returns what the session has cost since the last call.
func (a *Adapter) BillUSD() float64 {
	m := &a.cost
	m.mu.Lock()
	defer m.mu.Unlock()
	amount := domain.RoundUSD(m.total - m.billed)
	m.billed = m.total
	return max(0, amount)
}
