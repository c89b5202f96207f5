package pool

import (
	"context"
	"slices"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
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
	spec     domain.Spec
	blank    bool // its empty workspace may become a clone
	slot     *Slot
	taken    chan struct{}
	served   <-chan struct{} // set when it is taken, and closed when its taker has an instance or an error
	started  chan struct{}   // then one of these two is set
	instance *Instance
	err      error
}

// stale reports whether the spare is better replaced. A work tree changes too
// often for that: its copy is brought up to date when the spare is taken.
func (s *spare) stale(ctx context.Context) bool {
	i := s.instance
	i.unused.Lock()
	defer i.unused.Unlock()
	return i.sandbox.Stale() || i.sandbox.LoginReplaced() || !s.spec.Source.WorkTree && i.Workspace.Stale(ctx)
}

// WarmUp starts the spares, or one probe if there are to be none.
func (p *Pool) WarmUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cfg.Warm == 0 {
		p.probing = true
		p.goroutines.Go(func() { p.probeUntilHealthy(true) })
	} else {
		p.goroutines.Go(p.makeCodeCache)
	}
	for range p.cfg.Warm {
		p.goroutines.Go(p.keepSpare)
	}
}

// makeCodeCache reports no failure: adapters start without the cache too, and a spare says why if they cannot.
func (p *Pool) makeCodeCache() {
	if launcher, err := p.cfg.Launcher(p.open); err == nil {
		_ = launcher.MakeCodeCache(p.open, p.cfg.Spec.Model, traffic.NewWatcher(nil, p.cfg.Events.For(telemetry.IDs{})))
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
		p.mu.Lock()
		s := &spare{spec: p.next, slot: slot, taken: make(chan struct{}), started: make(chan struct{})}
		s.blank = p.cfg.Repos && s.spec.Source.Kind == domain.Scratch
		p.spares = append(p.spares, s)
		p.mu.Unlock()
		s.instance, s.err = p.start(p.open, slot, Request{Spec: s.spec, blank: s.blank})
		close(s.started)

		began := time.Now()
		if s.err == nil {
			p.watch(s)
		}
		p.mu.Lock()
		unused := slices.Contains(p.spares, s)
		p.spares = remove(p.spares, s)
		if s.err != nil && s.spec.Equal(p.next) { // its repository may be gone
			p.next = p.cfg.Spec
		}
		p.mu.Unlock()
		if s.served != nil { // that decides what the next spare is to be
			<-s.served
		}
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
			if s.stale(p.open) && p.takeSpare(func(other *spare) bool { return other == s }, nil) != nil {
				s.slot.Evict("stale")
			}
		}
	}
}

// takeSpare removes a spare from the list: the oldest that is wanted and
// has not been evicted. Whoever takes a spare is the only one to use it.
func (p *Pool) takeSpare(wanted func(*spare) bool, served <-chan struct{}) *spare {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.spares {
		if wanted(s) && s.slot.Keep() {
			p.spares = remove(p.spares, s)
			s.served = served
			close(s.taken)
			return s
		}
	}
	return nil
}

// acquireSpare returns a spare's instance that runs the spec, if there is one. It waits for one
// that is still starting, which is sooner done than a start from nothing. If only the
// spare's sandbox turns out not to fit, it returns the filled workspace instead.
func (p *Pool) acquireSpare(ctx context.Context, spec domain.Spec, served <-chan struct{}) (*Instance, *workspace.Workspace, error) {
	suits := func(s *spare) bool { return s.suits(spec) }
	for s := p.takeSpare(suits, served); s != nil; s = p.takeSpare(suits, served) {
		select {
		case <-s.started:
		case <-ctx.Done():
			s.slot.Evict("cancelled")
			return nil, nil, context.Cause(ctx)
		}
		if s.err != nil && s.spec.Source.Named() {
			continue // the fault may be that repository's
		} else if s.err != nil {
			return nil, nil, s.err
		}
		i := s.instance
		if !i.Adapter.Alive() || !i.Workspace.Intact() || i.sandbox.LoginReplaced() || !s.suits(spec) {
			s.slot.Evict("stale")
			continue
		}
		fits, err := i.refill(ctx, s, spec)
		if fits {
			return i, nil, nil
		}
		kept := err == nil && i.disposable.Swap(false)
		s.slot.Evict("stale")
		if !kept {
			return nil, nil, err
		}
		<-i.stopped
		return nil, i.Workspace, nil
	}
	return nil, nil, nil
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
