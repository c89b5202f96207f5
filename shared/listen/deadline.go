package listen

import (
	"io"
	"net/http"
	"time"
)

// writeStep is how much one deadline covers, so that a slow client is told
// from a stalled one even when the handler writes megabytes at once.
const writeStep = 64 << 10

// A timedWriter gives each write and flush its own deadline. The deadline is
// lifted afterwards because HTTP/2 resets a stream whose deadline passes, even
// with nothing being written. Errors from setting one are ignored: they mean a
// writer with no connection, such as a test's recorder, or a closed one.
type timedWriter struct {
	http.ResponseWriter
	control *http.ResponseController
	timeout time.Duration
}

func newTimedWriter(w http.ResponseWriter, timeout time.Duration) *timedWriter {
	return &timedWriter{w, http.NewResponseController(w), timeout}
}

func (w *timedWriter) arm()  { _ = w.control.SetWriteDeadline(time.Now().Add(w.timeout)) }
func (w *timedWriter) lift() { _ = w.control.SetWriteDeadline(time.Time{}) }

func (w *timedWriter) Write(p []byte) (int, error) {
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
	w.arm()
	defer w.lift()
	return w.control.Flush()
}

// Flush is what the A2A and MCP SDKs look for. A failure shows at the next write.
func (w *timedWriter) Flush() { _ = w.FlushError() }

func (w *timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// A timedBody gives each read of a request's body its own deadline.
type timedBody struct {
	io.ReadCloser
	control *http.ResponseController
	timeout time.Duration
	ended   bool
}

// newTimedBody starts the clock at once, since the server itself reads what a
// handler leaves unread.
func newTimedBody(body io.ReadCloser, control *http.ResponseController, timeout time.Duration) *timedBody {
	_ = control.SetReadDeadline(time.Now().Add(timeout))
	return &timedBody{ReadCloser: body, control: control, timeout: timeout}
}

func (b *timedBody) Read(p []byte) (int, error) {
	// At the body's end the server lifts the deadline and watches for a hang-up.
	// A deadline set after that would cancel the request's context.
	if !b.ended {
		_ = b.control.SetReadDeadline(time.Now().Add(b.timeout))
	}
	n, err := b.ReadCloser.Read(p)
	b.ended = b.ended || err != nil
	return n, err
}
