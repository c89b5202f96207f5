package acpclient

import (
	"context"
	"encoding/json"
	"sync"
	"time"
)

const (
	// trialTurns is how many turns show whether an agent's text trails its response.
	trialTurns = 5
	// latestText bounds what counts as the end of an answer, and not as work in the background.
	latestText = 2 * time.Second
	// shortestWait holds in any turn, since an agent's text may trail only now and then.
	shortestWait = 60 * time.Millisecond
)

// LateText learns whether an agent that the bridge does not know sends text after its
// response. All its adapters share one. It is nil for an agent whose profile says.
type LateText struct {
	// Wait is the quiet that ends a turn. With zero the response does.
	Wait time.Duration

	mu     sync.Mutex
	turns  int
	latest time.Duration // after its response, of any text so far
}

func (l *LateText) note(after time.Duration) {
	if l != nil && after <= latestText {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.latest = max(l.latest, after, 1)
	}
}

// quietFor returns the quiet that ends a turn which took that long.
func (l *LateText) quietFor(took time.Duration, empty bool) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.turns++
	switch {
	case l.Wait == 0:
		return 0
	case l.latest > 0:
		return max(l.Wait, min(2*l.latest, latestText))
	case l.turns <= trialTurns || empty:
		return l.Wait
	}
	return min(l.Wait, max(shortestWait, took/10))
}

// awaitQuiet waits until no chunk has come for that long. The turn's own limits bound the wait.
func (a *Adapter) awaitQuiet(ctx context.Context, quiet time.Duration) {
	for wait := quiet; wait > 0; a.inbox.locked(func() { wait = quiet - time.Since(a.inbox.lastChunk) }) {
		select {
		case <-time.After(wait):
		case <-a.life.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// drain keeps the last turn's stragglers out of a turn that follows close behind.
// Updates do not say which prompt they belong to, so it makes round trips until one
// is quiet: what the agent wrote before its answer, "no such method", is read by then.
func (a *Adapter) drain(ctx context.Context) {
	const closeBehind, tripTimeout = time.Second, time.Second
	if time.Since(a.turnEnded) > closeBehind {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*tripTimeout)
	defer cancel()
	for heard := (time.Time{}); !heard.Equal(a.LastHeard()) && ctx.Err() == nil; {
		heard = a.LastHeard()
		trip, cancel := context.WithTimeout(ctx, tripTimeout)
		_, _ = request[json.RawMessage](trip, a.wire, &call{method: "_ambassy/sync", params: struct{}{}})
		cancel()
	}
}
