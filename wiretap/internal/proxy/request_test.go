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
func TestStopInterruptsAReadThatHasOnlyJustBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, client := net.Pipe()
		defer client.Close()
		upload := pausedUpload{httptest.NewRecorder(), conn}
		recorder := trace.NewRecorder("run", 100, func() string { return "" })
		defer recorder.Close()
		in := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", upload)
		x := (&Proxy{recorder: recorder}).newExchange(upload, in)
		if err := x.readRequest(); err != nil {
			t.Fatal(err)
		}
		go func() { _, _ = io.Copy(io.Discard, x.upload) }()
		synctest.Wait()

		start := time.Now()
		if x.upload.stop(); time.Since(start) > 2*time.Second {
			t.Errorf("it waited %v for the client", time.Since(start))
		}
	})
}
