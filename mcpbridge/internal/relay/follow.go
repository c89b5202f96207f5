package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/cenkalti/backoff/v5"
	"github.com/dustin/go-humanize"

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
	errTooLarge   = fmt.Errorf("the task's output is over %s, which is more than the bridge holds", humanize.IBytes(maxOutputBytes))
)

// A follower keeps a view up to date with an agent.
type follower struct {
	relay      *Relay
	agent      *upstream.Agent
	view       *view
	afterEvent func(summary) // may be nil

	silence *time.Timer
	cancel  context.CancelCauseFunc
}

// newFollower also returns the context for the follower's methods. That ends
// when the agent falls silent or sends too much, or at stop, which must be called.
func (r *Relay) newFollower(ctx context.Context, agent *upstream.Agent, view *view) (context.Context, *follower) {
	ctx, cancel := context.WithCancelCause(ctx)
	silence := time.AfterFunc(r.Silence, func() {
		cancel(fmt.Errorf("no sign of life from the agent for %s (MCP_UPSTREAM_SILENCE_MS)", r.Silence))
	})
	return ctx, &follower{relay: r, agent: agent, view: view, silence: silence, cancel: cancel}
}

func (f *follower) stop(cause error) {
	f.silence.Stop()
	f.cancel(cause)
}

// apply updates the view. A snapshot breaks the silence only if it shows a
// change, or polling would follow a stuck task for ever.
func (f *follower) apply(event a2a.Event) {
	_, isSnapshot := event.(*a2a.Task)
	if isSnapshot {
		f.view.edit(func() { f.view.storesAll = f.relay.sendsOnce(f.agent) })
	}
	before := f.view.summary()
	f.view.apply(event)
	after := f.view.summary()
	if !isSnapshot || before != after {
		f.silence.Reset(f.relay.Silence)
	}
	if after.size > maxOutputBytes {
		f.stop(errTooLarge)
	}
	if f.afterEvent != nil {
		f.afterEvent(after)
	}
}

func (f *follower) read(ctx context.Context) error {
	task, err := f.relay.get(ctx, f.agent, f.view.summary().TaskID)
	if err == nil {
		f.apply(task)
	}
	return err
}

// retry repeats an attempt that fails. One that made progress starts the count
// and the pauses anew.
func (f *follower) retry(ctx context.Context, attempt func() (progress bool, err error)) error {
	for tries := f.relay.newAttempts(f.agent); ; {
		progress, err := attempt()
		if progress {
			tries.reset()
		}
		if err == nil {
			return nil
		}
		if pause, again := tries.next(err); ctx.Err() == nil && !again {
			return err
		} else if !sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

// follow subscribes and then reads, over and over, until the task has halted.
// broken is the failure of an earlier stream, if there was one.
func (f *follower) follow(ctx context.Context, broken error) error {
	var refusal error // of a subscription, which leaves polling
	err := f.retry(ctx, func() (bool, error) {
		before, started := f.view.summary(), time.Now()
		streamErr := f.subscribe(ctx)
		if broken == nil && upstream.Unsupported(streamErr) || upstream.TryAgain(streamErr) && !upstream.Away(streamErr) {
			refusal = streamErr
		}
		if refusal != nil || f.view.summary().halted {
			return true, nil
		}
		steady := time.Since(started) >= steadyStream
		readErr := f.read(ctx)
		after := f.view.summary()
		// Only the read says whether to go on, so the stream's error is not wrapped.
		switch broken = cmp.Or(broken, streamErr, errEndedEarly); {
		case after.halted, after.unknown && readErr == nil:
			return true, nil
		case readErr != nil:
			return after != before || steady, fmt.Errorf("%s; picking the task up again failed: %w", broken.Error(), readErr)
		case upstream.ShuttingDown(streamErr):
			return after != before || steady, streamErr
		default:
			return after != before || steady, fmt.Errorf("%s; the task could be read, but not followed to its end", broken.Error())
		}
	})
	if refusal == nil {
		return err
	}
	if delay, _ := upstream.RetryAfter(refusal); delay > longestOutage {
		return refusal
	} else if !sleep(ctx, delay) {
		return context.Cause(ctx)
	}
	return f.poll(ctx)
}

// subscribe applies a subscription's events for as long as they can be trusted
// to add up, and leaves the rest to a read.
func (f *follower) subscribe(ctx context.Context) error {
	if f.view.markGap(); f.view.summary().unknown {
		return nil // there may be nothing to wait for
	}
	whole := false // a snapshot has covered what we missed
	return f.agent.Subscribe(ctx, f.view.summary().TaskID, func(event a2a.Event) (more bool) {
		_, isSnapshot := event.(*a2a.Task)
		_, isOutput := event.(*a2a.TaskArtifactUpdateEvent)
		halts := f.view.halts(event)
		switch {
		case halts && (isSnapshot || !whole):
			// More of a snapshot may follow as appends, on a stream that stays open
			// while the task waits for a reply. Only a read shows where it stops.
		case halts:
			f.confirm(ctx, event)
		case isOutput && !whole:
			f.silence.Reset(f.relay.Silence) // it would land after a gap
		default:
			whole = whole || isSnapshot
			f.apply(event)
		}
		return !halts
	})
}

// confirm ends with the agent's own record, since a chunk can slip between a
// snapshot and the events after it. If the record lags or is missing, the
// stream stands.
func (f *follower) confirm(ctx context.Context, last a2a.Event) {
	task, err := patiently(ctx, f.relay, func() (*a2a.Task, error) { return f.relay.get(ctx, f.agent, f.view.summary().TaskID) })
	// An interrupted record that the stream does not bear out is an earlier question.
	if err == nil && f.view.halts(task) && (task.Status.State.Terminal() || task.Status.State == stateOf(last)) {
		if update, ok := last.(*a2a.TaskStatusUpdateEvent); ok && task.Status.Message == nil && task.Status.State == update.Status.State {
			task.Status = update.Status
		}
		last = task
	}
	f.apply(last)
}

// poll reads a task until it has halted, or its state is one that says nothing.
func (f *follower) poll(ctx context.Context) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPoll, Multiplier: 1.5, MaxInterval: slowestPoll}
	f.view.markGap()
	for {
		err := f.retry(ctx, func() (bool, error) { return false, f.read(ctx) })
		if now := f.view.summary(); now.halted || now.unknown && err == nil {
			return nil
		} else if err != nil && ctx.Err() == nil {
			return fmt.Errorf("the task can no longer be read: %w", err)
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
