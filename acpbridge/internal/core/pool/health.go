package pool

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

const longestRetry = time.Minute

// ErrNotStarted is the health of a pool whose first start has not ended.
var ErrNotStarted = errors.New("no adapter has finished its handshake yet")

// retries returns the waits between starts that fail.
func retries() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, MaxInterval: longestRetry}
}

// Health is nil if the last attempt to start an adapter worked.
func (p *Pool) Health(context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.health
}

// Probe starts an adapter as for a new conversation, and stops it before any prompt.
// It returns the name that the adapter gave.
func (p *Pool) Probe(ctx context.Context) (name string, err error) {
	slot, err := p.slots.acquireProbe(ctx)
	if err != nil {
		return "", err
	}
	instance, err := p.start(ctx, slot, Request{Spec: p.cfg.Spec})
	if err != nil {
		return "", err
	}
	slot.Evict("probe")
	<-instance.stopped
	return instance.Adapter.Name, nil
}

// noteStart records how a start went. A failure in a used workspace counts against
// the bridge's health only if the adapter got as far as running, since an agent
// can make its own workspace unfit, and a caller can name one that is.
func (p *Pool) noteStart(started *acpclient.Adapter, err error, used bool) {
	if err != nil {
		p.cfg.Events.Emit(telemetry.StartFailed{})
		if _, ran := errors.AsType[*acpclient.StartError](err); used && !ran {
			return
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(p.health, ErrNotStarted) || (p.health == nil) != (err == nil) {
		p.cfg.HealthChanged(started, err)
	}
	p.health = err
	if err != nil && !p.probing {
		p.probing = true
		p.goroutines.Go(func() { p.probeUntilHealthy(false) })
	}
}

// probeUntilHealthy is what mends a bridge that gets no traffic while it is unready.
func (p *Pool) probeUntilHealthy(atOnce bool) {
	for waits := retries(); atOnce || p.sleep(waits.NextBackOff()); atOnce = false {
		p.mu.Lock()
		p.probing = p.health != nil
		needed := p.probing
		p.mu.Unlock()
		if !needed {
			return
		}
		if !p.sparesAreRetrying() {
			_, _ = p.Probe(p.open) // noteStart has the outcome
		}
	}
}
