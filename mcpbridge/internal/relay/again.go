package relay

import (
	"context"
	"errors"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

const (
	// maxAttempts is how many attempts in a row may bring nothing new.
	maxAttempts = 6
	// longestOutage is how long an agent may be busy, or away for a restart.
	longestOutage = 2 * time.Minute
	// briefPatience is how long a call that does not wait lets a busy agent put it off.
	briefPatience = 5 * time.Second
)

// patienceKey holds the time.Time after which a call starts no further attempt.
type patienceKey struct{}

// inTime reports whether the call of ctx can afford a pause.
func inTime(ctx context.Context, pause time.Duration) bool {
	until, _ := ctx.Value(patienceKey{}).(time.Time)
	return pause < time.Until(until)
}

// attempts decides whether a request that failed is made again, and when.
type attempts struct {
	first time.Duration // the pause after one failure; each further one is twice as long
	// restarts says that the agent's work outlives its process, so that it is worth waiting for.
	restarts bool

	failures int
	since    time.Time // of the first failure
}

func (r *Relay) newAttempts(agent *upstream.Agent) *attempts {
	return &attempts{first: r.RetryPause, restarts: r.sendsOnce(agent)}
}

// reset starts anew after an attempt that made progress.
func (a *attempts) reset() { a.failures, a.since = 0, time.Time{} }

func (a *attempts) next(err error) (pause time.Duration, again bool) {
	if a.since.IsZero() {
		a.since = time.Now()
	}
	switch delay, _ := upstream.RetryAfter(err); {
	case delay > 0:
		pause = max(delay, a.first)
	case a.restarts && upstream.Away(err):
		pause = min(max(time.Since(a.since), a.first), 4*a.first)
	default:
		a.failures++
		return a.first << (a.failures - 1), a.failures < maxAttempts && !upstream.Permanent(err)
	}
	return pause, time.Since(a.since)+pause <= longestOutage
}

// patiently makes a request, and makes it again when a busy agent says to, if the call has the time.
func patiently[T any](ctx context.Context, r *Relay, request func() (T, error)) (T, error) {
	return repeat(ctx, &attempts{first: r.RetryPause}, isBusy, request)
}

// repeat makes a request again while it fails in a way that passes.
func repeat[T any](ctx context.Context, tries *attempts, passes func(error) bool, request func() (T, error)) (T, error) {
	for {
		value, err := request()
		if err == nil || !passes(err) {
			return value, err
		}
		if pause, again := tries.next(err); !again || !inTime(ctx, pause) || !sleep(ctx, pause) {
			return value, err
		}
	}
}

func isBusy(err error) bool {
	delay, _ := upstream.RetryAfter(err)
	return delay > 0
}

func isBusyOrAway(err error) bool { return isBusy(err) || upstream.Away(err) }

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// endpoint finds an agent, and notes what its card promises for the time when it is away.
func (r *Relay) endpoint(ctx context.Context, agent *upstream.Agent) (*upstream.Endpoint, error) {
	endpoint, err := agent.Endpoint(ctx)
	if err == nil {
		r.promises.Store(agent, endpoint.Card.SendsOnce())
	}
	return endpoint, err
}

// sendsOnce reports whether the agent's last card promised to take a repeated
// messageId as the same message. Such an agent is one of ours.
func (r *Relay) sendsOnce(agent *upstream.Agent) bool {
	promised, _ := r.promises.Load(agent)
	return promised == true
}

// get reads a task, with its history unless the agent is one of ours, which puts no answer there.
func (r *Relay) get(ctx context.Context, agent *upstream.Agent, id a2a.TaskID) (*a2a.Task, error) {
	if _, err := r.endpoint(ctx, agent); err != nil {
		return nil, err
	}
	if !r.sendsOnce(agent) {
		if task, err := agent.GetWithHistory(ctx, id); !errors.Is(err, a2a.ErrInvalidParams) {
			return task, err
		}
	}
	return agent.Get(ctx, id)
}
