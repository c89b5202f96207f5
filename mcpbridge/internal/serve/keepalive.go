package serve

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/server"
)

const eventStream = "text/event-stream"

// keepAlive keeps a long call's connection from looking dead when the client
// asked for no progress. mcp-go then sends nothing at all until the result, and
// Node's fetch gives up on that after five minutes, proxies sooner. So a response
// that has not begun after one interval begins as an event stream of comments.
func keepAlive(next http.Handler, interval time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// An initialize request, which has neither header, must get its own
		// response headers: the session id is among them.
		established := r.Header.Get(server.HeaderKeySessionID) != "" || r.Header.Get("Mcp-Method") == "tools/call"
		if r.Method != http.MethodPost || !established || !strings.Contains(r.Header.Get("Accept"), eventStream) {
			next.ServeHTTP(w, r)
			return
		}
		writer := &keepAliveWriter{out: w, header: http.Header{}, interval: interval}
		defer writer.finish()
		r.Body = &eofReader{ReadCloser: r.Body, atEOF: writer.start}
		next.ServeHTTP(writer, r)
	})
}

// eofReader tells when a request has been read. HTTP/1 allows no response before.
type eofReader struct {
	io.ReadCloser
	atEOF func()
}

func (e *eofReader) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	if err == io.EOF {
		e.atEOF()
	}
	return n, err
}

type keepAliveWriter struct {
	out      http.ResponseWriter
	header   http.Header // the handler's; the timer must not share it
	interval time.Duration

	mu      sync.Mutex
	timer   *time.Timer
	begun   bool // the status line has gone out
	handled bool // the handler has begun its own response
	reframe bool // and that is JSON, which must become an event
	json    bytes.Buffer
}

func (w *keepAliveWriter) start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		w.timer = time.AfterFunc(w.interval, w.comment)
	}
}

func (w *keepAliveWriter) comment() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.handled {
		return
	}
	if !w.begun {
		w.begun = true
		w.out.Header().Set("Content-Type", eventStream)
		w.out.Header().Set("Cache-Control", "no-cache")
	}
	_, _ = io.WriteString(w.out, ": waiting\n\n") // a client that has left ends the call by its context
	_ = http.NewResponseController(w.out).Flush()
	w.timer.Reset(w.interval)
}

func (w *keepAliveWriter) Header() http.Header { return w.header }

func (w *keepAliveWriter) WriteHeader(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.handled {
		return
	}
	w.handled = true
	if w.begun {
		w.reframe = !strings.HasPrefix(w.header.Get("Content-Type"), eventStream)
		return
	}
	maps.Copy(w.out.Header(), w.header)
	w.out.WriteHeader(status)
}

// Write and Flush need no lock of their own: WriteHeader has retired the timer.
func (w *keepAliveWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.reframe {
		return w.json.Write(p)
	}
	return w.out.Write(p)
}

func (w *keepAliveWriter) Flush() {
	w.WriteHeader(http.StatusOK)
	_ = http.NewResponseController(w.out).Flush()
}

func (w *keepAliveWriter) finish() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handled = true
	if w.timer != nil {
		w.timer.Stop()
	}
	if w.json.Len() > 0 {
		_, _ = io.WriteString(w.out, "event: message\ndata: "+strings.TrimSpace(w.json.String())+"\n\n")
	}
}
