package trace

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/wiretap/internal/capture"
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
	limit  int
	token  string
	masker *safetext.Masker
	sinks  []Sink
	lastID atomic.Uint64
	done   chan struct{}

	mu      sync.Mutex
	hasWork sync.Cond
	hasRoom sync.Cond
	backlog []step
	weight  int
	closed  bool
}

// NewRecorder starts a Recorder that shows limit bytes of each body or frame,
// and masks token in every exchange. The caller must close it.
func NewRecorder(limit int, token string, sinks ...Sink) *Recorder {
	r := &Recorder{limit: limit, token: token, masker: safetext.NewMasker(token), sinks: sinks, done: make(chan struct{})}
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

// A step is one report from the proxy, not yet looked at.
type step struct {
	describe func(*Exchange, *step)
	exchange *Exchange
	at       time.Time
	sample   capture.Sample
	outcome  Outcome
	text     string
}

func (r *Recorder) add(s step) {
	s.at = time.Now()
	r.mu.Lock()
	for r.weight >= maxBacklog && !r.closed {
		r.hasRoom.Wait()
	}
	if !r.closed {
		r.backlog = append(r.backlog, s)
		r.weight += stepCost + len(s.sample.Data)
	}
	r.mu.Unlock()
	r.hasWork.Signal()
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
		for i := range batch {
			batch[i].describe(batch[i].exchange, &batch[i])
		}
		clear(batch)
		time.Sleep(gather)
	}
}

// An Exchange is one request with its response. The proxy reports to it in
// order: Request, then Response, then any Frame, then End. Each call only
// queues its arguments, which must not change afterwards.
type Exchange struct {
	recorder *Recorder
	id       uint64
	start    time.Time

	method, path, query string
	requestHeader       http.Header
	status              int
	responseHeader      http.Header
	stream              bool

	account // the recorder's goroutine alone touches it
}

// Begin starts the clock of an exchange.
func (r *Recorder) Begin(request *http.Request) *Exchange {
	return &Exchange{
		recorder: r, id: r.lastID.Add(1), start: time.Now(),
		method: request.Method, path: request.URL.EscapedPath(), query: request.URL.RawQuery, requestHeader: request.Header,
	}
}

// Request reports the request with its body.
func (x *Exchange) Request(body capture.Sample) {
	x.recorder.add(step{describe: (*Exchange).describeRequest, exchange: x, sample: body})
}

// Response reports the status and headers. Unless a stream follows, they are
// recorded at the end, with the body.
func (x *Exchange) Response(status int, header http.Header, stream bool) {
	x.status, x.responseHeader, x.stream = status, header, stream
	if stream {
		x.recorder.add(step{describe: (*Exchange).describeResponse, exchange: x})
	}
}

// Frame reports one frame of a stream.
func (x *Exchange) Frame(frame capture.Sample) {
	x.recorder.add(step{describe: (*Exchange).describeFrame, exchange: x, sample: frame})
}

// Notice reports something that the tap did or could not do.
func (x *Exchange) Notice(text string) {
	x.recorder.add(step{describe: (*Exchange).describeNotice, exchange: x, text: text})
}

// End reports how the exchange ended, with the response's body, or with what a
// stream left of an unfinished frame.
func (x *Exchange) End(outcome Outcome, cause string, rest capture.Sample) {
	describe := (*Exchange).describeResponse
	if x.stream {
		describe = (*Exchange).describeEnd
	}
	x.recorder.add(step{describe: describe, exchange: x, sample: rest, outcome: outcome, text: cause})
}
