// Package approval holds the requests that policy would refuse until the
// operator approves or denies them.
package approval

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	// maxWaiting is far more than a person can read. It stops a flooding agent,
	// and counts for each caller, so that no other caller is denied because of it.
	maxWaiting     = 256
	remindInterval = 15 * time.Second
	maxReasonBytes = 2000
)

// Request is what the operator is asked about.
type Request struct {
	// Action is what the agent wants to do, and Reason is why policy refused it.
	Action policy.Request
	Reason string

	Agent, Caller, ContextID, TaskID, Workspace string

	// Queued, if set, is told the id under which the request waits.
	Queued func(id string)
	// Waiting, if set, is called when the wait begins and every so often while it
	// lasts, with a sentence for the task's status. It runs on Ask's goroutine.
	Waiting func(status string)
}

// Outcome is how a request ended.
type Outcome string

// The outcomes, as they are logged.
const (
	Approved  Outcome = "approved"
	Denied    Outcome = "denied"
	TimedOut  Outcome = "timeout"
	Withdrawn Outcome = "withdrawn"
)

// Decision is the end of a request.
type Decision struct {
	// ID is empty if the request was turned away unseen.
	ID      string
	Outcome Outcome
	// Reason is a clause for the log and the caller.
	Reason string
	// Actor is who answered, if anybody did.
	Actor string
}

// Allow reports whether the agent may go ahead.
func (d Decision) Allow() bool { return d.Outcome == Approved }

// Queue is where requests wait. It is safe for concurrent use.
type Queue struct {
	timeout time.Duration
	board   *Board // nil for a lone bridge

	mu      sync.Mutex
	waiting []*entry  // oldest first
	settled []settled // likewise
	version uint64
	changed chan struct{} // closed and replaced with each new version
}

type entry struct {
	Pending
	asker    context.Context
	decision chan Decision // gets one value, from whoever takes the entry out of the queue
}

// NewQueue returns a queue that denies a request once it has waited for timeout.
func NewQueue(timeout time.Duration) *Queue {
	return &Queue{timeout: timeout, version: 1, changed: make(chan struct{})}
}

// Ask waits until the operator decides, the timeout denies, or the end of ctx
// withdraws the request.
func (q *Queue) Ask(ctx context.Context, request Request) Decision {
	e := &entry{Pending: describe(request, time.Now(), q.timeout), asker: ctx, decision: make(chan Decision, 1)}
	if !q.add(e) {
		return Decision{Outcome: Denied, Reason: fmt.Sprintf("%d other requests already wait for the operator", maxWaiting)}
	}
	if request.Queued != nil {
		request.Queued(e.ID)
	}
	expiry := time.NewTimer(q.timeout)
	defer expiry.Stop()
	reminder := time.NewTicker(remindInterval)
	defer reminder.Stop()

	for {
		if left := time.Until(e.Expires); request.Waiting != nil && left > 0 {
			request.Waiting(fmt.Sprintf("Waiting for the operator's approval (%s left): %s", left.Round(time.Second), e.Summary()))
		}
		select {
		case <-reminder.C:
			continue
		case decision := <-e.decision:
			return decision
		case <-expiry.C:
			reason := fmt.Sprintf("the operator did not answer within %s (ACP_APPROVAL_TIMEOUT_MS); %s", q.timeout, request.Reason)
			q.settle(Decision{ID: e.ID, Outcome: TimedOut, Reason: reason})
		case <-ctx.Done():
			q.settle(withdrawal(e.ID))
		}
		// The operator may have got there first, and has been told that it counts.
		return <-e.decision
	}
}

func withdrawal(id string) Decision {
	return Decision{ID: id, Outcome: Withdrawn, Reason: "the request was withdrawn before the operator answered"}
}

func (q *Queue) add(e *entry) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	sameCaller := 0
	for _, other := range q.waiting {
		if other.Caller == e.Caller {
			sameCaller++
		}
	}
	if sameCaller >= maxWaiting {
		return false
	}
	// Random rather than counted, so that an id from before a restart, recalled
	// from a shell's history, approves nothing.
	for e.ID == "" || q.index(e.ID) >= 0 {
		var id [4]byte
		_, _ = rand.Read(id[:]) // never fails
		e.ID = hex.EncodeToString(id[:])
	}
	q.waiting = append(q.waiting, e)
	if q.board != nil {
		q.board.post(e.Pending)
	}
	q.announce()
	return true
}

// settle is the one way out of the queue. It reports whether the request was still
// waiting, so that the outcome is the one given.
func (q *Queue) settle(decision Decision) (Pending, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := q.index(decision.ID)
	if at < 0 {
		return Pending{}, false
	}
	e := q.waiting[at]
	q.waiting = slices.Delete(q.waiting, at, at+1)
	q.announce()
	if e.asker.Err() != nil { // Ask has yet to notice
		q.remember(e.Pending, withdrawal(decision.ID))
		e.decision <- withdrawal(decision.ID)
		return Pending{}, false
	}
	decision.Reason = safetext.Shorten(decision.Reason, maxReasonBytes)
	q.remember(e.Pending, decision)
	e.decision <- decision
	return e.Pending, true
}

func (q *Queue) index(id string) int {
	return slices.IndexFunc(q.waiting, func(e *entry) bool { return e.ID == id })
}

func (q *Queue) announce() {
	q.version++
	close(q.changed)
	q.changed = make(chan struct{})
}

// Snapshot is what waits at one moment, oldest first.
type Snapshot struct {
	// Version changes whenever Waiting does, and is never zero.
	Version uint64    `json:"version"`
	Waiting []Pending `json:"waiting"`
}

// Snapshot returns what waits now, and a channel that closes when that changes.
func (q *Queue) Snapshot() (Snapshot, <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	snapshot := Snapshot{Version: q.version, Waiting: make([]Pending, len(q.waiting))}
	for i, e := range q.waiting {
		snapshot.Waiting[i] = e.Pending
	}
	return snapshot, q.changed
}

// Answer is the operator's word on one request. The reason for a denial reaches the caller.
type Answer struct {
	ID      string `json:"id"`
	Approve bool   `json:"approve"`
	Reason  string `json:"reason,omitempty"`
}

// Answer settles a request in the name of actor, and returns it.
func (q *Queue) Answer(actor string, a Answer) (Pending, error) {
	decision := Decision{ID: a.ID, Actor: actor, Outcome: Approved, Reason: "the operator approved it"}
	if !a.Approve {
		decision.Outcome, decision.Reason = Denied, "the operator denied it"
		if a.Reason != "" {
			decision.Reason += ": " + a.Reason
		}
	}
	pending, ok := q.settle(decision)
	if !ok {
		return Pending{}, NotWaiting(a.ID)
	}
	return pending, nil
}

// NotWaiting is the error for an answer to a request that does not wait.
func NotWaiting(id string) error {
	return fmt.Errorf("no request %q is waiting: it may have been answered, withdrawn or timed out; `acpbridge approvals` lists those that are", id)
}
