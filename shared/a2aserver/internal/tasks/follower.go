package tasks

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	// A follower outlasts an outage of the store that is this short, such as a restart.
	outageTimeout = 30 * time.Second
	outageRetry   = 250 * time.Millisecond
)

// A follower reads a task's events from a shared store, each once and in order.
type follower struct {
	manager  *Manager
	task     a2a.TaskID
	position taskstore.Position
	stream   *stream.Stream // nil for a sender that only waits
}

func (m *Manager) shared() taskstore.Shared { return m.Store.(taskstore.Shared) }

// followStored yields what open puts in a stream, and then what its follower finds, up to the ending or the last event.
func (m *Manager) followStored(ctx context.Context, last func(a2a.Event) bool, open func(*stream.Stream) (*follower, error)) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		var following sync.WaitGroup
		defer following.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		m.follow(ctx, func(s *stream.Stream) error {
			f, err := open(s)
			if f == nil {
				s.Close(nil)
				return err
			}
			following.Go(func() { s.Close(f.run(ctx, last)) })
			return nil
		})(yield)
	}
}

func (f *follower) run(ctx context.Context, last func(a2a.Event) bool) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(f.manager.closing, func() { stop(ErrShutdown) })()
	for {
		bodies, err := f.next(ctx)
		if err != nil {
			return f.explain(err)
		}
		for _, body := range bodies {
			var stored a2a.StreamResponse
			if err := parts.Unmarshal(body, &stored); err != nil {
				return f.manager.storeError(f.task, err)
			}
			if f.stream != nil && !f.stream.Push(stream.Stored(stored.Event, len(body))) || stateOf(stored.Event).Terminal() || last(stored.Event) {
				return nil
			}
		}
		if f.stream != nil && f.stream.Behind() {
			stream.Pace(ctx, []*stream.Stream{f.stream})
		}
	}
}

func (f *follower) next(ctx context.Context) ([][]byte, error) {
	for giveUp := time.Now().Add(outageTimeout); ; {
		asked := time.Now()
		bodies, position, err := f.manager.shared().EventsAfter(ctx, f.task, f.position)
		if err == nil {
			f.position = position
		}
		if time.Since(asked) > outageTimeout/2 { // it was waiting for the task, which is no part of an outage
			giveUp = time.Now().Add(outageTimeout)
		}
		if !errors.Is(err, taskstore.ErrUnavailable) || time.Now().After(giveUp) {
			return bodies, err
		}
		select {
		case <-time.After(outageRetry):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (f *follower) explain(err error) error {
	switch {
	case errors.Is(err, ErrShutdown):
		return a2aerr.New(a2a.ErrServerError, "%v here; task %s is kept, so subscribe to it again", ErrShutdown, f.task)
	case errors.Is(err, taskstore.ErrUnavailable), errors.Is(err, taskstore.ErrBehind):
		return a2aerr.New(a2a.ErrServerError, "%v; task %s is kept, so try again to subscribe to it, or get it", err, f.task)
	}
	return f.manager.storeError(f.task, err)
}

func stateOf(event a2a.Event) a2a.TaskState {
	if update, ok := event.(*a2a.TaskStatusUpdateEvent); ok {
		return update.Status.State
	}
	return a2a.TaskStateUnspecified
}

func awaitsCaller(event a2a.Event) bool { return taskstore.Parked(stateOf(event)) }
