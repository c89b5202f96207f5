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
	// Elsewhere is set if other processes share the stores, each with sums of its own. It returns what those have counted
	// for a caller on a day, in US dollars, once all that this one has counted is durable.
	Elsewhere func(ctx context.Context, caller, day string) (float64, error)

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
		if s.Elsewhere != nil {
			agent.callers[caller] = &daily{day: day}
			continue
		}
		spent, err := agent.store.Spent(ctx, caller, day)
		if err != nil {
			return fmt.Errorf("today's spend could not be read: %w", err)
		}
		agent.callers[caller] = &daily{day: day, spent: spent}
	}
	return nil
}

// spentElsewhere is asked before each use of a cap. So no cap rests on old figures, or on a task's that a crash would lose.
func (s *Spending) spentElsewhere(ctx context.Context, caller string, capped bool) (float64, error) {
	if s.Elsewhere == nil || !capped {
		return 0, nil
	}
	usd, err := s.Elsewhere(ctx, caller, today())
	if err != nil {
		return 0, fmt.Errorf("today's spend could not be read: %w", err)
	}
	return usd, nil
}

// spentToday is a caller's cost with all agents of this process, in US dollars.
func (l *Ledger) spentToday(caller string) (sum float64) {
	for _, agent := range l.agents {
		if share := agent.callers[caller]; share != nil {
			sum = domain.RoundUSD(sum + share.current().CostUSD)
		}
	}
	return sum
}
