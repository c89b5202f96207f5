package conversation

import (
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
)

// coalesce is how long chunks are gathered into one event.
const coalesce = 50 * time.Millisecond

// outbox holds a job's events until they are taken. Putting never waits, so the
// agent is not held up by the store or by a parked task that nobody reads; the
// output limit bounds what can pile up.
type outbox struct {
	ready chan struct{}

	mu         sync.Mutex
	translator *translate.Task
	events     []a2a.Event
	flush      *time.Timer
}

func newOutbox(translator *translate.Task) *outbox {
	return &outbox{translator: translator, ready: make(chan struct{}, 1)}
}

// write runs produce, which alone may use the translator, and queues its events.
func (o *outbox) write(produce func(*translate.Task) []a2a.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if events := produce(o.translator); len(events) > 0 {
		o.events = append(o.events, events...)
		select {
		case o.ready <- struct{}{}:
		default:
		}
	}
	if o.flush == nil && o.translator.Holding() {
		o.flush = time.AfterFunc(coalesce, func() {
			o.write(func(t *translate.Task) []a2a.Event {
				o.flush = nil
				return t.Flush()
			})
		})
	}
}

// read runs look, which alone may use the translator.
func (o *outbox) read(look func(*translate.Task)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	look(o.translator)
}

// put queues events of the bridge's own, behind any text that was held back.
func (o *outbox) put(events ...a2a.Event) {
	o.write(func(t *translate.Task) []a2a.Event { return append(t.Flush(), events...) })
}

func (o *outbox) progress(kind translate.Kind, line string, data any) {
	o.write(func(t *translate.Task) []a2a.Event { return t.Progress(kind, line, data) })
}

// take waits for the next event. There is one taker at a time.
func (o *outbox) take() a2a.Event {
	for {
		o.mu.Lock()
		if len(o.events) > 0 {
			event := o.events[0]
			o.events[0], o.events = nil, o.events[1:]
			o.mu.Unlock()
			return event
		}
		o.mu.Unlock()
		<-o.ready
	}
}
