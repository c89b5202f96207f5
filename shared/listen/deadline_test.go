package listen_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambassy/ambassy/shared/listen"
)

// onePipe is a listener with a single connection in memory, for the fake clock.
type onePipe chan net.Conn

func (p onePipe) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p onePipe) Close() error   { close(p); return nil }
func (p onePipe) Addr() net.Addr { return &net.TCPAddr{} }

// connect serves handler behind a guard, and sends it the text. The guard has no
// body limit, whose reader would hide a read after the end from the deadline.
func connect(t *testing.T, text string, handler http.HandlerFunc) net.Conn {
	t.Helper()
	client, served := net.Pipe()
	pipe := make(onePipe, 1)
	pipe <- served
	server := listen.NewServer(listen.NewGuard(listen.Config{MaxBodyBytes: -1}).Wrap(handler))
	go func() { _ = server.Serve(pipe) }()
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	if _, err := io.WriteString(client, text); err != nil {
		t.Fatal(err)
	}
	return client
}

const postOfTwo = "POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n"

func TestSlowHeadersAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, _ = io.ReadAll(connect(t, "GET / HTTP/1.1\r\n", nil))
		if waited := time.Since(start); waited != 10*time.Second {
			t.Errorf("dropped after %v", waited)
		}
	})
}

func TestStalledClientFreesTheHandler(t *testing.T) {
	for name, c := range map[string]struct {
		request string
		block   func(http.ResponseWriter, *http.Request) error
	}{
		"in its body": {postOfTwo + "{", func(_ http.ResponseWriter, r *http.Request) error { _, err := io.ReadAll(r.Body); return err }},
		"at a write":  {postOfTwo + "{}", func(w http.ResponseWriter, _ *http.Request) error { _, err := w.Write(make([]byte, 1<<20)); return err }},
		"at a flush":  {postOfTwo + "{}", func(w http.ResponseWriter, _ *http.Request) error { return http.NewResponseController(w).Flush() }},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, freed := time.Now(), make(chan error)
			connect(t, c.request, func(w http.ResponseWriter, r *http.Request) { freed <- c.block(w, r) })
			if err := <-freed; err == nil || time.Since(start) != 30*time.Second {
				t.Errorf("%s: %v after %v", name, err, time.Since(start))
			}
		})
	}
}

// A read deadline that outlived the body would cancel the request's context.
func TestQuietStreamHasNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, _ := io.ReadAll(connect(t, postOfTwo+"{}", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			_, _ = r.Body.Read(make([]byte, 1))
			w.(http.Flusher).Flush()
			select {
			case <-time.After(time.Hour):
				_, _ = io.WriteString(w, "still here")
			case <-r.Context().Done():
			}
		}))
		if !strings.Contains(string(got), "still here") {
			t.Errorf("got %q", got)
		}
	})
}

func TestSlowReaderIsNotAStalledOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		client := connect(t, postOfTwo+"{}", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, size)) })
		var total int64
		for err := error(nil); err == nil; time.Sleep(10 * time.Second) {
			var n int64
			n, err = io.CopyN(io.Discard, client, 64<<10)
			total += n
		}
		if total < size {
			t.Errorf("got %d bytes", total)
		}
	})
}
