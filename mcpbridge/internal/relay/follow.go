package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

const (
	// maxOutputBytes is the most that the bridge gathers of one task.
	maxOutputBytes = 256 << 20

	firstPoll, slowestPoll = 100 * time.Millisecond, 2 * time.Second
	// steadyStream is how long a subscription must have lasted for its end to
	// look like a proxy's idle timeout, rather than a failed attempt.
	steadyStream = 20 * time.Second
)

var (
	errEndedEarly = errors.New("the agent's stream ended before the task did")
	errTooLarge   = fmt.Errorf("the task's output is over %d MiB, which is more than the bridge holds", maxOutputBytes>>20)
)

// silenceError is an agent's failure to show life within Options.Silence.
type silenceError time.Duration

func (e silenceError) Error() string {
	return "no sign of life from the agent for " + time.Duration(e).String() + " (MCP_UPSTREAM_SILENCE_MS)"
}

// A follower keeps a view up to date with an agent.
type follower struct {
	relay *Relay
	agent *upstream.Agent
	view  *view
	// applied, if not nil, runs after each event.
	applied func()

	quiet *time.Timer
	abort context.CancelCauseFunc
}

// start returns a context that ends when the agent falls silent or sends too
// much. The follower's other methods run under it, until abort is called.
func (f *follower) start(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	f.quiet = time.AfterFunc(f.relay.Silence, func() { cancel(silenceError(f.relay.Silence)) })
	f.abort = func(cause error) {
		f.quiet.Stop()
		cancel(cause)
	}
	return ctx
}

func (f *follower) alive() { f.quiet.Reset(f.relay.Silence) }

// apply feeds the view. A snapshot is a sign of life only if it shows a change,
// or polling would keep a dead task alive for ever.
func (f *follower) apply(event a2a.Event) {
	before := f.view.mark()
	f.view.apply(event)
	after := f.view.mark()
	if _, isSnapshot := event.(*a2a.Task); !isSnapshot || before != after {
		f.alive()
	}
	if after.size > maxOutputBytes {
		f.abort(errTooLarge)
	}
	if f.applied != nil {
		f.applied()
	}
}

func (f *follower) get(ctx context.Context) (*a2a.Task, error) {
	return request(ctx, f.relay, f.agent, func(ctx context.Context) (*a2a.Task, error) {
		return f.agent.Get(ctx, f.view.mark().TaskID)
	})
}

func (f *follower) read(ctx context.Context) error {
	task, err := f.get(ctx)
	if err == nil {
		f.apply(task)
	}
	return err
}

// follow subscribes and then reads, over and over, until the task is at rest
// or too many rounds in a row have brought nothing new. broken is the failure
// of an earlier stream, if there was one.
func (f *follower) follow(ctx context.Context, broken error) error {
	for failures := 0; ; {
		before, started := f.view.mark(), time.Now()
		streamErr := f.subscribe(ctx)
		if f.view.mark().ended {
			return nil
		}
		if broken == nil && upstream.Unsupported(streamErr) {
			return f.poll(ctx)
		}
		steady := time.Since(started) >= steadyStream
		readErr := f.read(ctx)
		after := f.view.mark()
		switch {
		case after.ended:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case after != before || steady && readErr == nil:
			failures = 0
		}
		broken = cmp.Or(broken, streamErr, errEndedEarly)
		if hopeless(readErr) || failures == len(f.relay.Retries) {
			return gaveUp(broken, readErr)
		}
		if err := sleep(ctx, f.relay.Retries[failures]); err != nil {
			return err
		}
		failures++
	}
}

// subscribe applies a subscription's events for as long as they can be trusted
// to add up, and leaves the rest to a read.
func (f *follower) subscribe(parent context.Context) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	unanswered := time.AfterFunc(f.relay.RequestTimeout, func() { cancel(timeoutError(f.relay.RequestTimeout)) })
	defer unanswered.Stop()

	whole := false // a snapshot has covered what we missed
	for event, err := range f.agent.Subscribe(ctx, f.view.mark().TaskID) {
		if err != nil {
			f.relay.count(parent, f.agent, err)
			return err
		}
		unanswered.Stop()
		_, isSnapshot := event.(*a2a.Task)
		_, isOutput := event.(*a2a.TaskArtifactUpdateEvent)
		switch ends := f.view.ends(event); {
		case ends && (isSnapshot || !whole):
			// More of a snapshot may follow as appends, on a stream that stays
			// open while the task is parked. Only a read shows where it stops.
			return nil
		case ends:
			f.confirm(parent, event)
			return nil
		case isOutput && !whole:
			f.alive() // it would land after a gap
		default:
			whole = whole || isSnapshot
			f.apply(event)
		}
	}
	return nil
}

// confirm ends with the agent's own record, since a chunk can slip between a
// snapshot and the events after it. If the record lags or is missing, the
// stream stands.
func (f *follower) confirm(ctx context.Context, ending a2a.Event) {
	task, err := f.get(ctx)
	// A parked record that the stream does not bear out is an earlier question.
	if err == nil && f.view.ends(task) && (task.Status.State.Terminal() || task.Status.State == stateOf(ending)) {
		ending = task
	}
	f.apply(ending)
}

func stateOf(event a2a.Event) a2a.TaskState {
	switch event := event.(type) {
	case *a2a.Task:
		return event.Status.State
	case *a2a.TaskStatusUpdateEvent:
		return event.Status.State
	}
	return a2a.TaskStateUnspecified
}

// poll reads a task until it is at rest.
func (f *follower) poll(ctx context.Context) error {
	for pause, failures := firstPoll, 0; ; {
		err := f.read(ctx)
		next := pause
		switch {
		case f.view.mark().ended:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			pause, failures = min(pause*3/2, slowestPoll), 0
		case hopeless(err) || failures == len(f.relay.Retries):
			return fmt.Errorf("the task can no longer be read: %w", err)
		default:
			next = f.relay.Retries[failures]
			failures++
		}
		if err := sleep(ctx, next); err != nil {
			return err
		}
	}
}

// hopeless reports whether reading again is not worth the caller's time.
func hopeless(err error) bool {
	_, hung := errors.AsType[timeoutError](err)
	return hung || errors.Is(err, a2a.ErrTaskNotFound)
}

func gaveUp(broken, readErr error) error {
	if readErr != nil {
		return fmt.Errorf("%w; picking the task up again failed: %w", broken, readErr)
	}
	return fmt.Errorf("%w; the task could be read, but not followed to its end", broken)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
