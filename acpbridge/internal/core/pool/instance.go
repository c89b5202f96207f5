package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/host"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

// Instance is one adapter and all that ends with it: its sandbox, its terminals and
// its slot. It is stopped by evicting the slot.
type Instance struct {
	*Slot
	Adapter   *acpclient.Adapter
	Host      *host.Host
	Workspace *workspace.Workspace
	Traffic   *traffic.Watcher
	// Events carries the ids of whatever the adapter is working on.
	Events *telemetry.Stream

	cfg     *Config
	sandbox *launch.Sandbox
	// readOnly and tailored are facts of the sandbox.
	readOnly, tailored bool
	// unused is held to look at or fill a spare's workspace, to open a standby's session, and to stop the instance.
	unused sync.Mutex
	// disposable says that no conversation records the workspace, so it goes with the instance.
	disposable atomic.Bool
	standby    atomic.Bool
	inTurn     sync.Mutex
	stopped    chan struct{}
	// graceOver ends when what still runs is to be killed.
	graceOver context.Context
	endGrace  context.CancelFunc
}

// start runs an adapter. It takes over the slot, and releases it on failure.
func (p *Pool) start(ctx context.Context, slot *Slot, r Request) (*Instance, error) {
	p.mu.Lock()
	if p.open.Err() != nil { // Close may be waiting already
		p.mu.Unlock()
		slot.release()
		return nil, r.abandon(ErrShutdown)
	}
	p.goroutines.Add(1)
	p.mu.Unlock()
	defer p.goroutines.Done()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.goroutines.Go(func() {
		select {
		case <-slot.Evicted():
			cancel()
		case <-ctx.Done():
		}
	})

	i := &Instance{Slot: slot, Workspace: r.Workspace, Events: p.cfg.Events.For(r.IDs), cfg: &p.cfg, stopped: make(chan struct{})}
	i.graceOver, i.endGrace = context.WithCancel(p.cfg.GraceOver)
	i.disposable.Store(r.disposable)
	i.standby.Store(r.standby)
	err := i.start(ctx, r)
	if restoreFailure(ctx, err) != nil { // the cause may have passed
		i.closeSandbox()
		err = i.start(ctx, r)
	}
	if failure := restoreFailure(ctx, err); failure != nil && !failure.Declined() {
		// A session that crashes or hangs its adapter must not bar the conversation for ever.
		i.closeSandbox()
		r.Session = ""
		err = i.start(ctx, r)
	}
	if ctx.Err() == nil && restoreFailure(ctx, err) == nil && !r.standby {
		p.noteStart(i.Adapter, err, r.Workspace != nil || r.Spec.Source.Named())
	}
	if err != nil {
		i.cleanUp()
		return nil, err
	}
	p.goroutines.Go(func() { i.stopWhenEvicted(p.open) })
	return i, nil
}

// restoreFailure returns the error of a start that failed over its earlier session alone, or nil.
func restoreFailure(ctx context.Context, err error) *acpclient.StartError {
	if failure, ok := errors.AsType[*acpclient.StartError](err); ok && failure.Restoring() && !errors.Is(err, acpclient.ErrLogin) && ctx.Err() == nil {
		return failure
	}
	return nil
}

// start turns a spec into a workspace, a sandbox, rules and a running adapter.
func (i *Instance) start(ctx context.Context, r Request) (err error) {
	launcher, err := i.cfg.Launcher(ctx)
	if err != nil {
		return err
	}
	cfg, agent := i.cfg, launcher.Profile()
	if i.Workspace == nil {
		if i.Workspace, err = cfg.Workspaces.Create(ctx, r.Spec.Source); err != nil {
			return fmt.Errorf("no workspace could be made: %w", err)
		}
		i.disposable.Store(true)
	}
	i.Traffic = traffic.NewWatcher(r.Spec.Hosts, i.Events)
	if w := i.Workspace; r.blank {
		i.sandbox, err = launcher.PrepareBlank(ctx, r.Spec, w.Dir, w.Private, i.Traffic)
	} else {
		i.sandbox, err = launcher.Prepare(ctx, r.Spec, w.Dir, w.Private, i.Traffic, w.Dependencies(ctx)...)
	}
	if err != nil {
		return err
	}
	i.readOnly, i.tailored = r.Spec.Choices.ReadOnly, i.sandbox.Tailored()
	i.Host = host.New(host.Config{
		Rules: policy.Rules{
			Rights: r.Spec.Rights, Workspace: i.Workspace.Dir, Made: r.Spec.Source.Made(), Protected: profile.ConfigPaths(),
			Confined: launcher.Confined(), ReadOnly: i.readOnly, Exposed: cfg.Exposed, AskingMode: agent.Mode,
		},
		Sandbox: i.sandbox, MaxFileBytes: i.Workspace.MaxFileBytes, ForceKillAfter: cfg.Adapter.ForceKillAfter, GraceOver: i.graceOver,
	})
	i.Adapter, err = acpclient.Start(ctx, cfg.Adapter, i.adapterOptions(r))
	if err != nil {
		return cmp.Or(i.sandbox.CheckLimits(ctx), err)
	}
	return nil
}

func (i *Instance) adapterOptions(r Request) acpclient.Options {
	return acpclient.Options{
		Command: i.sandbox.AdapterCommand(), Profile: i.sandbox.Profile(), Model: r.Spec.Model, SessionMeta: i.sandbox.Meta, MCPServers: i.sandbox.MCPServers,
		Login: i.sandbox.Login(), NoSession: r.standby, Restore: r.Session, Spent: r.Spent, Idle: i.Host.Idle(i.Events), Events: i.Events,
	}
}

// stopWhenEvicted waits until the adapter is no longer wanted, or breaks, and then ends it.
func (i *Instance) stopWhenEvicted(open context.Context) {
	defer context.AfterFunc(i.cfg.GraceOver, func() { i.Evict("shutdown") })()
	defer context.AfterFunc(open, func() {
		defer i.BeginTurn()()
		i.Evict("shutdown")
	})()
	defer context.AfterFunc(i.Exceeded(), func() { i.Evict(overLimit) })()
	select {
	case <-i.Evicted():
		i.Events.Emit(telemetry.AdapterEvicted{Reason: i.Reason()})
	case <-i.Adapter.Done():
		if i.CheckLimits(open) != nil {
			i.Events.Emit(telemetry.AdapterEvicted{Reason: overLimit})
		}
		i.Evict(broken)
	}

	i.unused.Lock()
	defer i.unused.Unlock()
	var stopping sync.WaitGroup
	stopping.Go(i.Host.Close)
	i.Adapter.Stop(i.graceOver)
	stopping.Wait()
	i.cleanUp()
}

// Kill evicts the instance, and gives its processes no time to stop.
func (i *Instance) Kill(reason string) {
	i.endGrace()
	i.Evict(reason)
}

// Reasons for evicting an adapter.
const (
	broken    = "broken" // it ended by itself
	overLimit = "limit"
	idle      = "idle"
)

// Exceeded ends, with the cause, when the sandbox has passed a limit on memory, processes or disk.
func (i *Instance) Exceeded() context.Context { return i.sandbox.Exceeded() }

// CheckLimits looks at once, and returns the cause of [Instance.Exceeded]. If there is one, the instance is stopping.
func (i *Instance) CheckLimits(ctx context.Context) error {
	err := i.sandbox.CheckLimits(ctx)
	if err != nil {
		i.Evict(overLimit)
	}
	return err
}

// cleanUp gives back what the instance held, once its processes are gone.
func (i *Instance) cleanUp() {
	i.closeSandbox()
	if i.disposable.Swap(false) {
		i.noteCleanup(i.Workspace.Remove())
	}
	i.release()
	i.endGrace()
	close(i.stopped)
}

func (i *Instance) closeSandbox() {
	if i.sandbox != nil {
		i.noteCleanup(i.sandbox.Close())
	}
}

func (i *Instance) noteCleanup(err error) {
	if err != nil {
		i.Events.Emit(telemetry.Trouble{Kind: telemetry.CleanupFailed, Err: err})
	}
}

// BeginTurn keeps a shutdown from stopping the adapter until end is called, so that
// the turn is cancelled in good order first.
func (i *Instance) BeginTurn() (end func()) {
	i.inTurn.Lock()
	return i.inTurn.Unlock
}

// KeepWorkspace runs record, which stores the name of a new workspace. If that works,
// the workspace outlives the instance. Otherwise the instance is stopped.
func (i *Instance) KeepWorkspace(record func() error) error {
	if !i.disposable.Swap(false) {
		return errors.New("the agent exited as soon as it had started")
	}
	err := record()
	if err != nil {
		i.disposable.Store(true)
		i.Evict("unrecorded")
	}
	return err
}

// Reuse readies the instance for another turn. It reports false if the instance is
// stopping instead, as it does once its sandbox is no longer what a new one would be.
func (i *Instance) Reuse(spec domain.Spec) bool {
	if i.readOnly != spec.Choices.ReadOnly || i.sandbox.Stale() || !i.Workspace.Intact() || i.StandsBy() && i.sandbox.LoginReplaced() {
		i.Evict("stale")
	}
	return i.Keep() && i.Adapter.Alive()
}

// Credential is what the adapter was given to reach its model.
func (i *Instance) Credential() launch.Credential { return i.sandbox.Credential }

// CallsMCP reports whether a permission request is for a tool of one of the operator's MCP servers.
func (i *Instance) CallsMCP(params acp.RequestPermissionRequest) bool {
	return i.sandbox.CallsMCP(params)
}

// Stopped is closed when the instance's last process is gone.
func (i *Instance) Stopped() <-chan struct{} { return i.stopped }

// Wait returns nil when the instance has stopped. It gives up with ctx, or with a shutdown's grace.
func (i *Instance) Wait(ctx context.Context) error {
	select {
	case <-i.stopped:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-i.cfg.GraceOver.Done():
		return ErrShutdown
	}
}
