package conversation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

const (
	// replaceAfter lets the turn that claimed a spare get going before the next
	// one's start competes with it for the processor.
	replaceAfter = time.Second
	firstBackoff = time.Second
	lastBackoff  = time.Minute
	// staleCheck is how often a waiting spare looks whether it has gone stale.
	staleCheck = 15 * time.Second
)

var errNotStarted = errors.New("no adapter has finished its handshake yet")

// spare is an agent, perhaps still starting, for the next new conversation.
type spare struct {
	seat    *pool.Seat
	claimed chan struct{}
	started chan struct{} // then one of these two is set
	agent   *agent
	err     error
}

// Health is nil if the last attempt to start an adapter worked.
func (m *Manager) Health(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.health
}

// WarmUp starts the spares, or one probe if there are to be none.
func (m *Manager) WarmUp() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cfg.Warm == 0 {
		m.probing = true
		m.tasks.Go(func() { m.probe(0) })
	}
	for range m.cfg.Warm {
		m.tasks.Go(m.keepWarm)
	}
}

// noteStart records how a start went. A failure in a used workspace counts against
// the bridge's health only if the adapter got as far as running, since an agent
// can make its own workspace unfit.
func (m *Manager) noteStart(started *acpclient.Adapter, err error, used bool) {
	if err != nil {
		m.cfg.Metrics.UpstreamError("start")
		if _, ran := errors.AsType[*acpclient.StartError](err); used && !ran {
			return
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if errors.Is(m.health, errNotStarted) || (m.health == nil) != (err == nil) {
		m.cfg.Started(started, err)
	}
	m.health = err
	if err != nil && !m.probing {
		m.probing = true
		m.tasks.Go(func() { m.probe(firstBackoff) })
	}
}

// probe starts adapters, and stops them again, until the bridge is healthy. Without
// it a bridge that gets no traffic while it is unready would stay so.
func (m *Manager) probe(delay time.Duration) {
	for ; m.sleep(delay); delay = backOff(delay) {
		m.mu.Lock()
		m.probing = m.health != nil
		needed := m.probing
		m.mu.Unlock()
		if !needed {
			return
		}
		if m.sparesAreRetrying() {
			continue
		}
		seat, err := m.seats.TakeSpare(m.running)
		if err != nil {
			return
		}
		if a, err := m.start(m.running, seat, nil, "", telemetry.IDs{}); err == nil {
			seat.Leave("probe")
			<-a.gone
		}
	}
}

// sparesAreRetrying reports whether some keepWarm has no spare, and so will try a start itself.
func (m *Manager) sparesAreRetrying() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	ready := 0
	for _, s := range m.spares {
		select {
		case <-s.started:
			ready++
		default:
		}
	}
	return ready < m.cfg.Warm
}

// keepWarm keeps one spare.
func (m *Manager) keepWarm() {
	for delay := time.Duration(0); m.sleep(delay); {
		seat, err := m.seats.TakeSpare(m.running)
		if err != nil {
			return
		}
		s := &spare{seat: seat, claimed: make(chan struct{}), started: make(chan struct{})}
		m.mu.Lock()
		m.spares = append(m.spares, s)
		m.mu.Unlock()
		s.agent, s.err = m.start(m.running, seat, nil, "", telemetry.IDs{})
		close(s.started)

		began := time.Now()
		if s.err == nil {
			m.mind(s)
		}
		m.mu.Lock()
		claimed := !slices.Contains(m.spares, s)
		m.spares = slices.DeleteFunc(m.spares, func(other *spare) bool { return other == s })
		m.mu.Unlock()
		if diedYoung := !claimed && seat.Reason() == "broken" && time.Since(began) < lastBackoff; s.err != nil || diedYoung {
			delay = backOff(delay)
		} else {
			delay = replaceAfter
		}
	}
}

// mind waits until a spare is claimed or gone.
func (m *Manager) mind(s *spare) {
	check := time.NewTicker(staleCheck)
	defer check.Stop()
	for {
		select {
		case <-s.claimed:
			return
		case <-s.agent.gone:
			return
		case <-check.C:
			if s.agent.stale(m.running) && m.takeSpare(s) != nil {
				s.seat.Leave("stale")
			}
		}
	}
}

// takeSpare removes a spare from the list: the one wanted or, for nil, the oldest
// that has not been evicted. Whoever takes a spare is the only one to use it.
func (m *Manager) takeSpare(wanted *spare) *spare {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, s := range m.spares {
		if (wanted == nil || wanted == s) && s.seat.Keep() {
			m.spares = slices.Delete(m.spares, i, i+1)
			close(s.claimed)
			return s
		}
	}
	return nil
}

// claim returns a spare's agent, or nil if there is none. It waits for one that is
// still starting, which is sooner done than a start from nothing.
func (m *Manager) claim(ctx context.Context) (*agent, error) {
	for s := m.takeSpare(nil); s != nil; s = m.takeSpare(nil) {
		select {
		case <-s.started:
		case <-ctx.Done():
			s.seat.Leave("cancelled")
			return nil, context.Cause(ctx)
		}
		if s.err != nil {
			return nil, s.err
		}
		if s.agent.adapter.Alive() && !s.agent.stale(ctx) {
			return s.agent, nil
		}
		s.seat.Leave("stale")
	}
	return nil, nil //nolint:nilnil // having no spare is no error
}

func backOff(delay time.Duration) time.Duration { return min(max(firstBackoff, 2*delay), lastBackoff) }

// sleep reports whether the bridge is still running afterwards.
func (m *Manager) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-m.running.Done():
	}
	return m.running.Err() == nil
}
