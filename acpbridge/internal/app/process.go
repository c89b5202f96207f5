package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// errRefreshed ends the process with exit code 1, after which a supervisor starts it again.
var errRefreshed = errors.New("stopped so that a new set-up takes effect; if neither a supervisor nor MCP_START_COMMAND starts it again, do so yourself")

// Process describes the bridge that this program would be with these settings.
func Process(cfg *settings.Config) admin.Process {
	file, _ := os.ReadFile(cfg.Env.File()) // there may be none
	program, _ := os.Executable()
	setup := fmt.Sprintf("%x %s", sha256.Sum256(file), program)
	if info, err := os.Stat(program); err == nil {
		setup += fmt.Sprint(" ", info.Size(), info.ModTime().UnixNano())
	}
	return admin.Process{Port: int(cfg.Port), Agents: cfg.Agents, Setup: setup}
}

// runRegistered runs the bridge where `acpbridge stop` and `acpbridge setup` find it.
func (b *bridge) runRegistered(ctx context.Context) error {
	self, stateDir := Process(b.cfg), string(b.cfg.StateDir)
	// A bridge that is stopping closes its port before its databases, and a client may be quicker.
	rivals, _ := self.Rivals(stateDir) // the steps say what is wrong with STATE_DIR
	alone := true
	for _, rival := range rivals {
		alone = rival.Stopping && rival.Wait(ctx, b.cfg.ShutdownTimeout.Duration()) && alone
		rival.Close()
	}
	if alone {
		for _, agent := range b.cfg.Each() {
			_ = launch.RemoveReplaced(stateDir, agent.Profile()) // or at the next start
		}
	}

	b.refresh = make(chan os.Signal, 1)
	signal.Notify(b.refresh, admin.RefreshSignal)
	defer signal.Stop(b.refresh)
	// A bridge must start on a full disk too.
	if release, err := self.Register(ctx, stateDir); err == nil {
		defer release()
	}
	if err := b.run(ctx); err != nil || !b.refreshed {
		return err
	}
	return errRefreshed
}

// stopWhenAskedAndIdle serves on, new tasks too, until none is queued or running.
// A parked task is stored, and is answered after the restart.
func (b *bridge) stopWhenAskedAndIdle(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-b.refresh:
		b.rt.Narrate("acpbridge has a new set-up, and stops when no task is running")
	}
	stopIfIdle := func() bool {
		if b.refreshed = !slices.ContainsFunc(b.agents, func(a *agent) bool { return a.busy(ctx) }); b.refreshed {
			b.rt.Stop()
		}
		return b.refreshed
	}
	b.awaitQuiet(ctx, stopIfIdle)
}

// awaitQuiet returns once decide has said yes at a moment when no request was being answered, or ctx ends.
func (b *bridge) awaitQuiet(ctx context.Context, decide func() bool) {
	for !b.server.IfQuiet(decide) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (a *agent) busy(ctx context.Context) bool {
	if !a.serving.Load() || a.conversations.AwaitsAgent() { // the new set-up may be what they wait for
		return false
	}
	if replica := a.bridge.replica; replica != nil {
		return replica.AtWork()
	}
	tasks, err := a.store.Unfinished(ctx)
	return err != nil || slices.ContainsFunc(tasks, func(task taskstore.Summary) bool { return !taskstore.Parked(task.Status.State) })
}
