package app

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/cenkalti/backoff/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/service"
)

func (b *bridge) consoleConfig() access.Config {
	cfg := b.cfg
	c := access.Config{
		Host: string(cfg.Host), Port: int(cfg.ConsolePort.Port), PortIsDefault: !cfg.ConsolePortIsSet(), URL: cfg.ConsoleURL.Parsed(),
		CertFile: string(cfg.CertFile), KeyFile: string(cfg.KeyFile),
	}
	if c.PortIsDefault && cfg.Port == 0 {
		c.Port = 0
	}
	if public := cfg.PublicURL.Parsed(); public != nil {
		c.PublicHost = public.Hostname()
	}
	return c
}

// bindConsole comes after the A2A ports are bound, so that the console's default port gives way to them.
func (b *bridge) bindConsole(ctx context.Context) (err error) {
	if !b.cfg.ConsolePort.On {
		return nil
	}
	if b.console, err = access.Listen(ctx, b.consoleConfig()); err != nil {
		return err
	}
	b.consoleURL = b.console.Address.URL.String()
	if b.db != nil {
		b.admin.Logins = access.NewSharedLogins(b.db, b.console.Address, b.emit)
	} else {
		b.admin.Logins = access.NewLogins(access.Folder(b.cfg.LoginsDir()), b.console.Address, b.emit)
	}
	return nil
}

// shareAdmin has a replica's operator see, and act on, the work of all.
func (b *bridge) shareAdmin() {
	b.admin.Feed.Share(b.db)
	b.admin.Cluster = &admin.Cluster{Name: b.replicaName(), Replicas: b.db.Replicas, Do: b.replica.Do, Approvals: b.approvals.Share(b.db), Files: b.db}
}

// shareConsoleFiles returns once the other replicas can serve the scripts of this one's pages, or ctx has ended.
func (b *bridge) shareConsoleFiles(ctx context.Context) {
	files, version := console.StaticFiles()
	_, _ = backoff.Retry(ctx, func() (any, error) { // the replica reports an outage
		return nil, b.db.PutConsoleFiles(ctx, service.Version(), version, files)
	}, backoff.WithMaxElapsedTime(0))
}

func (b *bridge) isConsole(host string, port int) bool {
	return b.console != nil && b.console.Address.Is(host, port)
}

func (b *bridge) leadsToConsole(host string, port int) bool {
	return b.console != nil && b.console.Address.LeadsTo(host, port)
}

// emit tells of something that is no one agent's.
func (b *bridge) emit(event telemetry.Event) { b.agents[0].events.Emit(event) }

func (b *bridge) closeConsole() {
	if b.console != nil {
		_ = b.console.Close() // it is closed already if it has served
	}
}

// serveConsole returns when ctx has ended. If the console fails, the tasks go on.
func (b *bridge) serveConsole(ctx context.Context) {
	if b.console == nil {
		return
	}
	if b.db != nil {
		var sharing sync.WaitGroup
		defer sharing.Wait()
		sharing.Go(func() { b.shareConsoleFiles(ctx) })
	}
	if err := b.console.Serve(ctx, b.admin.Logins, console.New(b.admin)); err != nil {
		b.rt.Report(err)
	}
}

func (b *bridge) announceConsole() {
	if b.console != nil {
		b.rt.Narrate("acpbridge's console is at %s", b.describeConsole(b.console).text)
	}
}

func (b *bridge) describeConsole(listener *access.Listener) finding {
	text, caveats := listener.Address.URL.String(), listener.Caveats
	if text != listener.URL() {
		text += " (bound to " + listener.Addr().String() + ")"
	}
	text += ` and "acpbridge console" signs you in`
	if b.cfg.Network.Open() {
		caveats = append(slices.Clip(caveats), "with ACP_NETWORK=open the agent can reach its port, and only the login keeps it out")
	}
	if caveats == nil {
		return good.because("%s", text)
	}
	return warning.because("%s\n  %s", text, strings.Join(caveats, "\n  "))
}

// tryConsole is the doctor's: it listens as the bridge would, unless that is running.
func (b *bridge) tryConsole(ctx context.Context) finding {
	if !b.cfg.ConsolePort.On {
		return skipped.because("ACP_CONSOLE_PORT is off")
	}
	if url, err := admin.NewClient(b.cfg.Dirs()...).ConsoleURL(ctx); err == nil {
		return good.because(`the running bridge has it at %s and "acpbridge console" signs you in`, url)
	}
	listener, err := access.Listen(ctx, b.consoleConfig())
	if err != nil {
		return bad.because("%v", err)
	}
	defer listener.Close()
	found := b.describeConsole(listener)
	return found.grade.because("it will be at %s", found.text)
}
