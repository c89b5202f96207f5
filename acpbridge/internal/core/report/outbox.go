package report

import (
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
)

// coalesce is how long chunks are gathered into one event.
const coalesce = 50 * time.Millisecond

// outbox holds a task's events until they are taken. Writing never waits, so the
// agent is not held up by the store or by a parked task that nobody reads; the
// output limit bounds what can pile up. It is safe for concurrent use.
type outbox struct {
	ready chan struct{}

	mu         sync.Mutex
	translator *translate.Task
	events     []a2a.Event
	flush      *time.Timer
	closed     bool
}

// Write runs produce, which alone may use the translator, and queues its events.
func (o *outbox) Write(produce func(*translate.Task) []a2a.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if events := produce(o.translator); len(events) > 0 {
		o.translator.Mask(events)
		o.events = append(o.events, events...)
		o.wake()
	}
	if o.flush == nil && o.translator.Holding() {
		o.flush = time.AfterFunc(coalesce, func() {
			o.Write(func(t *translate.Task) []a2a.Event {
				o.flush = nil
				return t.Flush()
			})
		})
	}
}

func (o *outbox) wake() {
	select {
	case o.ready <- struct{}{}:
	default:
	}
}

// close says that no event will follow.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.wake()
}

// Read runs look, which alone may use the translator.
func (o *outbox) Read(look func(*translate.Task)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	look(o.translator)
}

// put queues an event of the bridge's own, behind any text that was held back.
func (o *outbox) put(event a2a.Event) {
	o.Write(func(t *translate.Task) []a2a.Event { return append(t.Flush(), event) })
}

func (o *outbox) progress(kind translate.Kind, line string) {
	o.Write(func(t *translate.Task) []a2a.Event { return t.Progress(kind, line, nil) })
}

// Next waits for the next event, and returns nil if none will come. There is one reader at a time.
func (o *outbox) Next() a2a.Event {
	for {
		o.mu.Lock()
		if len(o.events) > 0 {
			event := o.events[0]
			o.events[0], o.events = nil, o.events[1:]
			o.mu.Unlock()
			return event
		}
		closed := o.closed
		o.mu.Unlock()
		if closed {
			return nil
		}
		<-o.ready
	}
}
