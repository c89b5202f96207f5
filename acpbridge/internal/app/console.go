package app

import (
	"context"
	"net/http"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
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
	b.admin.Logins = access.NewLogins(access.Folder(b.cfg.LoginsDir()), b.console.Address, b.emit)
	return nil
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

func (b *bridge) consolePages() http.Handler {
	return http.NotFoundHandler()
}

// serveConsole returns when ctx has ended. If the console fails, the tasks go on.
func (b *bridge) serveConsole(ctx context.Context) {
	if b.console == nil {
		return
	}
	if err := b.console.Serve(ctx, b.admin.Logins, b.consolePages()); err != nil {
		b.rt.Report(err)
	}
}

func (b *bridge) announceConsole() {
	if b.console != nil {
		b.rt.Narrate("acpbridge's console is at %s", describeConsole(b.console).text)
	}
}

func describeConsole(console *access.Listener) finding {
	where := console.Address.URL.String()
	if where != console.URL() {
		where += " (bound to " + console.Addr().String() + ")"
	}
	where += " and \"acpbridge console\" signs you in"
	if console.Caveats == nil {
		return good.because("%s", where)
	}
	return warning.because("%s\n  %s", where, strings.Join(console.Caveats, "\n  "))
}
