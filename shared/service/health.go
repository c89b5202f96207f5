package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

const checkTimeout = 2 * time.Second

var errStopping = errors.New("shutting down")

// ErrNeedsOperator is for a check to wrap when neither waiting nor a restart will make it pass.
// The service is then still not ready, but systemd is told that it has started.
var ErrNeedsOperator = errors.New("it needs the operator")

// failedCheck shows only the name of the check.
type failedCheck struct {
	name  string
	cause error
}

func (f failedCheck) Error() string { return "not ready: " + f.name }

// Health answers /healthz and /readyz. A service is ready while every check
// passes, until it is told to stop. The zero value has no checks and never stops.
type Health struct {
	stopping, refusing <-chan struct{}

	mu     sync.Mutex
	checks []check
}

type check struct {
	name string
	run  func(context.Context) error
}

// Add makes readiness depend on run, which must be cheap and heed its context.
// /readyz needs no token, so it shows the name of a failing check and keeps the
// error to itself.
func (h *Health) Add(name string, run func(context.Context) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.checks = append(h.checks, check{name, run})
}

// StopWith has h count as stopping whenever other does. Call it before h serves.
func (h *Health) StopWith(other *Health) { h.stopping, h.refusing = other.stopping, other.refusing }

// ServeUntil is for a service behind a balancer. When it is told to stop it is no longer
// ready, but takes requests until ctx ends. Call it before h serves.
func (h *Health) ServeUntil(ctx context.Context) { h.refusing = ctx.Done() }

// ready returns nil, or an error that is fit for anyone to read.
func (h *Health) ready(ctx context.Context) error {
	if closed(h.stopping) {
		return errStopping
	}
	h.mu.Lock()
	checks := h.checks
	h.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, c := range checks {
		if err := c.run(ctx); err != nil {
			return failedCheck{c.name, err}
		}
	}
	return nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Handler answers GET prefix+"healthz" and prefix+"readyz", where prefix is "/"
// or the like of "/_tap/", and hands other requests to next. Once the service
// is stopping it refuses those with 503.
func (h *Health) Handler(prefix string, next http.Handler) http.Handler {
	healthz, readyz := prefix+"healthz", prefix+"readyz"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		switch {
		case reads && r.URL.Path == healthz:
			answer(w, nil)
		case reads && r.URL.Path == readyz:
			answer(w, h.ready(r.Context()))
		case closed(cmp.Or(h.refusing, h.stopping)):
			w.Header().Set("Connection", "close")
			answer(w, errStopping)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func answer(w http.ResponseWriter, err error) {
	w.Header().Set("Cache-Control", "no-store")
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, "ok")
}
