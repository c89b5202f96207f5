package traffic

import (
	"context"
	"fmt"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Store keeps what each caller has spent on each day, such as "2026-01-31".
type Store interface {
	Spent(ctx context.Context, caller, day string) (domain.Budget, error)
	// SaveSpentSoon replaces this process's sum, and does not wait. The sum is durable no later than a task's ending that follows.
	SaveSpentSoon(ctx context.Context, caller, day string, spent domain.Budget)
	// AddReportedSoon adds to a sum of its own, which Spent leaves out.
	AddReportedSoon(ctx context.Context, caller, day string, used domain.Budget)
}

// Caps are in US dollars. Zero is no cap.
type Caps struct{ Task, Daily float64 }

// Spending is what all callers have spent with one agent today, in UTC.
type Spending struct {
	caps  Caps
	store Store

	*Ledger                   // its lock guards callers
	callers map[string]*daily // there are as many as the operator has given tokens
}

type daily struct {
	day   string
	spent domain.Budget
}

// NewSpending holds tasks and callers to the caps.
func NewSpending(caps Caps, store Store) *Spending {
	s := &Spending{caps: caps, store: store, callers: map[string]*daily{}}
	new(Ledger).Add(s)
	return s
}

// Account is what one task has spent.
type Account struct {
	all    *Spending
	ctx    context.Context // for the store, and never done
	caller string
	spends func(domain.Budget) // may be nil

	// Guarded by all.mu.
	today    *daily
	spentUSD float64
	limitUSD float64 // the caller's own cap, or 0
}

// CapError says that a cap lets no further model request pass.
type CapError string

func (e CapError) Error() string { return string(e) }

// Open returns the account of a new task. The error is a [CapError] if its caller can spend no more today.
func (s *Spending) Open(ctx context.Context, caller string) (*Account, error) {
	elsewhere, err := s.spentElsewhere(ctx, caller, s.caps.Daily > 0)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.load(ctx, caller); err != nil {
		return nil, err
	}
	a := &Account{all: s, ctx: context.WithoutCancel(ctx), caller: caller, today: s.callers[caller]}
	return a, a.checkCaps(elsewhere)
}

func today() string { return time.Now().UTC().Format(time.DateOnly) }

// current returns the day's sum, which it starts afresh after midnight.
func (d *daily) current() *domain.Budget {
	if day := today(); day > d.day {
		*d = daily{day: day}
	}
	return &d.spent
}

func (a *Account) checkCaps(elsewhere float64) error {
	switch caps, today := a.all.caps, domain.RoundUSD(a.all.spentToday(a.caller)+elsewhere); {
	case caps.Task > 0 && a.spentUSD >= caps.Task:
		return CapError(fmt.Sprintf("this task has cost $%.4f, which reaches ACP_MAX_COST_USD (%g)", a.spentUSD, caps.Task))
	case a.limitUSD > 0 && a.spentUSD >= a.limitUSD:
		return CapError(fmt.Sprintf("this task has cost $%.4f, which reaches its maxCostUsd (%g)", a.spentUSD, a.limitUSD))
	case caps.Daily > 0 && today >= caps.Daily:
		return CapError(fmt.Sprintf("this caller has spent $%.4f today, which reaches ACP_MAX_DAILY_COST_USD (%g); the day ends at midnight UTC", today, caps.Daily))
	}
	return nil
}

// Covers says why the caps cannot hold an agent whose model requests do not pass the gateway, if there are caps.
func (c Caps) Covers(metered bool, credential string) error {
	if metered || c == (Caps{}) {
		return nil
	}
	return CapError(fmt.Sprintf("ACP_MAX_COST_USD and ACP_MAX_DAILY_COST_USD cannot be kept, because only requests that are made with an API key pass the gateway that counts them, "+
		"and the agent's credential is %s; give it an API key, or unset both", credential))
}

// Caps returns the operator's caps.
func (s *Spending) Caps() Caps { return s.caps }

// Track starts the account at what its task had spent before a restart, and has spends told of each
// further model request. Call it before the account's first turn.
func (a *Account) Track(spentUSD float64, spends func(domain.Budget)) {
	a.spentUSD, a.spends = spentUSD, spends
}

// Limit holds the task to its caller's own cap as well. Zero is none.
func (a *Account) Limit(usd float64) {
	a.all.mu.Lock()
	defer a.all.mu.Unlock()
	a.limitUSD = usd
}

// Report puts on record what the agent has used beside what passed the gateway. It is the agent's word, so no cap counts it.
func (a *Account) Report(used domain.Budget) {
	if used != (domain.Budget{}) {
		a.all.store.AddReportedSoon(a.ctx, a.caller, today(), used)
	}
}

// admit says why a model request may not be sent, if it may not.
func (a *Account) admit(model string, priced bool) error {
	if !priced && a.all.caps != (Caps{}) {
		return CapError(fmt.Sprintf("the price of the model %q is not known, so no cap on cost can hold it; choose another with the option model or with ACP_MODEL, or unset ACP_MAX_COST_USD and ACP_MAX_DAILY_COST_USD", model))
	}
	a.all.mu.Lock()
	limited := a.limitUSD > 0
	a.all.mu.Unlock()
	if !priced && limited {
		return UnpricedError(model)
	}
	elsewhere, err := a.all.spentElsewhere(a.ctx, a.caller, limited || a.all.caps != (Caps{}))
	if err != nil {
		return err
	}
	a.all.mu.Lock()
	defer a.all.mu.Unlock()
	return a.checkCaps(elsewhere)
}

// UnpricedError names a model that a caller's own cap cannot hold.
type UnpricedError string

func (e UnpricedError) Error() string {
	return fmt.Sprintf("maxCostUsd cannot be kept, because the price of the model %q is not known", string(e))
}

func (a *Account) add(usage domain.Budget) {
	if usage == (domain.Budget{}) {
		return
	}
	if a.spends != nil {
		a.spends(usage)
	}
	a.all.mu.Lock()
	defer a.all.mu.Unlock()
	a.spentUSD = domain.RoundUSD(a.spentUSD + usage.CostUSD)
	spent := a.today.current()
	*spent = spent.Plus(usage)
	a.all.store.SaveSpentSoon(a.ctx, a.caller, a.today.day, *spent) // under the lock, so that the sums go in order
}
