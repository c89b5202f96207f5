package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/ambassy/ambassy/shared/config"
)

// lastWords is how long responses get to reach their clients once the grace is
// over: work that was cut off at the deadline has only just given its reason.
const lastWords = 250 * time.Millisecond

// An Endpoint is an HTTP server on a bound listener.
type Endpoint struct {
	Server   *http.Server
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
	closeUnused := trackUnused(e.Server)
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
	running.Go(func() { rt.notifySupervisor(ctx, config.NewEnv(rt.environ...).Get("NOTIFY_SOCKET")) })

	<-ctx.Done()
	rt.Stop()
	rt.Narrate("%s stopping", rt.Name)
	var drainErr error
	if e.Drain != nil {
		drainErr = e.Drain(rt.grace)
	}
	closeUnused()
	if !rt.shutDown(e.Server) || drainErr != nil && rt.grace.Err() != nil {
		rt.Narrate("%s cut its remaining work short: %v", rt.Name, context.Cause(rt.grace))
		if errors.Is(drainErr, context.Canceled) || errors.Is(drainErr, context.Cause(rt.grace)) {
			drainErr = nil
		}
	}
	running.Wait()
	return errors.Join(serveErr, drainErr)
}

// shutDown closes the server, and reports whether every request had finished.
func (rt *Runtime) shutDown(server *http.Server) bool {
	defer server.Close()
	if err := server.Shutdown(rt.grace); !errors.Is(err, context.Canceled) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(rt.grace), lastWords)
	defer cancel()
	return !errors.Is(server.Shutdown(ctx), context.DeadlineExceeded)
}

// trackUnused returns a function that closes the connections that have sent no
// request, then and from then on. Browsers and Go's own client open such spares,
// and http.Server.Shutdown would wait five seconds for each.
func trackUnused(server *http.Server) (closeUnused func()) {
	var (
		mu      sync.Mutex
		unused  = map[net.Conn]struct{}{}
		closing bool
	)
	next := server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		mu.Lock()
		switch {
		case state != http.StateNew:
			delete(unused, conn)
		case closing:
			_ = conn.Close()
		default:
			unused[conn] = struct{}{}
		}
		mu.Unlock()
		if next != nil {
			next(conn, state)
		}
	}
	return func() {
		mu.Lock()
		defer mu.Unlock()
		closing = true
		for conn := range unused {
			_ = conn.Close()
		}
	}
}
