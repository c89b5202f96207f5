// Package traffic answers for what leaves a sandbox: which further hosts it may
// reach, and what its model requests may cost.
package traffic

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// Turn is the turn in flight.
type Turn interface {
	// AllowHost says whether the operator allows a host:port that ACP_NETWORK lacks.
	AllowHost(ctx context.Context, hostPort string) bool
	// RefusedTraffic tells the caller of what nobody could be asked about.
	RefusedTraffic(what, reason string)
	// Stop fails the turn.
	Stop(cause error)
}

// Watcher is the [egress.Watcher] of one sandbox.
type Watcher struct {
	events *telemetry.Stream

	mu    sync.Mutex
	hosts []string
	turn  Turn
	// account is the latest task's. It stays when the turn ends, so that a process
	// which the agent left behind is held to that task's cap.
	account  *Account
	unbilled Bill
}

// Bill is what has passed the gateway in some time.
type Bill struct {
	Usage domain.Budget
	// Unpriced says that the cost leaves out a model whose price is not known.
	Unpriced bool
}

// NewWatcher returns a watcher that lets pass the hosts which the operator has allowed earlier.
func NewWatcher(hosts []string, events *telemetry.Stream) *Watcher {
	return &Watcher{hosts: slices.Clone(hosts), events: events}
}

// During puts the traffic down to a turn and its task's account. The turn's part lasts until end is called.
func (w *Watcher) During(turn Turn, account *Account) (end func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.account == nil {
		account.add(w.unbilled.Usage) // what the adapter asked before its first prompt
	}
	w.turn, w.account = turn, account
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.turn = nil
	}
}

// Bill returns what has passed since the last call.
func (w *Watcher) Bill() (bill Bill) {
	w.mu.Lock()
	defer w.mu.Unlock()
	bill, w.unbilled = w.unbilled, Bill{}
	return bill
}

// Hosts lists what the operator has allowed for this conversation.
func (w *Watcher) Hosts() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.hosts)
}

func (w *Watcher) current() (Turn, *Account) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.turn, w.account
}

// AllowHost implements [egress.Watcher].
func (w *Watcher) AllowHost(ctx context.Context, hostPort string) bool {
	if slices.Contains(w.Hosts(), hostPort) {
		return true
	}
	turn, _ := w.current()
	if turn == nil {
		w.events.Emit(Refusal(hostPort, "no turn is in flight"))
		return false
	}
	if !turn.AllowHost(ctx, hostPort) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.hosts, hostPort) {
		w.hosts = append(w.hosts, hostPort)
	}
	return true
}

// Refused implements [egress.Watcher].
func (w *Watcher) Refused(what, reason string) {
	if turn, _ := w.current(); turn != nil {
		turn.RefusedTraffic(what, reason)
	} else {
		w.events.Emit(Refusal(what, reason))
	}
}

// Refusal is the event for traffic that the bridge has refused by itself.
func Refusal(what, reason string) telemetry.Permission {
	return telemetry.Permission{Source: "network", Kind: "fetch", Title: what, By: "bridge", Reason: reason}
}

// BeginRequest implements [egress.Watcher].
func (w *Watcher) BeginRequest(r egress.Request) (func(egress.Usage, string), error) {
	turn, account := w.current()
	if account != nil {
		if err := account.admit(w.events.Quote(r.Model), r.Priced); err != nil {
			if turn != nil {
				turn.Stop(err)
			}
			return nil, err
		}
	}
	request := &telemetry.ModelRequest{API: string(r.API), Host: r.Host, Model: r.Model}
	w.events.Emit(telemetry.ModelRequestBegan{Request: request})
	return func(usage egress.Usage, failure string) {
		w.events.Emit(telemetry.ModelRequested{Model: usage.Model, Usage: usage.Budget, Priced: usage.Priced, Request: request, Failure: failure})
		w.mu.Lock()
		defer w.mu.Unlock()
		w.unbilled.Usage = w.unbilled.Usage.Plus(usage.Budget)
		w.unbilled.Unpriced = w.unbilled.Unpriced || (!usage.Priced && usage.TotalTokens > 0)
		if payer := cmp.Or(account, w.account); payer != nil {
			payer.add(usage.Budget)
		}
	}, nil
}
