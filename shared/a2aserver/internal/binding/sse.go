package binding

import (
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/internal/a2ajson"
)

// An eventWriter answers a JSON-RPC call with server-sent events. The response
// begins with the first of them, or with the first keep-alive comment.
type eventWriter struct {
	burst *stream.Burst
	id    json.RawMessage

	// The comments come from a timer's goroutine. The lock is a channel, because the
	// clock of testing/synctest stands still while a goroutine waits for a mutex.
	locked    chan struct{}
	w         http.ResponseWriter
	keepAlive *time.Timer // nil unless comments may be written
	begun     bool
}

func newEventWriter(w http.ResponseWriter, id json.RawMessage, burst *stream.Burst) *eventWriter {
	return &eventWriter{w: w, id: id, burst: burst, locked: make(chan struct{}, 1)}
}

func (s *eventWriter) lock()   { s.locked <- struct{}{} }
func (s *eventWriter) unlock() { <-s.locked }

// send writes events until they end, or the client has gone. It returns their error.
func (s *eventWriter) send(events iter.Seq2[a2a.Event, error]) error {
	s.lock()
	s.keepAlive = time.AfterFunc(keepAlive, s.comment)
	s.unlock()
	before := beforeResult(s.id)
	for event, err := range events {
		if err == nil {
			err = s.write(before, event)
		}
		if err != nil {
			return err
		}
	}
	s.lock()
	defer s.unlock()
	s.begin() // even with no event
	return nil
}

func (s *eventWriter) write(before string, event a2a.Event) error {
	s.lock()
	defer s.unlock()
	s.begin()
	err := writeEvent(s.w, before, a2a.StreamResponse{Event: event}, "}")
	if err == nil && s.burst.FlushDue() {
		s.flush()
	}
	return err
}

func (s *eventWriter) comment() {
	s.lock()
	defer s.unlock()
	if s.keepAlive == nil {
		return
	}
	s.begin()
	_, _ = io.WriteString(s.w, ": keep-alive\n\n") // a failure ends the request's context
	s.flush()
	s.keepAlive.Reset(keepAlive)
}

// stop ends the comments, and reports whether the response has begun.
func (s *eventWriter) stop() (begun bool) {
	s.lock()
	defer s.unlock()
	if s.keepAlive != nil {
		s.keepAlive.Stop()
		s.keepAlive = nil
	}
	return s.begun
}

func (s *eventWriter) begin() {
	if s.begun {
		return
	}
	s.begun = true
	header := s.w.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-cache")
	header.Set("Connection", "keep-alive")
	header.Set("X-Accel-Buffering", "no")
	s.w.WriteHeader(http.StatusOK)
}

func (s *eventWriter) flush() { _ = http.NewResponseController(s.w).Flush() } // the next write fails too

// writeEvent writes one event, whose data is a value between two texts. Its id is unique and means nothing, as the SDK's.
func writeEvent(w io.Writer, before string, value any, after string) error {
	return a2ajson.Write(w, "id: "+a2a.NewMessageID()+"\ndata: "+before, value, after+"\n\n")
}
