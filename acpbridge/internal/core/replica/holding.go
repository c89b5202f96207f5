package replica

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// A holding is one conversation at this replica, from its claim until nothing of it runs here. There is
// no new one before that, so work that began under an old lease never writes under a new one.
type holding struct {
	ready chan struct{} // closed once err is set
	err   error

	users   sync.WaitGroup
	using   int // Replica.mu guards these two
	leaving bool
}

// hold has this replica hold a conversation until done is called, and for as long afterwards as it is in use.
// If another replica holds it, or should, the error is [domain.ErrNotHolder].
func (r *Replica) hold(ctx context.Context, t *term, ref domain.Ref) (done func(), err error) {
	r.mu.Lock()
	h := t.held[ref]
	switch {
	case r.term != t, h == nil && r.draining, h != nil && h.leaving:
		r.mu.Unlock()
		return nil, domain.ErrNotHolder
	case h == nil:
		h = &holding{ready: make(chan struct{})}
		t.held[ref] = h
		h.users.Add(1)
		t.work.Go(func() { r.takeUp(t, ref, h) })
	}
	h.using++
	h.users.Add(1)
	r.mu.Unlock()

	done = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		h.using--
		h.users.Done()
	}
	select {
	case <-h.ready:
		err = h.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		done()
		return nil, err
	}
	return done, nil
}

func (r *Replica) takeUp(t *term, ref domain.Ref, h *holding) {
	defer h.users.Done()
	defer close(h.ready)
	var epoch int64
	if epoch, h.err = r.cfg.Store.Claim(ref); h.err == nil {
		h.err = r.cfg.Worker.TakeUp(t.ctx, ref, epoch)
	}
	if h.err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.letGo(t, ref, h, epoch != 0)
	}
}

// letGoOf begins to let go of the conversations that have at most this use, and returns how many are held or on their way out.
func (r *Replica) letGoOf(t *term, most Use) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ref, h := range t.held {
		if most == AtWork || r.usedAtMost(ref, h, most) {
			r.letGo(t, ref, h, true)
		}
	}
	return len(t.held)
}

func (r *Replica) killAll(t *term) {
	r.mu.Lock()
	held := slices.Collect(maps.Keys(t.held))
	r.mu.Unlock()
	for _, ref := range held {
		r.cfg.Worker.Kill(ref)
	}
}

// usedAtMost has the lock. It is false while a conversation comes or goes, or a call is under way.
func (r *Replica) usedAtMost(ref domain.Ref, h *holding, most Use) bool {
	return h.using == 0 && h.isReady() && !h.leaving && r.cfg.Worker.Use(ref) <= most
}

// Held counts an agent's conversations here.
func (r *Replica) Held(agent string) (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.term != nil {
		for ref := range r.term.held {
			if ref.Agent == agent {
				count++
			}
		}
	}
	return count
}

func (h *holding) isReady() bool {
	select {
	case <-h.ready:
		return true
	default:
		return false
	}
}

// letGo has the lock.
func (r *Replica) letGo(t *term, ref domain.Ref, h *holding, claimed bool) {
	if h.leaving {
		return
	}
	h.leaving = true
	t.work.Go(func() {
		h.users.Wait()
		if claimed {
			r.cfg.Worker.LetGo(t.ctx, ref)
			_ = r.cfg.Store.Release(ref) // it fails only if the lease is gone already
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(t.held, ref)
	})
}
