// Package stream carries a task's events to one reader: in a queue of the
// reader's own, and cut to a size that stock clients take.
package stream

import (
	"context"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
)

// A reader that is slower than its task holds the task back a little, and is
// then left to its queue, and at last is dropped.
const (
	// With this many bytes queued, the task waits for the reader to take them.
	paceBacklog = 1 << 20
	// It waits this long, and then not again until the reader has moved.
	paceTimeout = time.Second
	// With this many bytes queued, the stream is closed with an error.
	maxBacklog = 32 << 20
)

// A Stream is one reader's queue of a task's events. All streams of a task
// share the events themselves.
type Stream struct {
	filled chan struct{} // there are events, or the stream is closed
	taken  chan struct{} // the reader took the queue, or has gone

	mu      sync.Mutex
	queue   []a2a.Event
	bytes   int
	lagging bool  // the reader outlasted paceTimeout
	end     error // what the reader gets after the queue; io.EOF at a clean end
}

// New returns an open stream.
func New() *Stream {
	return &Stream{filled: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
}

// Push queues events, and reports whether the stream is still open.
func (s *Stream) Push(frames ...Frame) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end != nil {
		return false
	}
	defer signal(s.filled)
	// A reader that is still being waited for gets any one event, however large.
	if s.bytes > maxBacklog && s.lagging {
		s.queue, s.bytes = nil, 0
		s.end = a2aerr.New(a2a.ErrServerError, "this stream fell too far behind its task, which goes on; subscribe again, or get the task")
		return false
	}
	for _, f := range frames {
		s.queue = append(s.queue, f.event)
		s.bytes += f.size
	}
	return true
}

// Close ends the stream after what is queued: cleanly, or with err.
func (s *Stream) Close(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == io.EOF { //nolint:errorlint // an executor's, which would read as a clean end
		err = io.ErrUnexpectedEOF
	}
	if err == nil {
		err = io.EOF
	}
	if s.end == nil {
		s.end = err
	}
	signal(s.filled)
}

// Leave says that the reader has gone.
func (s *Stream) Leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue, s.bytes, s.end = nil, 0, io.EOF
	signal(s.taken)
}

// Next waits for events and returns all that are queued. After the last it
// returns io.EOF, or the error that ended the stream.
func (s *Stream) Next(ctx context.Context) ([]a2a.Event, error) {
	for {
		s.mu.Lock()
		events, end := s.queue, s.end
		s.queue, s.bytes, s.lagging = nil, 0, false
		s.mu.Unlock()
		if len(events) > 0 {
			signal(s.taken)
			return events, nil
		}
		if end != nil {
			return nil, end
		}
		select {
		case <-s.filled:
			runtime.Gosched() // lets a task that is about to add more do so, and saves a write
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Closed reports whether nothing more will be queued.
func (s *Stream) Closed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.end != nil
}

// Behind reports whether the task should wait for the reader.
func (s *Stream) Behind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes > paceBacklog && s.end == nil && !s.lagging
}

// Pace holds an executor until the readers have caught up, for one
// paceTimeout between them all. The task is not locked meanwhile.
func Pace(ctx context.Context, behind []*Stream) {
	if len(behind) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, paceTimeout)
	defer cancel()
	for _, s := range behind {
		for s.Behind() {
			select {
			case <-s.taken:
			case <-ctx.Done():
				s.mu.Lock()
				s.lagging = true
				s.mu.Unlock()
			}
		}
	}
}

// signal leaves one token in a channel that has room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
