package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/ambassy/ambassy/shared/listen"
)

// An Endpoint is an HTTP server on a bound listener.
type Endpoint struct {
	Server   *http.Server // from [listen.NewServer], no unused connection holds up its shutdown
	Listener net.Listener
	URL      string // as narrated

	// Started, if not nil, runs after the "listening on" line, for narration
	// that belongs below it.
	Started func()

	// Drain, if not nil, settles running work and ends open streams. It runs
	// under [Runtime.Grace], while /readyz already answers 503.
	Drain func(ctx context.Context) error
}

// Serve narrates "<name> listening on <URL>", keeps systemd told of
// [Runtime.Health], and serves until ctx ends or the listener fails. Then it
// drains, and waits for open requests while the grace lasts. Being cut short by
// the end of the grace is narrated and is no error.
func (rt *Runtime) Serve(ctx context.Context, e Endpoint) error {
	ctx, fail := context.WithCancel(ctx)
	defer fail()

	var (
		running  sync.WaitGroup
		serveErr error
	)
	running.Go(func() {
		if err := e.Server.Serve(e.Listener); !errors.Is(err, http.ErrServerClosed) {
			serveErr = fmt.Errorf("serve %s: %w", e.URL, err)
		}
		fail()
	})
	rt.Narrate("%s listening on %s", rt.Name, e.URL)
	if e.Started != nil {
		e.Started()
	}
	running.Go(func() { rt.notifySystemd(ctx) })

	<-ctx.Done()
	rt.Stop()
	rt.Narrate("%s stopping", rt.Name)
	var drainErr error
	if e.Drain != nil {
		drainErr = e.Drain(rt.grace)
	}
	if !listen.Shutdown(rt.grace, e.Server) || drainErr != nil && rt.grace.Err() != nil {
		rt.Narrate("%s cut its remaining work short: %v", rt.Name, context.Cause(rt.grace))
		if errors.Is(drainErr, context.Canceled) || errors.Is(drainErr, context.Cause(rt.grace)) {
			drainErr = nil
		}
	}
	running.Wait()
	return errors.Join(serveErr, drainErr)
}
