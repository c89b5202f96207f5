// Package pool bounds how many adapters run at once, and decides which one makes
// room for another.
//
// An adapter holds a seat from before it is spawned until its last descendant is
// gone. While it could be done without, its owner offers the seat back; the pool
// may then evict it, which is a request to stop the adapter and release the seat.
package pool

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Use is what the holder of an offered seat is doing. Seats are evicted in this order.
type Use int

// The uses.
const (
	Spare  Use = iota // warm, for a conversation that may never come
	Idle              // between turns
	Asking            // in a turn, waiting on the caller's reply
	Busy              // not offered
)

func (u Use) String() string { return [...]string{"spare", "idle", "asking", "busy"}[u] }

// Pool is a fixed number of seats.
type Pool struct {
	size int

	mu      sync.Mutex
	taken   []*Seat   // offered seats stand in the order of their offers
	waiting []*waiter // first come, first served
}

type waiter struct {
	spare bool
	seat  chan *Seat
}

// Seat is the right to run one adapter.
type Seat struct {
	pool    *Pool
	evicted chan struct{}

	// Guarded by the pool's lock.
	use    Use
	reason string // why it was evicted, once it is
	expiry *time.Timer
}

// New returns a pool of that many seats.
func New(size int) *Pool { return &Pool{size: size} }

// Take waits for a seat, evicting an offered one if need be. If every seat is
// busy, it first calls full.
func (p *Pool) Take(ctx context.Context, full func()) (*Seat, error) {
	return p.wait(ctx, &waiter{}, full)
}

// TakeSpare waits for a seat that nobody else wants, and returns it offered as [Spare].
func (p *Pool) TakeSpare(ctx context.Context) (*Seat, error) {
	return p.wait(ctx, &waiter{spare: true}, func() {})
}

func (p *Pool) wait(ctx context.Context, w *waiter, full func()) (*Seat, error) {
	w.seat = make(chan *Seat, 1)
	if unserved := p.update(func() { p.waiting = append(p.waiting, w) }); unserved > 0 {
		full()
	}
	select {
	case seat := <-w.seat:
		return seat, nil
	case <-ctx.Done():
	}
	p.update(func() {
		p.waiting = remove(p.waiting, w)
		if len(w.seat) > 0 {
			p.taken = remove(p.taken, <-w.seat)
		}
	})
	return nil, context.Cause(ctx)
}

// update is the only way in which the pool changes. After the change it hands out
// free seats and evicts as many as are lacking. It returns how many callers of
// Take are left with no seat in sight.
func (p *Pool) update(change func()) (unserved int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()

	for len(p.taken) < p.size && len(p.waiting) > 0 {
		w := p.waiting[max(0, slices.IndexFunc(p.waiting, func(w *waiter) bool { return !w.spare }))]
		seat := &Seat{pool: p, evicted: make(chan struct{}), use: Busy}
		if w.spare {
			seat.use = Spare
		}
		p.waiting, p.taken = remove(p.waiting, w), append(p.taken, seat)
		w.seat <- seat
	}

	unserved = p.demand()
	for _, seat := range p.taken {
		if seat.reason != "" {
			unserved--
		}
	}
	for use := Spare; use < Busy && unserved > 0; use++ {
		for _, seat := range p.taken {
			if unserved > 0 && seat.use == use && seat.reason == "" {
				seat.evict("room")
				unserved--
			}
		}
	}
	return unserved
}

func (p *Pool) demand() (callers int) {
	for _, w := range p.waiting {
		if !w.spare {
			callers++
		}
	}
	return callers
}

// Waiting returns how many callers of Take have no seat yet.
func (p *Pool) Waiting() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.demand()
}

// Count returns how many seats are held for each use.
func (p *Pool) Count() (byUse [Busy + 1]int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, seat := range p.taken {
		byUse[seat.use]++
	}
	return byUse
}

// Offer lets the pool evict the seat: when another needs the room or, if limit is
// not zero, when that time has passed.
func (s *Seat) Offer(use Use, limit time.Duration) {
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
					s.evict("idle")
				}
			})
		})
		s.expiry = expiry
	})
}

// Keep withdraws the offer. It reports false if the seat is evicted already.
func (s *Seat) Keep() (kept bool) {
	s.pool.update(func() {
		s.withdraw()
		kept = s.reason == ""
	})
	return kept
}

// Leave evicts the seat at its holder's wish, so that the pool counts on it
// becoming free.
func (s *Seat) Leave(reason string) { s.pool.update(func() { s.evict(reason) }) }

// Reason says why the seat was first evicted: "room" or "idle" if by the pool.
func (s *Seat) Reason() string {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return s.reason
}

// Evicted is closed when the seat must be given up.
func (s *Seat) Evicted() <-chan struct{} { return s.evicted }

// Release gives the seat up.
func (s *Seat) Release() {
	s.pool.update(func() {
		s.evict("released")
		s.pool.taken = remove(s.pool.taken, s)
	})
}

func (s *Seat) withdraw() {
	if s.expiry != nil {
		s.expiry.Stop()
	}
	s.use, s.expiry = Busy, nil
}

func (s *Seat) evict(reason string) {
	if s.reason == "" {
		s.withdraw()
		s.reason = reason
		close(s.evicted)
	}
}

func remove[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
