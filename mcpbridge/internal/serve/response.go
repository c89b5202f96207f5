package serve

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"
)

const eventStream = "text/event-stream"

// response answers one POST: with plain JSON, unless something must come first.
// It is then a stream of events.
type response struct {
	w http.ResponseWriter

	mu        sync.Mutex
	streaming bool
	finished  bool
}

// keepAlive keeps a long call's connection from looking dead when the client asked for no
// progress. Node's fetch gives up on a silent response after five minutes, proxies sooner.
func (r *response) keepAlive(interval time.Duration) (stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(interval, func() {
		r.comment("waiting")
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.finished {
			timer.Reset(interval)
		}
	})
	return func() { timer.Stop() }
}

func (r *response) comment(text string) {
	_ = r.stream(": %s\n\n", []byte(text)) // a client that has left ends the call by its context
}

func (r *response) event(message []byte) error { return r.stream(eventFormat, message) }

const eventFormat = "event: message\ndata: %s\n\n"

func (r *response) stream(format string, content []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished {
		return http.ErrBodyNotAllowed
	}
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", eventStream)
		r.w.Header().Set("Cache-Control", "no-cache")
	}
	_, err := fmt.Fprintf(r.w, format, content)
	return cmp.Or(err, http.NewResponseController(r.w).Flush())
}

// finish writes the body, if there is one. A stream has its status and headers already.
func (r *response) finish(status int, header http.Header, body []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = true
	switch {
	case r.streaming && len(body) > 0:
		_, _ = fmt.Fprintf(r.w, eventFormat, body)
	case r.streaming:
	case len(body) == 0:
		r.w.WriteHeader(http.StatusAccepted)
	default:
		r.w.Header().Set("Content-Type", "application/json")
		maps.Copy(r.w.Header(), header)
		r.w.WriteHeader(cmp.Or(status, http.StatusOK))
		_, _ = fmt.Fprintf(r.w, "%s\n", body)
	}
}
