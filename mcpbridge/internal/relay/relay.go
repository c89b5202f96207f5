// Package relay carries out the bridge's four operations on A2A agents: ask,
// read, cancel and show the card. It knows nothing of MCP or of terminals.
//
// An ask passes ask.go (send it, or join an earlier one), await.go (the caller's
// side), send.go (the message and its stream), follow.go (if the stream stops early)
// and view.go with output.go (events become a report).
// again.go says when a request is repeated.
//
// An operation returns a report, never an error, because a failure too has ids
// and output to pass on. No ending of a call cancels a task, except Cancel.
package relay

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

// Forever is the wait that ends only with the task, or with Options.MaxWait.
const Forever = time.Duration(math.MaxInt64)

const (
	// leastContact is the time that even the shortest wait leaves for learning
	// a task's id or state, without which there is nothing true to report.
	leastContact = time.Second
	// closeGrace is how long Close lets sends go on that still lack a task id.
	closeGrace = 2 * time.Second
)

// The reasons for which a call stops waiting.
var (
	errWaitOver = errors.New("the wait ran out")
	errHungUp   = errors.New("the caller hung up")
	errStopping = errors.New("mcpbridge is shutting down")
)

// Options are a Relay's parts and limits.
type Options struct {
	Upstream upstream.Options
	Requests *state.Requests
	// Checkouts is "" if callers may be on other machines, whose paths must not send what is on this one.
	Checkouts state.Checkouts
	Private   []string // the bridge's own files and folders, which no checkout takes along
	Log       zerolog.Logger

	Silence        time.Duration // the longest gap between two events of a task
	RetryPause     time.Duration // the first one; each further pause is twice as long
	MaxWait        time.Duration // caps every wait; 0 is no cap
	MaxResultBytes int
}

// Relay is safe for concurrent use.
type Relay struct {
	Options
	Agents   upstream.Agents
	cache    result.Cache
	heard    *heardCache
	promises sync.Map // *upstream.Agent to what sendsOnce reports

	serving     context.Context // its end ends calls
	endCalls    context.CancelFunc
	lifetime    context.Context // its end ends sends and discoveries, which outlive their calls
	endLifetime context.CancelFunc

	mu   sync.RWMutex // orders work.Add before Close's work.Wait
	work sync.WaitGroup
}

// New returns a Relay. It contacts no agent.
func New(opts Options) *Relay {
	opts.MaxWait = cmp.Or(opts.MaxWait, Forever)
	r := &Relay{Options: opts, cache: result.NewCache(), heard: newHeardCache()}
	r.lifetime, r.endLifetime = context.WithCancel(context.Background())
	r.serving, r.endCalls = context.WithCancel(r.lifetime)
	r.Agents = upstream.New(r.lifetime, opts.Upstream)
	return r
}

// Close ends every call with a reason and its ids, and waits for them. Sends
// that have no task id yet get a moment, within ctx, to record one.
func (r *Relay) Close(ctx context.Context) {
	r.mu.Lock()
	r.endCalls()
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, closeGrace)
	defer cancel()
	context.AfterFunc(ctx, r.endLifetime)
	r.work.Wait()
	r.Agents.Close()
}

// begin starts a call, which the caller must end. Its context has the caller's
// values, and a cause that says why it ended. A wait of 0 does not bound it:
// that call only makes contact.
func (r *Relay) begin(caller context.Context, wait time.Duration) (ctx context.Context, end func(), err error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.serving.Err() != nil {
		return nil, nil, errStopping
	}
	if caller.Err() != nil {
		return nil, nil, errHungUp
	}
	r.work.Add(1)
	callsOpen.Inc()

	patience := time.Now().Add(min(cmp.Or(wait, briefPatience), r.MaxWait))
	ctx, cancel := context.WithCancelCause(context.WithValue(context.WithoutCancel(caller), patienceKey{}, patience))
	unhookCaller := context.AfterFunc(caller, func() { cancel(errHungUp) })
	unhookClose := context.AfterFunc(r.serving, func() { cancel(errStopping) })
	ctx, stop := withWait(ctx, max(min(cmp.Or(wait, Forever), r.MaxWait), leastContact))
	return ctx, func() {
		unhookCaller()
		unhookClose()
		stop()
		cancel(nil)
		callsOpen.Dec()
		r.work.Done()
	}, nil
}

// withWait sets no deadline for Forever, since gRPC would pass it to the agent.
func withWait(ctx context.Context, wait time.Duration) (context.Context, context.CancelFunc) {
	if wait == Forever {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, wait, errWaitOver)
}

// forAgents is a call that asks the agent of an alias, or all agents at once for
// no alias. The answers are in the order of the aliases.
func forAgents[T any](ctx context.Context, r *Relay, alias string, wait time.Duration, ask func(context.Context, *upstream.Agent) T) ([]T, error) {
	ctx, end, err := r.begin(ctx, wait)
	if err != nil {
		return nil, err
	}
	defer end()
	return askAgents(ctx, r.Agents, alias, ask)
}

// askAgents is forAgents within a call that has begun.
func askAgents[T any](ctx context.Context, agents upstream.Agents, alias string, ask func(context.Context, *upstream.Agent) T) ([]T, error) {
	if alias != "" {
		agent, err := agents.Lookup(alias)
		if err != nil {
			return nil, err
		}
		agents = upstream.Agents{agent}
	}
	answers := make([]T, len(agents))
	var asking sync.WaitGroup
	for i, agent := range agents {
		asking.Go(func() { answers[i] = ask(ctx, agent) })
	}
	asking.Wait()
	return answers, nil
}
