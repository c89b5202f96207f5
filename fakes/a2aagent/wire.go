package a2aagent

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
)

type wireKey struct{}

// A wire is one request's connection. Over HTTP it is also the
// response writer that the SDK uses, which lets a step write between two events
// or take the response away from the SDK.
type wire struct {
	agent   *Agent
	writer  http.ResponseWriter // nil on gRPC
	conn    net.Conn
	flushed chan struct{}

	mu       sync.Mutex
	req      Request
	recorded bool
	started  bool // the response has begun
	over     bool // nothing more may be written
}

// record notes the request, once the transport has found out what it is.
func (w *wire) record(edit func(*Request)) (req Request, earlier int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit(&w.req)
	w.recorded = true
	return w.req, w.agent.record(w.req)
}

// start notes a request that no script got, before its caller hears the answer.
func (w *wire) start() {
	if !w.recorded {
		w.agent.record(w.req)
	}
	w.recorded, w.started = true, true
}

func (w *wire) Header() http.Header {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over {
		return http.Header{}
	}
	return w.writer.Header()
}

func (w *wire) WriteHeader(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.over && !w.started {
		w.start()
		w.writer.WriteHeader(status)
	}
}

func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over {
		return len(p), nil
	}
	w.start()
	return w.writer.Write(p)
}

func (w *wire) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.over {
		_ = http.NewResponseController(w.writer).Flush()
	}
	signal(w.flushed)
}

// awaitFlush waits until the event just handed to the SDK is on the socket. The
// SDK writes from another goroutine, so a cut could otherwise overtake it.
func (w *wire) awaitFlush(ctx context.Context) bool {
	if w.writer == nil {
		return true
	}
	select {
	case <-w.flushed:
		return true
	case <-ctx.Done():
		return false
	}
}

// finish ends the writing, and reports whether a step had done so before.
func (w *wire) finish() (broken bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.start()
	broken, w.over = w.over, true
	return broken
}

// misbehave carries out a step that breaks the protocol, and reports whether
// the response can go on. Write errors are of no interest here: the caller has
// left, which the request's context also says.
func (w *wire) misbehave(step spec, streaming bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.over:
	case w.writer == nil:
	case step.Do == "junk" && streaming:
		w.answer(http.StatusOK, "text/event-stream", step.Text)
		_ = http.NewResponseController(w.writer).Flush()
		return true
	case step.Do == "junk":
		w.answer(http.StatusOK, "application/json", step.Text)
	case step.Do == "httpError" && !w.started:
		w.answer(step.Status, "text/plain; charset=utf-8", step.Text)
	case step.Do == "redirect" && !w.started:
		w.writer.Header().Set("Location", step.URL)
		w.answer(http.StatusTemporaryRedirect, "text/plain; charset=utf-8", "")
	default:
		if tcp, ok := w.conn.(*net.TCPConn); ok && step.Do == "reset" {
			_ = tcp.SetLinger(0)
		}
		_ = w.conn.Close()
	}
	w.over = true
	return false
}

func (w *wire) answer(status int, contentType, body string) {
	if !w.started {
		w.start()
		w.writer.Header().Set("Content-Type", contentType)
		w.writer.WriteHeader(status)
	}
	_, _ = io.WriteString(w.writer, body)
}
