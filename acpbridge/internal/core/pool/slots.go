package pool

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Use is what the holder of an offered slot is doing. Slots are evicted in this order.
type Use int

// The uses.
const (
	Spare  Use = iota // warm, for a conversation that may never come
	Idle              // between turns
	Asking            // in a turn, waiting on the caller's reply
	Busy              // not offered
)

func (u Use) String() string { return [...]string{"spare", "idle", "asking", "busy"}[u] }

// Slots is a fixed number of slots, for the adapters of all agents together.
type Slots struct {
	size    int
	permits permits

	mu      sync.Mutex
	taken   []*Slot   // offered slots stand in the order of their offers
	waiting []*waiter // first come, first served
}

// NewSlots returns free slots, which that many callers share.
func NewSlots(size, callers int) *Slots {
	return &Slots{size: size, permits: permits{size: size, callers: callers, byCaller: map[string]*callerPermits{}}}
}

// slots is the way of one agent's pool to them. Its address tells that pool's from the others'.
type slots struct{ *Slots }

// rank is what a slot is wanted for. Free slots go to the lowest.
type rank int

const (
	forTask rank = iota
	forProbe
	forSpare
)

type waiter struct {
	owner *slots
	rank  rank
	slot  chan *Slot
}

// Slot is the right to run one adapter. It is held from before the adapter is spawned
// until its last descendant is gone. While the adapter could be done without, its slot
// is on offer. To evict a slot is to have its adapter stopped.
type Slot struct {
	pool    *slots // of the agent that holds it
	rank    rank
	evicted chan struct{}

	// Guarded by the pool's lock.
	use    Use
	reason string // why it was evicted, once it is
	expiry *time.Timer
}

// acquire waits for a slot, evicting an offered one if need be. If every slot is
// busy, it first calls full.
func (p *slots) acquire(ctx context.Context, full func()) (*Slot, error) {
	return p.wait(ctx, &waiter{}, full)
}

// acquireSpare waits for a slot that nobody else wants, and returns it offered as [Spare].
func (p *slots) acquireSpare(ctx context.Context) (*Slot, error) {
	return p.wait(ctx, &waiter{rank: forSpare}, func() {})
}

// acquireIfFree is like acquireSpare, but returns nil in place of waiting.
func (p *slots) acquireIfFree() (slot *Slot) {
	p.update(func() {
		if len(p.taken) < p.size { // so nobody waits
			slot = &Slot{pool: p, rank: forSpare, evicted: make(chan struct{}), use: Spare}
			p.taken = append(p.taken, slot)
		}
	})
	return slot
}

// acquireProbe is like acquireSpare, but evicts a spare if need be. Otherwise the spares
// of some agents could keep another from ever learning whether it works.
func (p *slots) acquireProbe(ctx context.Context) (*Slot, error) {
	return p.wait(ctx, &waiter{rank: forProbe}, func() {})
}

func (p *slots) wait(ctx context.Context, w *waiter, full func()) (*Slot, error) {
	w.owner, w.slot = p, make(chan *Slot, 1)
	if unserved := p.update(func() { p.waiting = append(p.waiting, w) }); unserved > 0 {
		full()
	}
	select {
	case slot := <-w.slot:
		return slot, nil
	case <-ctx.Done():
	}
	p.update(func() {
		p.waiting = remove(p.waiting, w)
		if len(w.slot) > 0 {
			p.taken = remove(p.taken, <-w.slot)
		}
	})
	return nil, context.Cause(ctx)
}

// update is the only way in which the pool changes. After the change it hands out
// free slots and evicts as many as are lacking. It returns how many callers of
// acquire are left with no slot in sight.
func (p *Slots) update(change func()) (unserved int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()

	for len(p.taken) < p.size && len(p.waiting) > 0 {
		w := slices.MinFunc(p.waiting, func(a, b *waiter) int { return int(a.rank - b.rank) })
		slot := &Slot{pool: w.owner, rank: w.rank, evicted: make(chan struct{}), use: Busy}
		if w.rank != forTask {
			slot.use = Spare
		}
		p.waiting, p.taken = remove(p.waiting, w), append(p.taken, slot)
		w.slot <- slot
	}

	unserved = p.demand(nil)
	for _, slot := range p.taken {
		if slot.reason != "" {
			unserved--
		}
	}
	for use := Spare; use < Busy && unserved > 0; use++ {
		for _, slot := range p.taken {
			if unserved > 0 && slot.use == use && slot.reason == "" {
				slot.markEvicted("room")
				unserved--
			}
		}
	}
	// Slots that are on their way out beyond the callers' needs will go to a probe.
	if unserved == 0 && slices.ContainsFunc(p.waiting, func(w *waiter) bool { return w.rank == forProbe }) {
		if at := slices.IndexFunc(p.taken, func(s *Slot) bool { return s.rank == forSpare && s.use == Spare }); at >= 0 {
			p.taken[at].markEvicted("room")
		}
	}
	return unserved
}

// demand counts the callers of acquire that wait: those of one pool or, for nil, of all.
func (p *Slots) demand(owner *slots) (callers int) {
	for _, w := range p.waiting {
		if w.rank == forTask && (owner == nil || w.owner == owner) {
			callers++
		}
	}
	return callers
}

// waiters returns how many callers of acquire have no slot yet.
func (p *slots) waiters() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.demand(p)
}

// count returns how many slots are held for a use.
func (p *slots) count(use Use) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, slot := range p.taken {
		if slot.pool == p && slot.use == use {
			n++
		}
	}
	return n
}

// Offer lets the pool evict the slot: when another needs the room or, if limit is
// not zero, when that time has passed.
func (s *Slot) Offer(use Use, limit time.Duration) {
	s.pool.update(func() {
		if s.reason != "" {
			return
		}
		s.withdraw()
		s.use = use
		s.pool.taken = append(remove(s.pool.taken, s), s)
		if limit == 0 {
			return
		}
		var expiry *time.Timer
		expiry = time.AfterFunc(limit, func() {
			s.pool.update(func() {
				if s.expiry == expiry {
					s.markEvicted(idle)
				}
			})
		})
		s.expiry = expiry
	})
}

// Keep withdraws the offer. It reports false if the slot is evicted already.
func (s *Slot) Keep() (kept bool) {
	s.pool.update(func() {
		s.withdraw()
		kept = s.reason == ""
	})
	return kept
}

// Evict evicts the slot at its holder's wish, so that the pool counts on it
// becoming free.
func (s *Slot) Evict(reason string) { s.pool.update(func() { s.markEvicted(reason) }) }

// evictIfSpare leaves alone a slot that has been put to use.
func (s *Slot) evictIfSpare() {
	s.pool.update(func() {
		if s.use == Spare {
			s.markEvicted("room")
		}
	})
}

// Reason says why the slot was first evicted: "room" or "idle" if by the pool.
func (s *Slot) Reason() string {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return s.reason
}

// Evicted is closed when the slot must be given up.
func (s *Slot) Evicted() <-chan struct{} { return s.evicted }

// release gives the slot up.
func (s *Slot) release() {
	s.pool.update(func() {
		s.markEvicted("released")
		s.pool.taken = remove(s.pool.taken, s)
	})
}

func (s *Slot) withdraw() {
	if s.expiry != nil {
		s.expiry.Stop()
	}
	s.use, s.expiry = Busy, nil
}

func (s *Slot) markEvicted(reason string) {
	if s.reason == "" {
		s.withdraw()
		s.reason = reason
		close(s.evicted)
	}
}

func remove[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
