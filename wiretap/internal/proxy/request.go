package proxy

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambassy/ambassy/wiretap/internal/capture"
)

// smallBody is the size up to which a body is read before it is sent. It then
// leaves in one write with its headers, and needs no watching.
const smallBody = 32 << 10

// readRequest reads and reports a small body, or prepares the upload of another.
func (x *exchange) readRequest() error {
	limit := x.proxy.recorder.CaptureLimit()
	if x.in.ContentLength < 0 || x.in.ContentLength > smallBody {
		_ = http.NewResponseController(x.ResponseWriter).EnableFullDuplex() // an agent may answer before it has read everything
		x.upload = &upload{exchange: x, seen: capture.Buffer{Limit: limit}}
		return nil
	}
	data := make([]byte, x.in.ContentLength)
	n, err := io.ReadFull(x.in.Body, data)
	x.small = string(data[:n])
	x.trace.Request(capture.SampleOf(x.small, limit))
	return err
}

func (x *exchange) attachBody(out *http.Request) {
	if x.upload != nil {
		out.Body, out.Trailer = io.NopCloser(x.upload), x.in.Trailer // ReverseProxy's copy is never filled in
	} else if x.small != "" {
		// With GetBody, the transport tries again if an idle connection proves dead
		// before anything was written to it.
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(x.small)), nil }
		out.Body, _ = out.GetBody()
	}
}

// An upload is a body that is passed on as it comes. The transport reads it on a
// goroutine of its own, which may outlast the response. A nil upload is over.
type upload struct {
	exchange *exchange
	reading  sync.Mutex // held during a read
	reported sync.Once
	stopped  atomic.Bool
	complete bool // it had been read to its end when the agent answered

	mu   sync.Mutex
	seen capture.Buffer
	err  error // that ended the body
}

func (u *upload) Read(p []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	if u.stopped.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := u.exchange.in.Body.Read(p)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.seen.Add(p[:n])
	if u.err = err; err != nil {
		u.reported.Do(u.report)
	}
	return n, err
}

func (u *upload) report() { u.exchange.trace.Request(u.seen.Take()) }

// settle is called once the agent has answered or failed. It reports the request
// as far as it has come, and returns the error if the client's side broke.
func (u *upload) settle() error {
	if u == nil {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.reported.Do(u.report)
	if u.complete = errors.Is(u.err, io.EOF); u.complete {
		return nil
	}
	u.exchange.Header().Set("Connection", "close") // stop may interrupt a read, which spoils the connection
	return u.err
}

// stop ends the transport's reading, which must not outlast the handler.
func (u *upload) stop() {
	if u == nil || u.complete {
		return
	}
	u.stopped.Store(true)
	// The guard gives each read a new deadline, so one that has only just begun
	// can undo ours.
	for {
		idle := u.reading.TryLock()
		_ = http.NewResponseController(u.exchange.ResponseWriter).SetReadDeadline(time.Now())
		if idle {
			u.reading.Unlock()
			return
		}
		time.Sleep(time.Millisecond)
	}
}
