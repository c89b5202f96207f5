package a2aserver

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A reader that is slower than its task holds the task back a little, and is
// then left to its queue, and at last is dropped.
const (
	// With this many bytes queued, the task waits for the reader to take them.
	paceBacklog = 1 << 20
	// It waits this long, and then not again until the reader has moved.
	patience = time.Second
	// With this many bytes queued, the stream is closed with an error.
	maxBacklog = 32 << 20
)

// A stream is one reader's queue of a task's events. All streams of a task
// share the events themselves.
type stream struct {
	// lossy streams never hold their task back and are never dropped: past
	// maxBacklog they lose their queue instead.
	lossy bool

	filled chan struct{} // there are events, or the stream is closed
	taken  chan struct{} // the reader took the queue, or has gone

	mu      sync.Mutex
	queue   []a2a.Event
	bytes   int
	lagging bool  // the reader outlasted the task's patience
	lost    bool  // a lossy stream has lost events
	end     error // what the reader gets after the queue; io.EOF at a clean end
}

func newStream() *stream {
	return &stream{filled: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
}

// push queues events, and reports whether the stream is still open.
func (s *stream) push(frames ...frame) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end != nil {
		return false
	}
	defer signal(s.filled)
	// A reader that is still being waited for gets any one event, however large.
	if s.bytes > maxBacklog && (s.lagging || s.lossy) {
		s.queue, s.bytes, s.lost = nil, 0, true
		if !s.lossy {
			s.end = errorf(a2a.ErrServerError, "this stream fell too far behind its task, which goes on; subscribe again, or get the task")
			return false
		}
	}
	for _, f := range frames {
		s.queue = append(s.queue, f.event)
		s.bytes += f.size
	}
	return true
}

// close ends the stream after what is queued: cleanly, or with err.
func (s *stream) close(err error) {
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

// leave is the reader's farewell.
func (s *stream) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue, s.bytes, s.end = nil, 0, io.EOF
	signal(s.taken)
}

// next waits for events and returns all that are queued. After the last it
// returns io.EOF, or the error that ended the stream.
func (s *stream) next(ctx context.Context) ([]a2a.Event, error) {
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
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *stream) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.end != nil
}

func (s *stream) hasLost() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lost
}

// isBehind reports whether the task should wait for the reader.
func (s *stream) isBehind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes > paceBacklog && s.end == nil && !s.lagging && !s.lossy
}

// pace holds an executor until the readers have caught up, for one spell of
// patience between them all. The task is not locked meanwhile.
func pace(ctx context.Context, behind []*stream) {
	if len(behind) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, s := range behind {
		for s.isBehind() {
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
