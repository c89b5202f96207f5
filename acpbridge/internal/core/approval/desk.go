// Package approval holds the requests that policy would refuse until the
// operator approves or denies them, over the operator's socket.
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
	// maxWaiting is far more than a person can read. It stops a flooding agent.
	maxWaiting     = 256
	remindInterval = 15 * time.Second
	maxReasonBytes = 2000
)

// Request is what the operator is asked about.
type Request struct {
	// Action is what the agent wants to do, and Reason is why policy refused it.
	Action policy.Request
	Reason string

	Caller, ContextID, TaskID, Workspace string

	// Waiting, if set, is called when the wait begins and every so often while it
	// lasts, with a sentence for the task's status. It runs on Ask's goroutine.
	Waiting func(id, status string)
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
}

// Allow reports whether the agent may go ahead.
func (d Decision) Allow() bool { return d.Outcome == Approved }

// Desk is where requests wait. It is safe for concurrent use.
type Desk struct {
	timeout time.Duration

	mu      sync.Mutex
	waiting []*ticket // oldest first
	version uint64
	changed chan struct{} // closed and replaced with each new version
}

type ticket struct {
	Pending
	asker    context.Context
	decision chan Decision // gets one value, from whoever takes the ticket off the desk
}

// NewDesk returns a desk that denies a request once it has waited for timeout.
func NewDesk(timeout time.Duration) *Desk {
	return &Desk{timeout: timeout, version: 1, changed: make(chan struct{})}
}

// Ask waits until the operator decides, the timeout denies, or the end of ctx
// withdraws the request.
func (d *Desk) Ask(ctx context.Context, request Request) Decision {
	t := &ticket{Pending: describe(request, time.Now(), d.timeout), asker: ctx, decision: make(chan Decision, 1)}
	if !d.add(t) {
		return Decision{Outcome: Denied, Reason: fmt.Sprintf("%d other requests already wait for the operator", maxWaiting)}
	}
	expiry := time.NewTimer(d.timeout)
	defer expiry.Stop()
	reminder := time.NewTicker(remindInterval)
	defer reminder.Stop()

	for {
		if left := time.Until(t.Expires); request.Waiting != nil && left > 0 {
			request.Waiting(t.ID, fmt.Sprintf("Waiting for the operator's approval (%s left): %s", left.Round(time.Second), t.Summary()))
		}
		select {
		case <-reminder.C:
			continue
		case decision := <-t.decision:
			return decision
		case <-expiry.C:
			d.settle(t.ID, TimedOut, fmt.Sprintf("the operator did not answer within %s (ACP_APPROVAL_TIMEOUT_MS); %s", d.timeout, request.Reason))
		case <-ctx.Done():
			d.settle(t.ID, Withdrawn, withdrawal)
		}
		// The operator may have got there first, and has been told that it counts.
		return <-t.decision
	}
}

const withdrawal = "the request was withdrawn before the operator answered"

func (d *Desk) add(t *ticket) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.waiting) >= maxWaiting {
		return false
	}
	// Random rather than counted, so that an id from before a restart, recalled
	// from a shell's history, approves nothing.
	for t.ID == "" || d.index(t.ID) >= 0 {
		var id [4]byte
		_, _ = rand.Read(id[:]) // never fails
		t.ID = hex.EncodeToString(id[:])
	}
	d.waiting = append(d.waiting, t)
	d.announce()
	return true
}

// settle is the one way off the desk. It reports whether the request was still
// waiting, so that the outcome is the one given.
func (d *Desk) settle(id string, outcome Outcome, reason string) (Pending, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	at := d.index(id)
	if at < 0 {
		return Pending{}, false
	}
	t := d.waiting[at]
	d.waiting = slices.Delete(d.waiting, at, at+1)
	d.announce()
	if t.asker.Err() != nil { // Ask has yet to notice
		t.decision <- Decision{ID: id, Outcome: Withdrawn, Reason: withdrawal}
		return Pending{}, false
	}
	t.decision <- Decision{ID: id, Outcome: outcome, Reason: safetext.Shorten(reason, maxReasonBytes)}
	return t.Pending, true
}

func (d *Desk) index(id string) int {
	return slices.IndexFunc(d.waiting, func(t *ticket) bool { return t.ID == id })
}

func (d *Desk) announce() {
	d.version++
	close(d.changed)
	d.changed = make(chan struct{})
}

// snapshot returns what waits now, and a channel that closes when that changes.
func (d *Desk) snapshot() (Queue, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	queue := Queue{Version: d.version, Waiting: make([]Pending, len(d.waiting))}
	for i, t := range d.waiting {
		queue.Waiting[i] = t.Pending
	}
	return queue, d.changed
}
