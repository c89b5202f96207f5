package listen

import (
	"io"
	"net/http"
	"strings"
	"time"
)

// writeStep is how much one deadline covers, so that a slow client is told
// from a stalled one even when the handler writes megabytes at once.
const writeStep = 64 << 10

// leastRate is the bytes a second that a request's body must keep up.
const leastRate = 1 << 10

// A timedWriter gives each write and flush its own deadline. The deadline is
// lifted afterwards because HTTP/2 resets a stream whose deadline passes, even
// with nothing being written. Errors from setting one are ignored: they mean a
// writer with no connection, such as a test's recorder, or a closed one.
type timedWriter struct {
	http.ResponseWriter
	control *http.ResponseController
	timeout time.Duration
	begun   bool
}

func newTimedWriter(w http.ResponseWriter, timeout time.Duration) *timedWriter {
	return &timedWriter{ResponseWriter: w, control: http.NewResponseController(w), timeout: timeout}
}

func (w *timedWriter) arm()  { _ = w.control.SetWriteDeadline(time.Now().Add(w.timeout)) }
func (w *timedWriter) lift() { _ = w.control.SetWriteDeadline(time.Time{}) }

// begin asks a reverse proxy, such as nginx, to pass a stream of events on as it comes.
func (w *timedWriter) begin() {
	if !w.begun && strings.HasPrefix(w.Header().Get("Content-Type"), "text/event-stream") {
		w.Header().Set("X-Accel-Buffering", "no")
	}
	w.begun = true
}

func (w *timedWriter) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.begin()
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *timedWriter) Write(p []byte) (int, error) {
	w.begin()
	defer w.lift()
	written := 0
	for {
		w.arm()
		n, err := w.ResponseWriter.Write(p[written:min(written+writeStep, len(p))])
		if written += n; err != nil || written == len(p) {
			return written, err
		}
	}
}

// FlushError is what [http.ResponseController] looks for.
func (w *timedWriter) FlushError() error {
	w.begin()
	w.arm()
	defer w.lift()
	return w.control.Flush()
}

// Flush is what the A2A and MCP SDKs look for. A failure shows at the next write.
func (w *timedWriter) Flush() { _ = w.FlushError() }

func (w *timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// TimedBody returns a request's body, which fails once it has stalled for the
// timeout, or has fallen that far behind 1 KiB a second. A fast start earns no
// credit, and time in which the handler does not read is not counted. A [Guard] does this itself.
func TimedBody(w http.ResponseWriter, r *http.Request, timeout time.Duration) io.ReadCloser {
	if r.ContentLength == 0 {
		return r.Body
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(timeout)) // at once, since the server itself reads what a handler leaves unread
	return &timedBody{ReadCloser: r.Body, control: control, timeout: timeout, left: timeout}
}

type timedBody struct {
	io.ReadCloser
	control *http.ResponseController
	timeout time.Duration
	left    time.Duration // how long the next read may take
	ended   bool
}

func (b *timedBody) Read(p []byte) (int, error) {
	// At the body's end the server lifts the deadline and watches for a hang-up.
	// A deadline set after that would cancel the request's context.
	if b.ended {
		return b.ReadCloser.Read(p)
	}
	deadline := time.Now().Add(b.left)
	_ = b.control.SetReadDeadline(deadline)
	// A read of a chunked body waits until p is full, so p is no more than the least rate fills in good time.
	n, err := b.ReadCloser.Read(p[:min(len(p), max(1, int(b.left.Seconds()*leastRate/2)))])
	b.left = min(b.timeout, time.Until(deadline)+time.Duration(n)*time.Second/leastRate)
	b.ended = err != nil
	return n, err
}
