package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/tracing"
)

const (
	routeRetry = 50 * time.Millisecond
	// callTimeout is for one call at its holder. The longest is a cancel, which waits for the agent to stop.
	callTimeout = 2 * time.Minute

	actorKey = "actor"
)

var errNoMember = errors.New("this replica cannot reach its database")

// A reply from another replica begins with one of these.
const answered, passedBack = 'a', 'p'

// Do has a call answered by the conversation's holder, which it first finds if there is none. If the
// holder goes away meanwhile, the next one gets the call. After an error the call may have taken effect or not.
func (r *Replica) Do(ctx context.Context, call domain.Call) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.cfg.Lease+callTimeout, errors.New("the replica that holds this conversation has not answered"))
	defer cancel()
	for {
		r.mu.Lock()
		t := r.term
		r.mu.Unlock()
		if t == nil {
			return nil, errNoMember
		}
		target, err := r.targetOf(ctx, t, call.Ref)
		var reply []byte
		if err == nil && target == t.id {
			reply, err = r.answer(ctx, t, call)
		} else if err == nil {
			reply, err = r.pass(ctx, t, target, call)
		}
		if !errors.Is(err, domain.ErrNotHolder) {
			return reply, err
		}
		if sleep(ctx, routeRetry); ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
}

func (r *Replica) pass(ctx context.Context, t *term, target string, call domain.Call) ([]byte, error) {
	values := tracing.Headers(ctx)
	values[actorKey] = domain.ActorOf(ctx)
	maps.Copy(values, call.Values)
	call.Values = values
	reply, err := r.cfg.Store.Call(ctx, t.id, target, call)
	switch {
	case err != nil:
		return nil, err
	case len(reply) > 0 && reply[0] == answered:
		return reply[1:], nil
	case len(reply) > 1:
		return nil, errors.New(string(reply[1:]))
	}
	return nil, domain.ErrNotHolder
}

// taker answers the calls of other replicas. It passes none on, so none goes round in circles.
func (r *Replica) taker(t *term) func(domain.Call, func([]byte)) {
	return func(call domain.Call, reply func([]byte)) {
		t.work.Go(func() {
			ctx := tracing.Continue(t.ctx, call.Values[tracing.ParentKey], call.Values[tracing.StateKey])
			ctx, cancel := context.WithTimeout(domain.WithActor(ctx, call.Values[actorKey]), callTimeout)
			defer cancel()
			switch body, err := r.answer(ctx, t, call); {
			case err == nil:
				reply(append([]byte{answered}, body...))
			case errors.Is(err, domain.ErrNotHolder):
				reply([]byte{passedBack})
			default:
				reply(append([]byte{passedBack}, err.Error()...))
			}
		})
	}
}

func (r *Replica) answer(ctx context.Context, t *term, call domain.Call) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.ctx, func() { cancel(domain.ErrNotHolder) })()
	done, err := r.hold(ctx, t, call.Ref)
	if err != nil {
		return nil, err
	}
	defer done()
	reply, err := r.cfg.Worker.Answer(ctx, call)
	if t.ctx.Err() != nil { // the next holder has the better answer
		return nil, domain.ErrNotHolder
	}
	return reply, err
}

// targetOf returns the id of the conversation's holder, or else of the replica that should become it.
func (r *Replica) targetOf(ctx context.Context, t *term, ref domain.Ref) (string, error) {
	r.mu.Lock()
	_, held := t.held[ref]
	r.mu.Unlock()
	if held {
		return t.id, nil
	}
	if holder, err := r.cfg.Store.Holder(ctx, ref); holder != "" || err != nil {
		return holder, err
	}
	unfit := func(other domain.Replica) bool { return other.Draining || !slices.Contains(other.Agents, ref.Agent) }
	self := r.self(t)
	if !unfit(self) && self.Held < self.Slots {
		return t.id, nil
	}
	others, err := r.cfg.Store.Replicas(ctx)
	others = slices.DeleteFunc(others, func(other domain.Replica) bool { return unfit(other) || other.ID == t.id && unfit(self) })
	switch {
	case err != nil:
		return "", err
	case len(others) == 0 && self.Draining:
		return "", fmt.Errorf("the agent is shutting down here, and no other replica can run %s now", ref.Agent)
	case len(others) == 0: // the task then fails with the cause, as at a lone bridge
		return t.id, nil
	}
	// Among equals this one is first. Behind a round-robin balancer that spreads a burst, which the counts are too late for.
	return slices.MinFunc(others, func(a, b domain.Replica) int {
		return cmp.Or(cmp.Compare(load(a), load(b)), cmp.Compare(distance(a, t), distance(b, t)))
	}).ID, nil
}

// load is below zero for a replica with a free slot. Any other must stop an idle adapter, or have the task wait.
func load(r domain.Replica) float64 {
	if r.Held < r.Slots {
		return float64(r.Held)/float64(r.Slots) - 1
	}
	return float64(r.Busy) / float64(r.Slots)
}

func distance(r domain.Replica, from *term) int {
	if r.ID == from.id {
		return 0
	}
	return 1
}
