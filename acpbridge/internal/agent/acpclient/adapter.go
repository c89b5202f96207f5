// Package acpclient runs one ACP agent as a child process with one session, and is
// the client end of its connection.
package acpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/keeper"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// Config is what all adapters of one bridge have in common.
type Config struct {
	// Version is the bridge's own, for the handshake.
	Version string

	// StartupTimeout bounds a start, and any later call that should be quick.
	StartupTimeout time.Duration
	CancelGrace    time.Duration
	ForceKillAfter time.Duration
	LateText       *LateText
}

func (c Config) withinStartup(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, c.StartupTimeout, fmt.Errorf("no answer within ACP_STARTUP_TIMEOUT_MS (%v)", c.StartupTimeout))
}

// Options is what differs from one adapter to the next.
type Options struct {
	Command keeper.Command
	Profile profile.Profile
	Model   string
	// SessionMeta goes with the request that makes or restores the session.
	SessionMeta acp.Meta
	// MCPServers go with it too. The list is not nil.
	MCPServers []acp.McpServer
	// Login, unless it is empty, is the method with which to authenticate after the handshake.
	Login acp.AuthMethodId
	// NoSession leaves the session to [Adapter.Renew].
	NoSession bool
	// Restore names an earlier session to carry on. If the agent no longer has it,
	// a new one is made and [Adapter.Restored] is false.
	Restore acp.SessionId
	// Spent is what that session has cost so far.
	Spent domain.Budget
	// Idle serves the agent while no turn is in flight.
	Idle   Client
	Events *telemetry.Stream
}

// Adapter is a running agent whose session is in the asking mode.
type Adapter struct {
	Name         string // and version, as the agent gives them
	Capabilities acp.AgentCapabilities
	Session      acp.SessionId
	Restored     bool
	Profile      profile.Profile
	// Steers says that the agent can take a message into a running turn.
	Steers bool

	cfg     Config
	events  *telemetry.Stream
	process *keeper.Process
	wire    *wire
	mode    modeGuard
	cost    costMeter

	selectors selectors
	logins    []acp.AuthMethodId // that need no person, and have not been tried

	stderr     *keeper.Tail
	stderrNew  counter // bytes since the last prompt
	stderrRead chan struct{}
	background sync.WaitGroup

	idle      Client
	inbox     inbox
	heard     atomic.Pointer[time.Time]
	turnEnded time.Time

	// life ends, with the cause, when the adapter is of no more use.
	life context.Context
	end  context.CancelCauseFunc
}

// exitTimeout is how long an agent gets to close its session, and to exit by itself after its input or output has closed.
const exitTimeout = time.Second

// Start spawns the agent and makes its session ready for a prompt. On failure no
// process remains.
func Start(ctx context.Context, cfg Config, opts Options) (*Adapter, error) {
	ctx, cancel := cfg.withinStartup(ctx)
	defer cancel()
	process, err := keeper.Start(ctx, opts.Command)
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrSpawn, err)
		opts.Events.Emit(telemetry.HandshakeFailed{Step: "spawn", Err: err})
		return nil, err
	}
	opts.Events.Emit(telemetry.AdapterSpawned{
		PID: process.PID(), Command: opts.Command.Argv[0], Dir: opts.Command.Dir, Confined: opts.Command.Sandbox != nil,
	})

	a := &Adapter{
		Profile: opts.Profile, cfg: cfg, events: opts.Events, process: process, idle: opts.Idle,
		stderr: keeper.NewTail(8 * stderrTailBytes), stderrRead: make(chan struct{}),
	}
	a.life, a.end = context.WithCancelCause(context.WithoutCancel(ctx))
	a.selectors.fixedEffort = opts.Profile.FixesEffort(opts.Command.Env)
	a.noteMessage()
	a.background.Go(a.readStderr)
	a.wire = newWire(process.Stdin, process.Stdout, cfg.StartupTimeout, peer{
		notified: a.notified, accept: a.accept, stray: a.stray, broken: a.broken,
	})

	step, err := a.open(ctx, opts)
	if err == nil {
		return a, nil
	}
	a.abort(err)
	a.Stop(ctx)
	if _, told := errors.AsType[*exitError](err); !told {
		err = fmt.Errorf("%w%s", err, a.stderrTail())
	}
	err = &StartError{Step: step, cause: err}
	a.events.Emit(telemetry.HandshakeFailed{Step: step, Err: err})
	return nil, err
}

// Done is closed when the adapter has exited or broken. Its owner must still call Stop.
func (a *Adapter) Done() <-chan struct{} { return a.life.Done() }

// Alive reports whether the adapter can take a prompt.
func (a *Adapter) Alive() bool {
	select {
	case <-a.process.Exited():
		return false
	default:
		return a.life.Err() == nil
	}
}

// LastHeard is when the agent last sent a message.
func (a *Adapter) LastHeard() time.Time { return *a.heard.Load() }

// Stop ends the agent and all its descendants, and waits for them. It closes the session
// and the agent's input, then sends SIGTERM, then SIGKILL, at once if ctx is done.
func (a *Adapter) Stop(ctx context.Context) {
	sound := a.life.Err() == nil
	a.end(errStopped)
	if sound {
		a.closeSession(ctx)
	}
	_ = a.process.Stdin.Close()
	if sound {
		a.awaitExit(ctx)
	}
	a.process.Stop(ctx, a.cfg.ForceKillAfter)
	a.wire.wait()
	<-a.stderrRead
	a.process.Close()
	a.background.Wait()

	exit := a.process.Exit()
	a.events.Emit(telemetry.AdapterExited{PID: a.process.PID(), Code: exit.Code, Signal: exit.Signal, Cause: context.Cause(a.life)})
}

// closeSession lets the agent put its session away in good order, if it offers that.
func (a *Adapter) closeSession(ctx context.Context) {
	if a.Capabilities.SessionCapabilities.Close == nil || a.Session == "" || ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, min(exitTimeout, a.cfg.ForceKillAfter))
	a.background.Go(func() { // a write does not heed its context
		defer cancel()
		_, _ = request[json.RawMessage](ctx, a.wire, &call{method: acp.AgentMethodSessionClose, params: acp.CloseSessionRequest{SessionId: a.Session}})
	})
	<-ctx.Done()
}

var errStopped = errors.New("the bridge stopped the agent")

// abort kills an agent that cannot be left to run another moment.
func (a *Adapter) abort(cause error) {
	a.end(cause)
	a.process.Kill()
}

func (a *Adapter) awaitExit(ctx context.Context) (exited bool) {
	timer := time.NewTimer(min(exitTimeout, a.cfg.ForceKillAfter))
	defer timer.Stop()
	select {
	case <-a.process.Exited():
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}

// broken records why the connection ended.
func (a *Adapter) broken(err error) {
	if errors.Is(err, io.EOF) {
		how := "closed its output"
		if a.awaitExit(a.life) {
			<-a.stderrRead
			how = "exited with " + a.process.Exit().String()
		}
		err = &exitError{"the agent " + how + a.stderrTail()}
	}
	a.end(err)
}

func (a *Adapter) noteMessage() { a.heard.Store(new(time.Now())) }
