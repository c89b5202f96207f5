package trace

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	// maxBacklog bounds the bytes that wait to be described. Beyond it the
	// traffic waits, rather than the log losing records.
	maxBacklog = 4 << 20
	// stepCost is what a step weighs apart from its captured bytes.
	stepCost = 1 << 10
	// gather lets steps collect. Waking for each costs a busy tap more than describing it.
	gather = 2 * time.Millisecond
	// lookahead is captured beyond the limit and dropped after masking, so that
	// a secret which straddles the limit is still recognised.
	lookahead = 1 << 10
)

// A Recorder describes exchanges to its sinks.
type Recorder struct {
	// Batch is given the work on the steps that have collected, so that a sink can
	// join its writes. It may be replaced before the first exchange.
	Batch func(describe func())

	run       string
	limit     int
	findToken func() string
	sinks     []Sink
	lastID    atomic.Uint64
	done      chan struct{}

	// The recorder's goroutine alone touches these.
	lastNumber uint64
	keyNames   []string // in lower case, from the cards that have passed
	token      string
	masker     *safetext.Masker

	mu      sync.Mutex
	hasWork sync.Cond
	hasRoom sync.Cond
	backlog []step
	weight  int
	closed  bool
}

// NewRecorder starts a Recorder that shows limit bytes of each body or frame,
// and masks a token in every exchange. It keeps asking for that, since the agent
// may make it later. Each record gets the name of the run. The caller must close it.
func NewRecorder(run string, limit int, findToken func() string, sinks ...Sink) *Recorder {
	r := &Recorder{run: run, limit: limit, findToken: findToken, masker: safetext.NewMasker(), sinks: sinks, done: make(chan struct{})}
	r.Batch = func(describe func()) { describe() }
	r.hasWork.L, r.hasRoom.L = &r.mu, &r.mu
	go r.work()
	return r
}

// CaptureLimit is how many bytes of a body or frame the Recorder wants.
func (r *Recorder) CaptureLimit() int {
	return r.limit + lookahead
}

// Close returns once the sinks have had every step so far. Later ones are dropped.
func (r *Recorder) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.hasWork.Signal()
	r.hasRoom.Broadcast()
	<-r.done
}

// add queues a step: one report from the proxy, not yet looked at.
func (x *Exchange) add(captured string, describe func()) {
	r, at := x.recorder, time.Now()
	r.mu.Lock()
	for r.weight >= maxBacklog && !r.closed {
		r.hasRoom.Wait()
	}
	if !r.closed {
		r.backlog = append(r.backlog, step{x, at, describe})
		r.weight += stepCost + len(captured)
	}
	r.mu.Unlock()
	r.hasWork.Signal()
}

type step struct {
	exchange *Exchange
	at       time.Time
	describe func()
}

func (r *Recorder) work() {
	defer close(r.done)
	var batch []step
	for {
		r.mu.Lock()
		for len(r.backlog) == 0 && !r.closed {
			r.hasWork.Wait()
		}
		batch, r.backlog, r.weight = r.backlog, batch[:0], 0
		r.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		r.hasRoom.Broadcast()
		if token := r.findToken(); token != "" && token != r.token {
			r.token, r.masker = token, safetext.NewMasker(token)
		}
		r.Batch(func() {
			for _, s := range batch {
				s.exchange.masker = cmp.Or(s.exchange.masker, r.masker)
				s.exchange.at = s.at
				s.describe()
			}
		})
		clear(batch)
		time.Sleep(gather)
	}
}
