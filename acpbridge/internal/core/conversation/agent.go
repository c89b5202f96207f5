package conversation

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/host"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

// agent is one adapter and all that ends with it. It is stopped by evicting its seat.
type agent struct {
	manager   *Manager
	seat      *pool.Seat
	workspace *workspace.Workspace
	cell      *launch.Sandbox
	adapter   *acpclient.Adapter
	terminals *host.Terminals
	rules     policy.Rules
	journal   *telemetry.Journal
	meter     meter

	// key is its conversation's, once it has one.
	key atomic.Pointer[domain.Key]
	// disposable says that no conversation records the workspace, so it goes with the agent.
	disposable atomic.Bool
	// prompting is held through a turn, so that a shutdown cancels it before it stops the agent.
	prompting sync.Mutex
	gone      chan struct{}

	// origin is how the next turn will find the session. It belongs to whoever has the floor.
	origin Session
}

// start runs an adapter in a workspace, or in a new one if that is nil. It takes
// over the seat, and releases it on failure.
func (m *Manager) start(ctx context.Context, seat *pool.Seat, ws *workspace.Workspace, restore acp.SessionId, ids telemetry.IDs) (*agent, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m.tasks.Go(func() {
		select {
		case <-seat.Evicted():
			cancel()
		case <-ctx.Done():
		}
	})

	a := &agent{manager: m, seat: seat, workspace: ws, journal: m.cfg.Journal.For(ids), gone: make(chan struct{})}
	a.terminals = host.NewTerminals(m.hurry, m.cfg.Adapter.ForceKillAfter)
	err := a.launch(ctx, restore)
	if failure, ok := errors.AsType[*acpclient.StartError](err); ok && failure.Restoring() && !errors.Is(err, acpclient.ErrLogin) && ctx.Err() == nil {
		// A session that crashes or hangs its adapter must not bar the conversation for ever.
		a.closeCell()
		err = a.launch(ctx, "")
	}
	if ctx.Err() == nil {
		m.noteStart(a.adapter, err, ws != nil)
	}
	if err != nil {
		a.release()
		return nil, err
	}
	m.tasks.Go(a.live)
	return a, nil
}

func (a *agent) launch(ctx context.Context, restore acp.SessionId) (err error) {
	cfg := &a.manager.cfg
	if a.workspace == nil {
		if a.workspace, err = cfg.Workspaces.Create(ctx, cfg.Spec.Source); err != nil {
			return fmt.Errorf("no workspace could be made: %w", err)
		}
		a.disposable.Store(true)
	}
	ws := a.workspace
	if a.cell, err = cfg.Launcher.Prepare(ctx, cfg.Spec, ws.Dir, ws.Private); err != nil {
		return err
	}
	a.rules = cfg.Rules
	a.rules.Workspace, a.rules.Made = ws.Dir, ws.Source.Made()
	a.adapter, err = acpclient.Start(ctx, &cfg.Adapter, acpclient.Options{
		Command:     a.cell.AdapterCommand(),
		SessionMeta: a.cell.Meta,
		Restore:     restore,
		Idle:        &client{agent: a, journal: a.journal},
		Journal:     a.journal,
	})
	return err
}

// live waits until the agent is no longer wanted, or breaks, and then ends it.
func (a *agent) live() {
	m := a.manager
	defer context.AfterFunc(m.hurry, func() { a.seat.Leave("shutdown") })()
	defer context.AfterFunc(m.running, func() {
		a.prompting.Lock()
		defer a.prompting.Unlock()
		a.seat.Leave("shutdown")
	})()
	select {
	case <-a.seat.Evicted():
		a.journal.Call().Str("reason", a.seat.Reason()).Msg("adapter.reap")
	case <-a.adapter.Done():
		a.seat.Leave("broken")
	}

	var stopping sync.WaitGroup
	stopping.Go(a.terminals.Close)
	a.adapter.Stop(m.hurry)
	stopping.Wait()
	a.release()
}

// release gives back what the agent held, once its processes are gone.
func (a *agent) release() {
	a.closeCell()
	if a.disposable.Swap(false) {
		if err := a.workspace.Remove(); err != nil {
			a.journal.Trouble().Err(err).Msg("cleanup.failed")
		}
	}
	a.seat.Release()
	close(a.gone)
	if key := a.key.Load(); key != nil {
		a.manager.change(*key, func(c *conversation) {
			if c.agent == a {
				c.agent = nil
			}
		})
	}
}

func (a *agent) closeCell() {
	if a.cell == nil {
		return
	}
	if err := a.cell.Close(); err != nil {
		a.journal.Trouble().Err(err).Msg("cleanup.failed")
	}
}

// stale reports whether a spare is no longer what a new start would be.
func (a *agent) stale(ctx context.Context) bool { return a.cell.Stale() || a.workspace.Stale(ctx) }

// attach makes the agent a conversation's, unless it has ended meanwhile.
func (a *agent) attach(key domain.Key) {
	a.key.Store(&key)
	a.manager.change(key, func(c *conversation) {
		select {
		case <-a.gone:
		default:
			c.agent = a
		}
	})
}

// await waits until the agent's last process is gone.
func (a *agent) await(ctx context.Context) error {
	select {
	case <-a.gone:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
