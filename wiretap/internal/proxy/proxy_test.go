package proxy

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambassy/ambassy/wiretap/internal/trace"
)

// This test needs the fake clock, and so no socket. Package cli has the others,
// which go through the guard as real traffic does.
func TestResponseHasNoTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			_, _ = http.ReadRequest(bufio.NewReader(far))
			for _, text := range []string{"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n", ": one\n\n", ": two\n\n"} {
				time.Sleep(24 * time.Hour)
				_, _ = io.WriteString(far, text)
			}
		}()
		recorder := trace.NewRecorder("run", 100, func() string { return "" })
		defer recorder.Close()
		p := New(t.Context(), &url.URL{Scheme: "http", Host: "localhost", Path: "/"}, recorder, false)
		p.transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return near, nil }

		w := httptest.NewRecorder()
		p.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
		p.Stop(t.Context())
		p.Wait()
		if w.Code != http.StatusOK || w.Body.String() != ": one\n\n: two\n\n" {
			t.Errorf("got %d %q", w.Code, w.Body)
		}
	})
}

// Node closes an idle connection after five seconds, and a POST that is on its way just then is lost.
func TestIdleConnectionIsDroppedBeforeTheAgentDropsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		kept := make(chan time.Duration)
		go func() {
			_, _ = http.ReadRequest(bufio.NewReader(far))
			_, _ = io.WriteString(far, "HTTP/1.1 204 No Content\r\n\r\n")
			answered := time.Now()
			_, _ = io.Copy(io.Discard, far)
			kept <- time.Since(answered)
		}()
		recorder := trace.NewRecorder("run", 100, func() string { return "" })
		defer recorder.Close()
		p := New(t.Context(), &url.URL{Scheme: "http", Host: "localhost", Path: "/"}, recorder, false)
		p.transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return near, nil }

		p.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
		if idle := <-kept; idle == 0 || idle >= 5*time.Second {
			t.Errorf("the connection was kept for %v", idle)
		}
	})
}
