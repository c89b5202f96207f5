// Package relay carries out the bridge's four operations on A2A agents: ask,
// read, cancel and show the card. It knows nothing of MCP or of terminals.
//
// An operation returns a report, never an error, because a failure too has ids
// and output to pass on. No ending of a call cancels a task, except Cancel.
package relay

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/mcpbridge/internal/ledger"
	"github.com/ambassy/ambassy/mcpbridge/internal/metrics"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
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
	Agents  *upstream.Directory // closed with the Relay
	Ledger  *ledger.Ledger
	Log     zerolog.Logger
	Metrics *metrics.Metrics

	RequestTimeout time.Duration // for an agent's first word in answer to a request
	Silence        time.Duration // for each later sign of life
	MaxWait        time.Duration // caps every wait; 0 is no cap
	MaxResultBytes int

	// Retries are the pauses between attempts to pick a task up again. Nil
	// means about eight seconds in all, enough for a supervisor's restart.
	Retries []time.Duration
}

// Relay is safe for concurrent use.
type Relay struct {
	Options
	shelf result.Shelf

	stopping context.Context // ends calls
	stop     context.CancelFunc
	life     context.Context // ends sends, which can outlast their calls
	kill     context.CancelFunc

	mu   sync.RWMutex // orders work.Add before Close's work.Wait
	work sync.WaitGroup
}

// New returns a Relay. It contacts no agent.
func New(opts Options) *Relay {
	if opts.Retries == nil {
		opts.Retries = []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2 * time.Second, 4 * time.Second}
	}
	if opts.MaxWait == 0 {
		opts.MaxWait = Forever
	}
	r := &Relay{Options: opts}
	r.stopping, r.stop = context.WithCancel(context.Background())
	r.life, r.kill = context.WithCancel(context.Background())
	return r
}

// Close ends every call with a reason and its ids, and waits for them. Sends
// that have no task id yet get a moment, within ctx, to put one in the ledger.
func (r *Relay) Close(ctx context.Context) {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, closeGrace)
	defer cancel()
	context.AfterFunc(ctx, r.kill)
	r.work.Wait()
	r.Agents.Close()
}

// Update is news of a task for whoever waits on it. It has a status message,
// or a piece of output, or neither when only the ids or the state are new.
type Update struct {
	result.IDs
	State  a2a.TaskState
	Status string

	Artifact *a2a.Artifact
	Append   bool // Artifact extends what its id held, rather than replacing it
}

// A Watch is called with one Update at a time, and not after its call has
// returned. It may be nil.
type Watch func(Update)

// A call is one operation's two clocks. Both end when the caller hangs up or
// the bridge stops, with a cause that says which.
type call struct {
	contact context.Context // for first getting hold of the task
	wait    context.Context // for following it
	started time.Time
	end     func()
}

// begin starts a call, whose end the caller must call.
func (r *Relay) begin(caller context.Context, wait time.Duration) (*call, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.stopping.Err() != nil {
		return nil, errStopping
	}
	if caller.Err() != nil {
		return nil, errHungUp
	}
	r.work.Add(1)
	r.Metrics.Open.Inc()

	contact := r.MaxWait
	if wait > 0 {
		contact = min(wait, contact)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	unhookCaller := context.AfterFunc(caller, func() { cancel(errHungUp) })
	unhookStop := context.AfterFunc(r.stopping, func() { cancel(errStopping) })
	c := &call{started: time.Now()}
	var endContact, endWait context.CancelFunc
	c.contact, endContact = limit(ctx, max(contact, leastContact))
	c.wait, endWait = limit(ctx, min(wait, r.MaxWait))
	c.end = func() {
		unhookCaller()
		unhookStop()
		endContact()
		endWait()
		cancel(nil)
		r.Metrics.Open.Dec()
		r.work.Done()
	}
	return c, nil
}

func limit(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if d == Forever {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, d, errWaitOver)
}

// timeoutError is an agent's failure to answer within Options.RequestTimeout.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return "the agent did not answer within " + time.Duration(e).String() + " (MCP_REQUEST_TIMEOUT_MS)"
}

// request bounds one exchange with an agent. Discovery has a bound of its own,
// and so comes before the clock starts.
func request[T any](ctx context.Context, r *Relay, agent *upstream.Agent, do func(context.Context) (T, error)) (answer T, err error) {
	if _, err = agent.Link(ctx); err == nil {
		bounded, cancel := context.WithTimeoutCause(ctx, r.RequestTimeout, timeoutError(r.RequestTimeout))
		defer cancel()
		answer, err = do(bounded)
	}
	r.count(ctx, agent, err)
	return answer, err
}

// count notes an agent's failure. An error after ctx ended is our own doing.
func (r *Relay) count(ctx context.Context, agent *upstream.Agent, err error) {
	if err != nil && ctx.Err() == nil && !upstream.Unsupported(err) {
		r.Metrics.UpstreamErrors.WithLabelValues(agent.Alias(), string(upstream.FaultOf(err))).Inc()
	}
}

func failure(ids result.IDs, err error) *result.Report {
	return &result.Report{IDs: ids, Error: err.Error()}
}
