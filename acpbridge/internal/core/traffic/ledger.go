package traffic

import (
	"context"
	"fmt"
	"sync"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Ledger holds a caller to one daily cap over several agents. Each agent's store
// keeps that agent's share. The zero value has no agents.
type Ledger struct {
	mu     sync.Mutex
	agents []*Spending
}

// Add counts an agent's spending with the others'. Call it before that opens an account.
func (l *Ledger) Add(s *Spending) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.Ledger, l.agents = l, append(l.agents, s)
}

// load reads what a caller has spent today with this agent and, under a daily cap, with the others.
func (s *Spending) load(ctx context.Context, caller string) error {
	for _, agent := range s.agents {
		if agent.callers[caller] != nil || agent != s && s.caps.Daily == 0 {
			continue
		}
		day := today()
		spent, err := agent.store.Spent(ctx, caller, day)
		if err != nil {
			return fmt.Errorf("today's spend could not be read: %w", err)
		}
		agent.callers[caller] = &daily{day: day, spent: spent}
	}
	return nil
}

// spentToday is a caller's cost with all agents, in US dollars.
func (l *Ledger) spentToday(caller string) (sum float64) {
	for _, agent := range l.agents {
		if share := agent.callers[caller]; share != nil {
			sum = domain.RoundUSD(sum + share.current().CostUSD)
		}
	}
	return sum
}
