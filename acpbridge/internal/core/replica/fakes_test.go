package replica

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const lease = 15 * time.Second

var errCut = errors.New("the database does not answer")

// world is a database, and a record of where each conversation runs.
type world struct {
	t *testing.T

	guard    sync.Mutex
	members  map[string]*member
	leases   map[domain.Ref]string
	uses     map[domain.Ref]Use // a conversation that is at work has an unfinished task
	running  map[domain.Ref]*node
	lostWork int
	// stuck holds up each call at the replica "a", if it is not nil.
	stuck chan struct{}
}

type member struct {
	domain.Replica
	expires time.Time
	take    func(domain.Call, func([]byte))
}

// node is one replica's store and worker. The world's lock guards its fields.
type node struct {
	*world
	*Replica
	name, id    string
	cut, broken bool
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		test(&world{t: t, members: map[string]*member{}, leases: map[domain.Ref]string{}, uses: map[domain.Ref]Use{}, running: map[domain.Ref]*node{}})
	})
}

func (w *world) start(name string, slots int) *node {
	n := &node{world: w, name: name}
	n.Replica = New(Config{Store: n, Worker: n, Self: domain.Replica{Name: name, Slots: slots}, Lease: lease, Narrate: w.t.Logf})
	var running sync.WaitGroup
	running.Go(func() { n.Run(w.t.Context()) })
	w.t.Cleanup(running.Wait)
	synctest.Wait()
	return n
}

func (w *world) lock() (unlock func()) {
	w.guard.Lock()
	return w.guard.Unlock
}

// after lets time pass.
func (w *world) after(d time.Duration) *world {
	time.Sleep(d)
	synctest.Wait()
	return w
}

func (w *world) change(apply func()) {
	defer w.lock()()
	apply()
}

func (w *world) wantAt(name, want string) {
	w.t.Helper()
	defer w.lock()()
	var got string
	if n := w.running[refOf(name)]; n != nil {
		got = n.name
	}
	if got != want {
		w.t.Fatalf("%s runs at %q, want %q", name, got, want)
	}
}

func refOf(name string) domain.Ref {
	return domain.Ref{Agent: "agent", Key: domain.Key{ContextID: name}}
}

// send leaves a conversation with that use, and returns the name of the replica that answered.
func (n *node) send(name string, use Use) (string, error) {
	reply, err := n.Do(n.t.Context(), domain.Call{Ref: refOf(name), Body: []byte{byte(use)}})
	return string(reply), err
}

func (n *node) wantAnswer(name string, use Use, from string) {
	n.t.Helper()
	if got, err := n.send(name, use); got != from {
		n.t.Fatalf("a call for %s is answered by %q (%v), want %q", name, got, err, from)
	}
}

// query runs with the lock, unless the node is cut off.
func (n *node) query(run func() error) error {
	defer n.lock()()
	if n.cut {
		return errCut
	}
	return run()
}

func (n *node) Join(_ context.Context, self domain.Replica, term time.Duration) error {
	return n.query(func() error {
		n.id, n.members[self.ID] = self.ID, &member{Replica: self, expires: time.Now().Add(term)}
		return nil
	})
}

func (n *node) Renew(_ context.Context, self domain.Replica, term time.Duration) error {
	return n.query(func() error {
		m := n.members[self.ID]
		if m == nil {
			return domain.ErrNotHolder
		}
		m.Replica, m.expires = self, time.Now().Add(term)
		return nil
	})
}

func (n *node) Abandon() {}

func (w *world) remove(id string) {
	delete(w.members, id)
	maps.DeleteFunc(w.leases, func(_ domain.Ref, holder string) bool { return holder == id })
}

func (n *node) Leave(_ context.Context, id string) error {
	return n.query(func() error { n.remove(id); return nil })
}

func (n *node) Expire(context.Context) (names []string, err error) {
	err = n.query(func() error {
		for id, m := range n.members {
			if m.expires.Before(time.Now()) {
				names = append(names, m.Name)
				n.remove(id)
			}
		}
		return nil
	})
	return names, err
}

func (n *node) Replicas(context.Context) (all []domain.Replica, err error) {
	err = n.query(func() error {
		for id, m := range n.members {
			r := m.Replica
			r.Held = 0
			for ref, holder := range n.leases {
				if holder == id {
					if r.Held++; n.uses[ref] == AtWork {
						r.Busy++
					}
				}
			}
			all = append(all, r)
		}
		return nil
	})
	return all, err
}

func (n *node) Holder(_ context.Context, ref domain.Ref) (id string, err error) {
	err = n.query(func() error { id = n.leases[ref]; return nil })
	return id, err
}

func (n *node) Unheld(context.Context, []string, int) (refs []domain.Ref, err error) {
	err = n.query(func() error {
		refs = slices.DeleteFunc(slices.Collect(maps.Keys(n.uses)), func(ref domain.Ref) bool { return n.uses[ref] != AtWork || n.leases[ref] != "" })
		return nil
	})
	return refs, err
}

func (n *node) Claim(ref domain.Ref) (int64, error) {
	if err := n.query(func() error {
		if n.leases[ref] != "" || n.members[n.id] == nil {
			return domain.ErrNotHolder
		}
		n.leases[ref] = n.id
		return nil
	}); err != nil {
		return 0, err
	}
	return 1, nil
}

func (n *node) Release(ref domain.Ref) error {
	return n.query(func() error {
		if n.leases[ref] == n.id {
			delete(n.leases, ref)
		}
		return nil
	})
}

// Call to a replica that is cut off waits until that has been removed.
func (n *node) Call(ctx context.Context, _, target string, call domain.Call) ([]byte, error) {
	for ; ctx.Err() == nil; sleep(ctx, time.Second/4) {
		var take func(domain.Call, func([]byte))
		if err := n.query(func() error {
			if n.members[target] == nil {
				return domain.ErrNotHolder
			}
			take = n.members[target].take
			return nil
		}); err != nil {
			return nil, err
		}
		replies := make(chan []byte, 1)
		take(call, func(reply []byte) { replies <- reply })
		if synctest.Wait(); len(replies) > 0 {
			return <-replies, nil
		}
	}
	return nil, context.Cause(ctx)
}

func (n *node) AnswerCalls(ctx context.Context, id string, take func(domain.Call, func([]byte))) {
	n.change(func() {
		n.members[id].take = func(call domain.Call, reply func([]byte)) {
			if n.query(ctx.Err) == nil {
				take(call, reply)
			}
		}
	})
	<-ctx.Done()
}

func (n *node) Agents() (served, working []string) {
	defer n.lock()()
	if served = []string{"agent"}; n.broken {
		return served, nil
	}
	return served, served
}

func (n *node) TakeUp(_ context.Context, ref domain.Ref, _ int64) error {
	defer n.lock()()
	if other := n.running[ref]; other != nil {
		n.t.Errorf("%s takes up %s, which still runs at %s", n.name, ref.ContextID, other.name)
	}
	n.running[ref] = n
	return nil
}

func (n *node) Answer(_ context.Context, call domain.Call) ([]byte, error) {
	var stuck chan struct{}
	if n.change(func() { stuck = n.stuck }); stuck != nil && n.name == "a" {
		<-stuck
	}
	defer n.lock()()
	n.uses[call.Ref] = Use(call.Body[0])
	return []byte(n.name), nil
}

func (n *node) Use(ref domain.Ref) Use {
	defer n.lock()()
	return n.uses[ref]
}

func (n *node) Kill(ref domain.Ref) {
	defer n.lock()()
	if n.running[ref] == n {
		delete(n.running, ref)
	}
}

func (n *node) LetGo(lease context.Context, ref domain.Ref) {
	n.Kill(ref)
	defer n.lock()()
	if lease.Err() != nil {
		n.lostWork++
	}
}
