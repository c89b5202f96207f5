// Package notify tells a webhook when something waits for a person.
//
// A notice leaves the machine, often for a topic that anybody who guesses it can read. So it
// holds no word of a caller's or an agent's, and its link opens only with a login.
package notify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

const (
	// After a burst, notices go no faster than ntfy.sh takes them. What comes meanwhile shares the next one.
	burst, every = 3, 10 * time.Second
	maxRetryWait = 30 * time.Second
)

// Config says where notices go and where they lead.
type Config struct {
	URL string
	// Console is the console's address, with a final slash. If it is empty, notices have no link.
	Console   string
	Transport http.RoundTripper
	// Report hears of the first of a run of failures.
	Report func(error)
}

// Notifier keeps what waits and has not been told. What is settled before its turn is never told.
type Notifier struct {
	cfg  Config
	wake chan struct{}

	mu     sync.Mutex
	untold map[subject]*wait
}

// A subject is an approval or, without one, a task's question.
type subject struct{ approval, task string }

type wait struct {
	subject
	agent string
	kind  string // of the request, for an approval
}

// New returns a notifier that sends once it runs.
func New(cfg Config) *Notifier {
	return &Notifier{cfg: cfg, wake: make(chan struct{}, 1), untold: map[subject]*wait{}}
}

// Subscriber follows the events of one agent.
func (n *Notifier) Subscriber(agent string) telemetry.Subscriber {
	return func(ids telemetry.IDs, event telemetry.Event) {
		question := subject{task: ids.TaskID}
		switch e := event.(type) {
		case telemetry.ApprovalAsked:
			n.add(&wait{subject{approval: e.ApprovalID}, agent, e.Kind})
		case telemetry.Permission:
			n.remove(subject{approval: e.ApprovalID})
		case telemetry.TaskParked:
			n.add(&wait{subject: question, agent: agent})
		case telemetry.MessageArrived, telemetry.TaskEnded:
			n.remove(question)
		}
	}
}

func (n *Notifier) add(w *wait) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.untold[w.subject] = w
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

func (n *Notifier) remove(s subject) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.untold, s)
}

func (n *Notifier) due() []*wait {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.untold))
}

// told leaves a task's next question, if that came while the notice was on its way.
func (n *Notifier) told(waits []*wait) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range waits {
		if n.untold[w.subject] == w {
			delete(n.untold, w.subject)
		}
	}
}

// Run sends notices until ctx ends. One that fails is tried again for as long as its subject waits.
func (n *Notifier) Run(ctx context.Context) {
	pace, failing := rate.NewLimiter(rate.Every(every), burst), false
	for {
		select {
		case <-n.wake:
		case <-ctx.Done():
			return
		}
		_, _ = backoff.Retry(ctx, func() (any, error) { // each error is reported inside
			if len(n.due()) == 0 || pace.Wait(ctx) != nil {
				return nil, nil
			}
			waits := n.due()
			if len(waits) == 0 {
				return nil, nil
			}
			err := n.post(ctx, compose(waits, n.cfg.Console))
			if err != nil && !failing && ctx.Err() == nil {
				n.cfg.Report(fmt.Errorf("a notice did not reach ACP_NOTIFY_URL: %w", err))
			}
			if failing = err != nil; err == nil || errors.As(err, new(*backoff.PermanentError)) {
				n.told(waits)
			}
			return nil, err
		}, backoff.WithMaxElapsedTime(0), backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, MaxInterval: maxRetryWait}))
	}
}
