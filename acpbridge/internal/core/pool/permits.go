package pool

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// permits decides whose conversation may have an adapter at work. There are as many
// as there are slots, so whoever holds one finds a slot that is free or on offer.
//
// The next permit goes to the caller that holds the fewest, and among equals to the one that
// was served longest ago. A turn may take hours, so the last is kept for a caller that holds none.
type permits struct {
	size, callers int

	mu       sync.Mutex
	byCaller map[string]*callerPermits
	grants   int // so far
}

type callerPermits struct {
	held      int
	lastGrant int
	waiting   []*Permit
}

// A Permit is one conversation's right to have an adapter at work. It is held or not.
type Permit struct {
	all    *permits
	caller *callerPermits
	pool   *Pool

	// Guarded by the lock of all.
	held    bool
	granted chan struct{} // of the current wait
}

// NewPermit returns a permit that is not held yet.
func (p *Pool) NewPermit(caller string) *Permit {
	all := &p.cfg.Slots.permits
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byCaller[caller] == nil {
		all.byCaller[caller] = &callerPermits{}
	}
	return &Permit{all: all, caller: all.byCaller[caller], pool: p}
}

// Await returns when the permit is held for one more turn. One that is held already gives way
// to another caller whose turn has come, but not to its own caller's other conversations.
//
// If it has to wait, it first calls full, and what that returns afterwards.
func (p *Permit) Await(ctx context.Context, full func(slots int) (over func())) error {
	granted := make(chan struct{})
	p.all.update(func() {
		place := len(p.caller.waiting)
		if p.held {
			place = 0
		}
		p.setHeld(false)
		p.granted, p.caller.waiting = granted, slices.Insert(p.caller.waiting, place, p)
	})
	select {
	case <-granted:
		return nil
	default:
	}
	defer full(p.all.size)()
	p.pool.awaitingPermit.Add(1)
	defer p.pool.awaitingPermit.Add(-1)
	select {
	case <-granted:
		return nil
	case <-ctx.Done():
		p.all.update(func() { p.caller.waiting = remove(p.caller.waiting, p) })
		p.Release()
		return context.Cause(ctx)
	}
}

// Release gives the permit up, if it is held.
func (p *Permit) Release() { p.all.update(func() { p.setHeld(false) }) }

// Resume holds the permit again without a wait, for a turn whose question was answered. Its adapter has a slot.
func (p *Permit) Resume() { p.all.update(func() { p.setHeld(true) }) }

func (p *Permit) setHeld(held bool) {
	switch {
	case held && !p.held:
		p.caller.held++
	case !held && p.held:
		p.caller.held--
	}
	p.held = held
}

// update makes a change, and then grants what can be granted.
func (all *permits) update(change func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	change()
	for caller := all.next(); caller != nil; caller = all.next() {
		permit := caller.waiting[0]
		all.grants++
		caller.waiting, caller.lastGrant = caller.waiting[1:], all.grants
		permit.setHeld(true)
		close(permit.granted)
	}
}

// next returns the caller that gets a permit now, or nil.
func (all *permits) next() (best *callerPermits) {
	free, withNone := all.size, all.callers
	for _, caller := range all.byCaller {
		if free -= caller.held; caller.held > 0 {
			withNone--
		}
		if len(caller.waiting) > 0 && (best == nil || cmp.Or(caller.held-best.held, caller.lastGrant-best.lastGrant) < 0) {
			best = caller
		}
	}
	if best == nil || free < 1 || free == 1 && best.held > 0 && withNone > 0 {
		return nil
	}
	return best
}
