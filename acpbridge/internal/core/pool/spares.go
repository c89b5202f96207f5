package pool

import (
	"context"
	"slices"
	"time"
)

const (
	// replaceAfter lets the turn that took a spare get going before the next
	// one's start competes with it for the processor.
	replaceAfter = time.Second
	// staleCheck is how often a waiting spare looks whether it has gone stale.
	staleCheck = 15 * time.Second
)

// spare is an instance, perhaps still starting, for the next new conversation.
type spare struct {
	slot     *Slot
	taken    chan struct{}
	started  chan struct{} // then one of these two is set
	instance *Instance
	err      error
}

// stale reports whether the spare is no longer what a new start would be.
func (s *spare) stale(ctx context.Context) bool {
	return s.instance.sandbox.Stale() || s.instance.Workspace.Stale(ctx)
}

// WarmUp starts the spares, or one probe if there are to be none.
func (p *Pool) WarmUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cfg.Warm == 0 {
		p.probing = true
		p.goroutines.Go(func() { p.probeUntilHealthy(true) })
	}
	for range p.cfg.Warm {
		p.goroutines.Go(p.keepSpare)
	}
}

// keepSpare keeps one spare, until the pool closes.
func (p *Pool) keepSpare() {
	waits := retries()
	for delay := time.Duration(0); p.sleep(delay); {
		slot, err := p.slots.acquireSpare(p.open)
		if err != nil {
			return
		}
		s := &spare{slot: slot, taken: make(chan struct{}), started: make(chan struct{})}
		p.mu.Lock()
		p.spares = append(p.spares, s)
		p.mu.Unlock()
		s.instance, s.err = p.start(p.open, slot, Request{Spec: p.cfg.Spec})
		close(s.started)

		began := time.Now()
		if s.err == nil {
			p.watch(s)
		}
		p.mu.Lock()
		unused := slices.Contains(p.spares, s)
		p.spares = remove(p.spares, s)
		p.mu.Unlock()
		if brokeSoon := unused && (slot.Reason() == broken || slot.Reason() == overLimit) && time.Since(began) < longestRetry; s.err != nil || brokeSoon {
			delay = waits.NextBackOff()
		} else {
			delay = replaceAfter
			waits.Reset()
		}
	}
}

// watch waits until a spare is taken or gone.
func (p *Pool) watch(s *spare) {
	for check := time.Tick(staleCheck); ; {
		select {
		case <-s.taken:
			return
		case <-s.instance.stopped:
			return
		case <-check:
			if s.stale(p.open) && p.takeSpare(s) != nil {
				s.slot.Evict("stale")
			}
		}
	}
}

// takeSpare removes a spare from the list: the one wanted or, for nil, the oldest
// that has not been evicted. Whoever takes a spare is the only one to use it.
func (p *Pool) takeSpare(wanted *spare) *spare {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.spares {
		if (wanted == nil || wanted == s) && s.slot.Keep() {
			p.spares = remove(p.spares, s)
			close(s.taken)
			return s
		}
	}
	return nil
}

// acquireSpare returns a spare's instance, or nil if there is none. It waits for one
// that is still starting, which is sooner done than a start from nothing.
func (p *Pool) acquireSpare(ctx context.Context) (*Instance, error) {
	for s := p.takeSpare(nil); s != nil; s = p.takeSpare(nil) {
		select {
		case <-s.started:
		case <-ctx.Done():
			s.slot.Evict("cancelled")
			return nil, context.Cause(ctx)
		}
		if s.err != nil {
			return nil, s.err
		}
		if s.instance.Adapter.Alive() && !s.stale(ctx) {
			return s.instance, nil
		}
		s.slot.Evict("stale")
	}
	return nil, nil
}

// sparesAreRetrying reports whether some keepSpare has no spare, and so will try a start itself.
func (p *Pool) sparesAreRetrying() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	ready := 0
	for _, s := range p.spares {
		select {
		case <-s.started:
			ready++
		default:
		}
	}
	return ready < p.cfg.Warm
}
