// Package pool starts and stops adapters. It bounds how many run at once, decides
// whose task is next and which adapter makes room, and keeps spares ready for new conversations.
//
// Stopping for idleness, for room, for a prune and for a shutdown are all one act:
// the slot is evicted, and the instance that holds it stops itself.
package pool

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

// Config is a pool's limits and neighbours.
type Config struct {
	// Launcher is called at each start. Its error says why no adapter can start yet.
	Launcher   func(context.Context) (*launch.Launcher, error)
	Workspaces *workspace.Manager
	Adapter    acpclient.Config
	Events     *telemetry.Stream
	// Exposed says that the bridge is served beyond loopback, which policy heeds.
	Exposed bool

	// Repos says that callers may name repositories, so an empty workspace may yet become a clone.
	Repos bool
	// Spec is what the first spares run.
	Spec domain.Spec
	Warm int
	// Slots may be shared with the pools of other agents.
	Slots *Slots

	// GraceOver ends when a shutdown has no more time. What still runs is then killed.
	GraceOver context.Context
	// HealthChanged is told of the first adapter that starts, and from then on of each
	// change between starting and failing. One of its arguments is nil.
	HealthChanged func(*acpclient.Adapter, error)
}

// Pool is all the adapters of one agent.
type Pool struct {
	cfg   Config
	slots *slots

	awaitingPermit atomic.Int64

	open       context.Context // ends at Close
	close      context.CancelCauseFunc
	goroutines sync.WaitGroup

	mu      sync.Mutex
	spares  []*spare
	standby *Slot       // of the latest
	next    domain.Spec // of the spares to come
	health  error       // of the last start
	probing bool
}

// ErrShutdown is the cause of whatever a shutdown ends.
var ErrShutdown = errors.New("the bridge was shut down")

// New returns a pool with nothing running. It takes the values of ctx, and lives until Close.
func New(ctx context.Context, cfg Config) *Pool {
	p := &Pool{cfg: cfg, slots: &slots{cfg.Slots}, next: cfg.Spec, health: ErrNotStarted}
	p.open, p.close = context.WithCancelCause(context.WithoutCancel(ctx))
	return p
}

// Close stops every adapter, each when its turn has ended, and waits for them.
func (p *Pool) Close() {
	p.mu.Lock()
	p.close(ErrShutdown)
	p.mu.Unlock()
	p.goroutines.Wait()
}

// Request says what an adapter is wanted for.
type Request struct {
	Spec domain.Spec
	// Workspace is where it works. If that is nil, it gets a new one.
	Workspace *workspace.Workspace
	// Session is to be carried on, and has cost Spent so far.
	Session acp.SessionId
	Spent   domain.Budget
	IDs     telemetry.IDs
	// Full is called if every slot is busy. What it returns is called when the wait is over.
	Full func(slots int) (over func())

	blank      bool // for a spare whose empty workspace may become a clone
	standby    bool // for an adapter that is to open no session yet
	disposable bool // no conversation records Workspace yet
}

// abandon is for a request that gets no instance, which would have removed its workspace.
func (r Request) abandon(cause error) error {
	if r.disposable {
		return errors.Join(cause, r.Workspace.Remove())
	}
	return cause
}

// Acquire returns a running adapter: a spare if one fits, else a new one.
func (p *Pool) Acquire(ctx context.Context, r Request) (*Instance, error) {
	if r.Workspace != nil {
		return p.startWhenFree(ctx, r)
	}
	served := make(chan struct{})
	defer close(served)
	instance, filled, err := p.acquireSpare(ctx, r.Spec, served)
	if instance == nil && err == nil {
		r.Workspace, r.disposable = filled, filled != nil
		instance, err = p.startWhenFree(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	p.follow(instance, r.Spec)
	return instance, nil
}

func (p *Pool) startWhenFree(ctx context.Context, r Request) (*Instance, error) {
	over := func() {}
	slot, err := p.slots.acquire(ctx, func() { over = r.Full(p.slots.size) })
	over()
	if err != nil {
		return nil, r.abandon(err)
	}
	return p.start(ctx, slot, r)
}

// Count returns how many adapters are starting, running or stopping for a use.
func (p *Pool) Count(use Use) int { return p.slots.count(use) }

// Waiting returns how many tasks wait for a permit or a slot.
func (p *Pool) Waiting() int { return int(p.awaitingPermit.Load()) + p.slots.waiters() }

// sleep reports whether the pool is still open afterwards.
func (p *Pool) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-p.open.Done():
	}
	return p.open.Err() == nil
}
