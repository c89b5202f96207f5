package proxy

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambassy/ambassy/wiretap/internal/trace"
)

// A pausedUpload is a client that sends nothing, behind a guard that is slow to
// give a read its deadline.
type pausedUpload struct {
	http.ResponseWriter
	conn net.Conn
}

func (u pausedUpload) SetReadDeadline(at time.Time) error { return u.conn.SetReadDeadline(at) }

func (u pausedUpload) Read(p []byte) (int, error) {
	time.Sleep(time.Second)
	_ = u.SetReadDeadline(time.Now().Add(time.Hour))
	return u.conn.Read(p)
}

// The end of a response leaves when its handler returns, which waits for the read.
func TestReleaseInterruptsAReadThatHasOnlyJustBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, client := net.Pipe()
		defer client.Close()
		upload := pausedUpload{httptest.NewRecorder(), conn}
		recorder := trace.NewRecorder(100, "")
		defer recorder.Close()
		in := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", upload)
		out := new(http.Request)
		body, err := New(Options{Recorder: recorder}).attachBody(upload, in, out, recorder.Begin(in))
		if err != nil {
			t.Fatal(err)
		}
		go func() { _, _ = io.Copy(io.Discard, out.Body) }()
		synctest.Wait()

		start := time.Now()
		if body.release(); time.Since(start) > 2*time.Second {
			t.Errorf("it waited %v for the client", time.Since(start))
		}
	})
}
