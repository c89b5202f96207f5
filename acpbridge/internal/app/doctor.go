package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/safetext"
)

type exam struct {
	cfg     *settings.Config
	out     io.Writer
	failed  bool
	secrets []string
}

// Examine writes a line for each check, and reports whether none failed. It is
// safe beside a running bridge.
func Examine(ctx context.Context, cfg *settings.Config, out io.Writer) bool {
	e := &exam{cfg: cfg, out: out}
	source := "the environment and the defaults"
	if _, err := os.Stat(cfg.Env.File()); err == nil {
		source = cfg.Env.File()
	}
	e.say("ok", "settings", "ACP_AGENT=%s, from %s", cfg.Agent, source)
	e.folder("state", "STATE_DIR", cfg.Dir())
	e.folder("logs", "LOG_DIR", string(cfg.LogDir))
	e.port(ctx, "PORT", int(cfg.Port))
	if cfg.GRPCPort.On {
		e.port(ctx, "GRPC_PORT", int(cfg.GRPCPort.Port))
	}

	workspaces, from, err := cfg.Workspaces(ctx)
	if err != nil {
		e.fail("workspaces", "%v", err)
	}
	launcher := e.launcher(ctx)
	if launcher == nil || workspaces == nil {
		e.say("skip", "handshake", "mend the above first")
		return false
	}
	e.handshake(ctx, launcher, workspaces, from)
	return !e.failed
}

func (e *exam) say(verdict, check, format string, args ...any) {
	const indent = "\n                  "
	text := strings.ReplaceAll(safetext.Block(fmt.Sprintf(format, args...)), "\n", indent)
	_, _ = fmt.Fprintf(e.out, "%-4s  %-11s %s\n", verdict, check, text)
}

func (e *exam) fail(check, format string, args ...any) {
	e.failed = true
	e.say("FAIL", check, format, args...)
}

func (e *exam) folder(check, setting, dir string) {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var trial string
		if trial, err = os.MkdirTemp(dir, "doctor-"); err == nil {
			err = os.Remove(trial)
		}
	}
	if err != nil {
		e.fail(check, "%v\nfix: sudo install -d -m 700 -o \"$USER\" %s, or set %s to a folder of yours", err, settings.Words{dir}, setting)
		return
	}
	e.say("ok", check, "%s can be written", dir)
}

// port listens as the bridge would. Listen's errors say what to do.
func (e *exam) port(ctx context.Context, setting string, port int) {
	cfg := e.cfg
	listener, err := listen.Listen(ctx, listen.Config{
		Host: string(cfg.Host), Port: port, Token: string(cfg.Token), Callers: cfg.Tokens,
		Names: listen.Names{Host: "HOST", Port: setting},
	})
	address := net.JoinHostPort(string(cfg.Host), strconv.Itoa(port))
	switch {
	case err == nil:
		_ = listener.Close()
		e.say("ok", "port", "%s is free", address)
	case !errors.Is(err, syscall.EADDRINUSE):
		e.fail("port", "%v", err)
	case e.bridgeIsRunning(ctx):
		e.say("ok", "port", "%s is in use, and this bridge is running", address)
	default:
		e.fail("port", "%v\nfix: find that program with \"lsof -i :%d\"", err, port)
	}
}

func (e *exam) bridgeIsRunning(ctx context.Context) bool {
	_, err := approval.NewClient(e.cfg.Dir()).Queue(ctx, 0)
	return err == nil
}

// launcher checks the adapter, Node.js, confinement and the login. Launch's errors say what to do.
func (e *exam) launcher(ctx context.Context) *launch.Launcher {
	p := e.cfg.Profile()
	argv, err := launch.FindAdapter(ctx, e.cfg.Launch())
	if err != nil {
		e.fail("adapter", "%v", err)
		return nil
	}
	found := settings.Words(argv).String()
	if p.Node > 0 && len(e.cfg.Command) == 0 {
		found += fmt.Sprintf(", with Node.js %d or later", p.Node)
	}
	e.say("ok", "adapter", "%s", found)

	launcher, login, err := e.cfg.Launcher(ctx)
	e.secrets = login.Secrets
	switch {
	case err != nil:
		e.fail("confinement", "%v", err)
		return nil
	case launcher.Confined():
		e.say("ok", "confinement", "the agent runs under bubblewrap")
	default:
		e.say("warn", "confinement", "the agent is not confined: %s", launcher.WhyUnconfined())
	}

	switch credential := login.Kind; {
	case p.Name == profile.Custom:
		e.say("skip", "login", "the bridge cannot know how a custom agent logs in")
	case credential == profile.NoCredential:
		e.fail("login", "no credential was found\nfix: %s", p.LoginAdvice)
	default:
		e.say("ok", "login", "%s (found, but only a paid call could show that it is valid)", credential)
	}
	return launcher
}

// handshake starts the adapter as a conversation would, and stops it before any prompt.
func (e *exam) handshake(ctx context.Context, launcher *launch.Launcher, workspaces *workspace.Manager, source domain.Source) {
	ws, err := workspaces.Create(ctx, source)
	if err != nil {
		e.fail("workspaces", "%v", err)
		return
	}
	defer ws.Remove() //nolint:errcheck // the bridge sweeps up what is left
	cell, err := launcher.Prepare(ctx, e.cfg.Spec(), ws.Dir, ws.Private)
	if err != nil {
		e.fail("workspaces", "%v", err)
		return
	}
	defer cell.Close()

	cfg := e.cfg.Adapter()
	started, err := acpclient.Start(ctx, &cfg, acpclient.Options{
		Command:     cell.AdapterCommand(),
		SessionMeta: cell.Meta,
		Journal:     telemetry.NewJournal(nil, safetext.NewMasker(append(e.cfg.Secrets(), e.secrets...)...)),
	})
	switch failure, _ := errors.AsType[*acpclient.StartError](err); {
	case err == nil:
		defer started.Stop(ctx)
		e.say("ok", "handshake", "%s speaks ACP version 1", cmp.Or(started.Name, "the adapter"))
		e.say("ok", "asking mode", "%s", cmp.Or(cfg.Profile.Mode, "none to set: this agent always asks"))
	case errors.Is(err, acpclient.ErrLogin):
		e.fail("login", "%v", err)
	case failure != nil && failure.Step == acpclient.StepMode && cfg.Profile.Name == profile.Custom:
		e.fail("asking mode", "%v\nfix: set ACP_MODE to the mode in which this agent asks", err)
	case cfg.Profile.Name == profile.Custom:
		e.fail("handshake", "%v\nfix: run %s by hand; it must speak ACP on standard input and output", err, settings.Words(cell.AdapterCommand().Argv))
	default:
		e.fail("handshake", "%v\nfix: acpbridge install-adapter, which installs the tested version, %s", err, cfg.Profile.Version)
	}
}
