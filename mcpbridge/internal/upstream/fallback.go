package upstream

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// tryEach makes a request of the current endpoint, and then of the card's others
// for as long as the answer shows that the card was wrong and nothing has started.
func (a *Agent) tryEach(ctx context.Context, current *Endpoint, request func(*Endpoint) error) (first error) {
	var closed []string
	others := slices.DeleteFunc(slices.Clone(current.all), func(e *Endpoint) bool { return e == current })
	for _, e := range slices.Insert(others, 0, current) {
		if slices.Contains(closed, origin(e.address)) {
			continue
		}
		err := a.target.adviseKey(e, request(e))
		dial, unreached := errors.AsType[*dialError](err)
		switch {
		case err == nil:
			a.learnt.setEndpoint(e)
			a.endpoint.CompareAndSwap(current, e)
			return nil
		case errors.Is(err, a2a.ErrMethodNotFound) && a.learnt.hasWorked(e):
			return err // it lacks only this method
		case unreached && dial.origin == origin(e.address) && dial.origin != origin(a.target.URL):
			closed = append(closed, dial.origin)
			err = faultf(Unreachable, "%w; the agent's card at %s named that address, as %.200q, so correct the card or open that port",
				dial, origin(a.target.URL), e.Interface.URL)
		case ctx.Err() != nil || !wrongEndpoint(err):
			return err
		}
		// The first endpoint is the likeliest, unless it was not one at all.
		if first == nil || errors.Is(first, errNotServed) && !errors.Is(err, errNotServed) && e.Interface == current.Interface {
			first = err
		}
	}
	return first
}

func wrongEndpoint(err error) bool {
	return !errors.As(err, new(lateError)) &&
		(errors.Is(err, a2a.ErrMethodNotFound) || errors.Is(err, a2a.ErrVersionNotSupported) || errors.Is(err, errNotServed))
}

// lessons are what calls have shown about a card. They last until the card changes.
type lessons struct {
	mu       sync.Mutex
	card     *Card
	endpoint *Endpoint // the last that worked
	// streamed and plain say how the agent has taken a message.
	streamed, plain bool
}

// recall returns the endpoint to try first, among those of a card that was just fetched.
func (l *lessons) recall(all []*Endpoint) *Endpoint {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.card == nil || !bytes.Equal(l.card.JSON, all[0].Card.JSON) {
		l.card, l.endpoint, l.streamed, l.plain = all[0].Card, nil, false, false
	}
	if l.endpoint == nil {
		return all[0]
	}
	return all[max(slices.IndexFunc(all, l.endpoint.same), 0)]
}

func (l *lessons) hasWorked(e *Endpoint) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.endpoint != nil && l.endpoint.same(e)
}

func (l *lessons) setEndpoint(e *Endpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endpoint = e
}

func (l *lessons) sent(e *Endpoint, streamed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if bytes.Equal(l.card.JSON, e.Card.JSON) {
		l.endpoint, l.streamed, l.plain = e, streamed, !streamed
	}
}

func (l *lessons) streams() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.card == nil || l.card.Capabilities.Streaming && !l.plain
}

func (l *lessons) hasStreamed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.streamed
}
