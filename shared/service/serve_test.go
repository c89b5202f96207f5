package service_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/service"
)

// served is a service running on a loopback port. Its /stream stays open until
// endStream is closed.
type served struct {
	t         *testing.T
	listener  net.Listener
	signals   chan os.Signal
	endStream chan struct{}
	wait      func() (code int, stderr string)
}

func serve(t *testing.T, prepare func(*service.Runtime, *service.Endpoint), environ ...string) *served {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &served{t: t, listener: listener, signals: make(chan os.Signal, 2), endStream: make(chan struct{})}
	stream := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		select {
		case <-s.endStream:
			fmt.Fprint(w, "goodbye")
		case <-r.Context().Done():
		}
	})

	var stderr strings.Builder
	exit := make(chan int)
	go func() {
		exit <- service.Run(t.Context(), define(func(ctx context.Context, rt *service.Runtime, _ *settings) error {
			e := service.Endpoint{Server: listen.NewServer(rt.Health.Handler("/", stream)), Listener: listener, URL: "URL"}
			prepare(rt, &e)
			return rt.Serve(ctx, e)
		}), service.Process{
			Environ: append([]string{"ENV_FILE=" + os.DevNull, "SHUTDOWN_TIMEOUT_MS=1h"}, environ...),
			Stderr:  &stderr, Signals: s.signals,
		})
	}()
	s.wait = sync.OnceValues(func() (int, string) { return <-exit, stderr.String() })
	t.Cleanup(func() { s.wait() })
	return s
}

func (s *served) get(path string) *http.Response {
	s.t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	response, err := client.Get("http://" + s.listener.Addr().String() + path)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (s *served) expect(response *http.Response, want string) {
	s.t.Helper()
	body, err := io.ReadAll(response.Body)
	if got := fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body))); err != nil || got != want {
		s.t.Errorf("%s gave %q, %v; want %q", response.Request.URL.Path, got, err, want)
	}
}

// gate is a readiness check that fails, with a private reason, until it is opened.
type gate struct{ open atomic.Bool }

func (g *gate) check(context.Context) error {
	if !g.open.Load() {
		return errors.New("/private/path is locked")
	}
	return nil
}

func TestReadinessFollowsTheChecksAndShutdownDrains(t *testing.T) {
	var store gate
	draining, drained := make(chan struct{}), make(chan struct{})
	s := serve(t, func(rt *service.Runtime, e *service.Endpoint) {
		rt.Health.Add("store", store.check)
		e.Started = func() { rt.Narrate("more") }
		e.Drain = func(context.Context) error {
			close(draining)
			<-drained
			return nil
		}
	})
	s.expect(s.get("/healthz"), "200 ok")
	s.expect(s.get("/readyz"), "503 not ready: store")
	store.open.Store(true)
	s.expect(s.get("/readyz"), "200 ok")

	stream := s.get("/stream")
	s.signals <- os.Interrupt
	<-draining
	s.expect(s.get("/healthz"), "200 ok")
	s.expect(s.get("/readyz"), "503 shutting down")
	s.expect(s.get("/stream"), "503 shutting down")

	close(drained)
	close(s.endStream)
	s.expect(stream, "200 goodbye")
	if code, stderr := s.wait(); code != 0 || stderr != "demo listening on URL\nmore\ndemo stopping\n" {
		t.Errorf("exit code %d, stderr %q", code, stderr)
	}
}

func TestSecondSignalCutsOpenRequestsAndStillExitsCleanly(t *testing.T) {
	s := serve(t, func(_ *service.Runtime, e *service.Endpoint) {
		e.Drain = func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}
	})
	stream := s.get("/stream")
	s.signals <- os.Interrupt
	s.signals <- os.Interrupt
	if code, stderr := s.wait(); code != 0 || !strings.Contains(stderr, "cut its remaining work short: a second signal") {
		t.Errorf("exit code %d, stderr %q", code, stderr)
	}
	if _, err := io.ReadAll(stream.Body); err == nil {
		t.Error("a stream that was cut looks complete")
	}
}

// http.Server.Shutdown waits five seconds for a connection that has sent
// nothing, which here would use up the grace.
func TestUnusedConnectionDoesNotHoldUpShutdown(t *testing.T) {
	s := serve(t, func(*service.Runtime, *service.Endpoint) {}, "SHUTDOWN_TIMEOUT_MS=3s")
	unused, err := net.Dial("tcp", s.listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer unused.Close()
	s.expect(s.get("/healthz"), "200 ok") // connections are accepted in order

	s.signals <- os.Interrupt
	if _, stderr := s.wait(); strings.Contains(stderr, "short") {
		t.Errorf("stderr %q", stderr)
	}
}

func TestFailuresOfTheListenerAndTheDrainAreBothReported(t *testing.T) {
	s := serve(t, func(_ *service.Runtime, e *service.Endpoint) {
		e.Drain = func(context.Context) error { return errors.New("disk full") }
	})
	s.listener.Close()
	if code, stderr := s.wait(); code != 1 || !strings.Contains(stderr, "serve URL: ") || !strings.Contains(stderr, "disk full") {
		t.Errorf("exit code %d, stderr %q", code, stderr)
	}
}

func TestSystemdIsToldOfTheStartOnceItIsReadyOrNeedsTheOperator(t *testing.T) {
	dir, err := os.MkdirTemp("", "sd") // t.TempDir is too long for a socket on macOS
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "s"))
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	expect := func(want string) {
		t.Helper()
		_ = socket.SetReadDeadline(time.Now().Add(time.Minute))
		buf := make([]byte, 256)
		if n, _, err := socket.ReadFrom(buf); err != nil || string(buf[:n]) != want {
			t.Fatalf("got %q, %v; want %q", buf[:n], err, want)
		}
	}

	t.Setenv("NOTIFY_SOCKET", socket.LocalAddr().String())
	for outcome, want := range map[error]string{
		nil: "READY=1\nSTATUS=ready",
		fmt.Errorf("%w: log in\nMAINPID=1", service.ErrNeedsOperator): `READY=1` + "\n" + `STATUS=not ready: adapter: it needs the operator: log in\nMAINPID=1`,
	} {
		var adapter gate
		s := serve(t, func(rt *service.Runtime, _ *service.Endpoint) {
			rt.Health.Add("adapter", func(ctx context.Context) error { return cmp.Or(adapter.check(ctx), outcome) })
		})
		expect("STATUS=not ready: adapter")
		adapter.open.Store(true)
		expect(want)
		s.signals <- os.Interrupt
		expect("STOPPING=1\nSTATUS=shutting down")
	}
}
