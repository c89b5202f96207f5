package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/safetext"
)

// Doctor runs the steps of a start, and writes a line for each. In place of serving
// it tries the ports and one adapter of each agent, so it is safe beside a running bridge. It
// reports whether nothing failed.
func Doctor(ctx context.Context, cfg *settings.Config, out io.Writer) (sound bool) {
	sound = true
	say := func(check string, f finding) {
		if f.grade != "" {
			sound = sound && f.grade != bad
			_, _ = fmt.Fprintf(out, "%-4s  %-11s %s\n", f.grade, check, strings.ReplaceAll(safetext.Block(f.text), "\n", "\n"+strings.Repeat(" ", 18)))
		}
	}
	source := "the environment and the defaults"
	if _, err := os.Stat(cfg.Env.File()); err == nil {
		source = cfg.Env.File()
	}
	chosen := "ACP_AGENT=" + cfg.Agent
	if cfg.Several() {
		chosen += ", ACP_AGENTS=" + cfg.Agents.String()
	}
	say("settings", good.because("%s, from %s", chosen, source))

	b := &bridge{cfg: cfg, slots: pool.NewSlots(1, 1)}
	say("port", b.tryPort(ctx, "PORT", int(cfg.Port)))
	if cfg.GRPCPort.On {
		say("port", b.tryPort(ctx, "GRPC_PORT", int(cfg.GRPCPort.Port)))
	}
	say("console", b.tryConsole(ctx))
	b.tryDatabase(ctx, say)
	startable := trySteps(ctx, b, bridgeSteps, say)
	for _, own := range cfg.Each() {
		if cfg.Several() {
			_, _ = fmt.Fprintf(out, "\n%s\n", own.Agent)
		}
		(&agent{bridge: b, cfg: own}).examine(ctx, startable, say)
	}
	return sound
}

// examine is for an agent that does not serve. startable says that the bridge's own steps have passed.
func (a *agent) examine(ctx context.Context, startable bool, say func(string, finding)) {
	if trySteps(ctx, a, slices.Concat(folderSteps, adapterSteps), say) && startable {
		a.tryAdapter(ctx, say)
	} else {
		say("handshake", skipped.because("mend the above first"))
	}
}

// trySteps goes on after an error, and reports whether there was none.
func trySteps[T any](ctx context.Context, on T, steps []step[T], say func(string, finding)) (passed bool) {
	passed = true
	for _, step := range steps {
		found, err := step.run(on, ctx)
		if err != nil {
			found, passed = bad.because("%v", err), false
		}
		say(step.name, found)
	}
	return passed
}

// tryPort listens as the bridge would. Listen's errors say what to do.
func (b *bridge) tryPort(ctx context.Context, setting string, port int) finding {
	cfg := b.cfg
	listener, err := listen.Listen(ctx, listen.Config{
		Host: string(cfg.Host), Port: port, Token: string(cfg.Token), Callers: cfg.Tokens,
		Names: listen.Names{Host: "HOST", Port: setting},
	})
	address := net.JoinHostPort(string(cfg.Host), strconv.Itoa(port))
	if err == nil {
		_ = listener.Close()
		return good.because("%s is free", address)
	}
	if !errors.Is(err, syscall.EADDRINUSE) {
		return bad.because("%v", err)
	}
	// A bridge that was started with other agents has none of these sockets.
	onPort, _ := admin.Process{Port: port}.Rivals(string(cfg.StateDir))
	for _, running := range onPort {
		running.Close()
	}
	if _, unanswered := admin.NewClient(cfg.Dirs()...).Approvals(ctx, 0); unanswered == nil || onPort != nil {
		return good.because("%s is in use, and this bridge is running", address)
	}
	return bad.because("%v\nfix: find that program with \"lsof -i :%d\"", err, port)
}

// tryAdapter has a pool start one adapter, as a bridge does to learn that it is ready.
func (a *agent) tryAdapter(ctx context.Context, say func(string, finding)) {
	defer a.workspaces.KeepStrays(ctx)()
	a.launchable.Store(true)
	a.events = telemetry.NewStream(a.secrets())
	adapters := a.newPool(ctx, ctx, func(*acpclient.Adapter, error) {})
	name, err := adapters.Probe(ctx)
	adapters.Close()

	agent := a.launcher.Profile()
	switch failure, _ := errors.AsType[*acpclient.StartError](err); {
	case err == nil:
		say("handshake", good.because("%s speaks ACP version 1", cmp.Or(name, "the adapter")))
		say("asking mode", good.because("%s", cmp.Or(agent.Mode, "none to set: this agent always asks")))
	case failure == nil && !errors.Is(err, acpclient.ErrSpawn):
		say("workspaces", bad.because("%v", err))
	case errors.Is(err, acpclient.ErrLogin):
		say("login", bad.because("%v", err))
	case failure != nil && failure.Step == acpclient.StepMCP:
		say("mcp servers", bad.because("%v", err))
	case agent.Name != profile.Custom:
		say("handshake", bad.because("%v\nfix: acpbridge install-adapter, which installs the tested version, %s", err, agent.Version))
	case failure != nil && failure.Step == acpclient.StepMode:
		say("asking mode", bad.because("%v\nfix: set ACP_MODE to the mode in which this agent asks", err))
	default:
		say("handshake", bad.because("%v\nfix: run %s by hand; it must speak ACP on standard input and output", err, a.command))
	}
}
