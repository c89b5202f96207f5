// Package replica decides which of several processes runs a conversation.
//
// A conversation has at most one holder, by a lease in the store. The holder runs its tasks as a
// lone bridge would, and the others hand it their calls (route.go). One renewal extends all of a
// replica's leases. A replica that cannot renew them lets go of everything before they run out, and
// joins again under a new id. If it is too slow even for that, the store refuses its writes.
package replica

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Store keeps the leases, and carries calls between replicas. Where a lease or a replica
// is gone, or another's, its methods return [domain.ErrNotHolder].
type Store interface {
	Join(ctx context.Context, self domain.Replica, term time.Duration) error
	Renew(ctx context.Context, self domain.Replica, term time.Duration) error
	// Abandon fails this replica's waiting and later writes, until it joins again. It needs no database.
	Abandon()
	Leave(ctx context.Context, id string) error
	// Expire removes the replicas that have not renewed in time, and returns their names.
	Expire(context.Context) ([]string, error)
	Replicas(context.Context) ([]domain.Replica, error)

	// Holder returns "" for a conversation that nobody holds.
	Holder(context.Context, domain.Ref) (id string, err error)
	// Unheld returns some of those that have an unfinished task.
	Unheld(ctx context.Context, agents []string, limit int) ([]domain.Ref, error)
	Claim(domain.Ref) (epoch int64, err error)
	Release(domain.Ref) error

	Call(ctx context.Context, source, target string, call domain.Call) (reply []byte, err error)
	AnswerCalls(ctx context.Context, id string, take func(call domain.Call, reply func([]byte)))
}

// Use is what a conversation has at its holder.
type Use int

// The uses, from least to most.
const (
	Unused  Use = iota
	Waiting     // an idle adapter, or a parked task
	AtWork      // a task that is queued or running
)

// Worker runs the conversations that this replica holds.
type Worker interface {
	// Agents returns those that are served, and those of them whose adapters start.
	Agents() (served, working []string)
	// TakeUp comes first, and goes on with the unfinished tasks.
	TakeUp(ctx context.Context, ref domain.Ref, epoch int64) error
	// Answer may be given the same call twice. Its error is for a call that it has not begun.
	Answer(context.Context, domain.Call) ([]byte, error)
	Use(domain.Ref) Use
	// Kill ends a conversation's agent once the lease is lost. It may come beside any other method, since LetGo waits for the calls under way.
	Kill(domain.Ref)
	// LetGo comes last, also after a TakeUp that failed. It returns when nothing of the conversation
	// runs here any more. Once lease has ended nothing can be saved, and so nothing is worth waiting for.
	LetGo(lease context.Context, ref domain.Ref)
}

// Config describes a replica.
type Config struct {
	Store  Store
	Worker Worker
	// Self needs Name, Version and Slots.
	Self domain.Replica
	// Lease is how long a replica that gives no sign keeps its conversations.
	Lease time.Duration
	// Narrate tells the operator of joining, and of leases that are lost.
	Narrate func(format string, args ...any)
}

// Replica is safe for concurrent use.
type Replica struct {
	cfg Config

	mu       sync.Mutex
	term     *term // nil while it is no member
	draining bool
}

// A term lasts from joining until the leases are lost or given up.
type term struct {
	id   string
	ctx  context.Context
	end  context.CancelCauseFunc
	work sync.WaitGroup

	// Replica.mu guards these.
	held    map[domain.Ref]*holding
	failing bool // the latest renewal has failed
}

// New returns a replica that has yet to join.
func New(cfg Config) *Replica { return &Replica{cfg: cfg} }

// beat is the time between two renewals, and between two looks for work that others have left.
func (r *Replica) beat() time.Duration { return min(r.cfg.Lease/5, time.Second) }

// Run keeps the replica a member until ctx ends. What it still holds is then lost, so call [Replica.Drain] first.
func (r *Replica) Run(ctx context.Context) {
	for told := (time.Time{}); ctx.Err() == nil; {
		t := &term{id: rand.Text(), held: map[domain.Ref]*holding{}}
		asked := time.Now()
		if err := r.cfg.Store.Join(ctx, r.self(t), r.cfg.Lease); err != nil {
			if time.Since(told) > time.Minute && ctx.Err() == nil {
				told = time.Now()
				r.cfg.Narrate("this replica cannot join, and keeps trying: %v", err)
			}
			sleep(ctx, r.beat())
			continue
		}
		told = time.Time{}
		r.cfg.Narrate("this replica has joined as %s", t.id)
		r.serve(ctx, t, asked)
	}
}

var errLeaving = errors.New("the replica is shutting down")

func (r *Replica) serve(ctx context.Context, t *term, joined time.Time) {
	t.ctx, t.end = context.WithCancelCause(context.WithoutCancel(ctx))
	r.setTerm(t)
	var looking sync.WaitGroup
	looking.Go(func() { t.end(r.renew(t, joined)) })
	looking.Go(func() { r.look(t.ctx, t) })
	looking.Go(func() { r.cfg.Store.AnswerCalls(t.ctx, t.id, r.taker(t)) })
	select {
	case <-t.ctx.Done():
		r.cfg.Narrate("this replica has lost its leases, and stops its agents: %v", context.Cause(t.ctx))
	case <-ctx.Done():
	}

	r.setTerm(nil)
	t.end(errLeaving)
	if r.letGoOf(t, AtWork) > 0 || ctx.Err() == nil {
		r.cfg.Store.Abandon() // or a write would wait for the database
	}
	r.killAll(t)
	looking.Wait()
	t.work.Wait()
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.beat())
	defer cancel()
	_ = r.cfg.Store.Leave(leaving, t.id) // or else the others wait for the leases to run out
}

// renew returns why the leases can no longer be relied on. It gives them up one beat before the store would.
func (r *Replica) renew(t *term, renewed time.Time) (fault error) {
	for {
		valid, cancel := context.WithDeadline(t.ctx, renewed.Add(r.cfg.Lease-r.beat()))
		if fault == nil {
			sleep(valid, r.beat())
		} else {
			sleep(valid, r.beat()/10)
		}
		asked := time.Now()
		err := valid.Err()
		if err == nil {
			err = r.cfg.Store.Renew(valid, r.self(t), r.cfg.Lease)
		}
		late := valid.Err() != nil
		cancel()
		switch {
		case errors.Is(err, domain.ErrNotHolder):
			return errors.New("another replica has taken them")
		case late:
			return errors.Join(fmt.Errorf("they were not renewed within ACP_LEASE_MS (%v)", r.cfg.Lease), fault)
		case err == nil:
			renewed = asked
		}
		if fault == nil && err != nil {
			r.cfg.Narrate("this replica cannot renew its leases, and keeps trying: %v", err)
		} else if fault != nil && err == nil {
			r.cfg.Narrate("the database answers again, and this replica has kept its leases")
		}
		fault = err
		r.mu.Lock()
		t.failing = err != nil
		r.mu.Unlock()
	}
}

const takenInOneBeat = 64

// look gives up what is unused, and takes up what others have left.
func (r *Replica) look(ctx context.Context, t *term) {
	for ; ctx.Err() == nil; sleep(ctx, r.beat()) {
		r.letGoOf(t, Unused)
		gone, _ := r.cfg.Store.Expire(ctx) // an outage shows in the renewals
		for _, name := range gone {
			r.cfg.Narrate("the replica %s has given no sign in time, and has lost its conversations", name)
		}
		served, _ := r.cfg.Worker.Agents()
		unheld, _ := r.cfg.Store.Unheld(ctx, served, takenInOneBeat)
		for _, ref := range unheld {
			if target, _ := r.targetOf(ctx, t, ref); target != t.id {
				continue
			}
			if done, err := r.hold(ctx, t, ref); err == nil {
				done()
			}
		}
	}
}

// Drain takes no further conversation, and hands each over once it has no task at work. When patience
// ends it stops the rest. It returns when none is left, or ctx ends. Calls are passed on all the while.
func (r *Replica) Drain(ctx, patience context.Context) {
	r.mu.Lock()
	r.draining = true
	t := r.term
	r.mu.Unlock()
	if t == nil {
		return
	}
	_ = r.cfg.Store.Renew(patience, r.self(t), r.cfg.Lease) // the others hear of it now, or at the next beat
	for r.letGoOf(t, Waiting) > 0 && patience.Err() == nil {
		sleep(patience, routeRetry)
	}
	for r.letGoOf(t, AtWork) > 0 && ctx.Err() == nil {
		sleep(ctx, routeRetry)
	}
}

// AtWork reports whether a task is queued or running here.
func (r *Replica) AtWork() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.term != nil {
		for ref, h := range r.term.held {
			if !r.usedAtMost(ref, h, Waiting) {
				return true
			}
		}
	}
	return false
}

// Health is nil while the replica is a member whose database answers.
func (r *Replica) Health() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.term == nil || r.term.failing {
		return errNoMember
	}
	return nil
}

func (r *Replica) self(t *term) domain.Replica {
	self := r.cfg.Self
	self.ID = t.id
	_, self.Agents = r.cfg.Worker.Agents()
	r.mu.Lock()
	defer r.mu.Unlock()
	self.Draining, self.Held = r.draining, len(t.held)
	return self
}

func (r *Replica) setTerm(t *term) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.term = t
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
