// Package telemetry is the one stream of what happens in the bridge. Code emits a
// typed event where something happens, and the log, the metrics and the traces subscribe.
package telemetry

import (
	"strings"
	"sync/atomic"

	"github.com/ambassy/ambassy/shared/safetext"
)

// IDs says whom an event is about. Any may be empty.
type IDs struct {
	Caller, ContextID, TaskID, SessionID, TraceID string
}

// Event is one of the types of this package. Its text is as the agent or the
// caller wrote it, so a subscriber that keeps the text masks it first.
type Event interface {
	log(record)
}

// Subscriber gets each event on the goroutine that emits it, and must not block.
type Subscriber func(IDs, Event)

// Stream passes events to the subscribers, with its ids. It is safe for concurrent use.
type Stream struct {
	Secrets
	subscribers []Subscriber
	ids         atomic.Pointer[IDs]
}

// NewStream returns a stream with no ids.
func NewStream(secrets Secrets, subscribers ...Subscriber) *Stream {
	return (&Stream{Secrets: secrets, subscribers: subscribers}).For(IDs{})
}

// For returns a stream to the same subscribers with other ids.
func (s *Stream) For(ids IDs) *Stream {
	other := &Stream{Secrets: s.Secrets, subscribers: s.subscribers}
	other.Set(ids)
	return other
}

// IDs returns the current ids.
func (s *Stream) IDs() IDs { return *s.ids.Load() }

// Set changes the ids, for an adapter that passes from one task to the next.
func (s *Stream) Set(ids IDs) { s.ids.Store(&ids) }

// Emit tells every subscriber of an event.
func (s *Stream) Emit(event Event) {
	ids := s.IDs()
	for _, tell := range s.subscribers {
		tell(ids, event)
	}
}

// Secrets keeps the credentials that the bridge knows out of an agent's text.
type Secrets struct {
	Masker *safetext.Masker
	// Lent, unless it is nil, returns the tokens of the login that the agent holds, which change as it is renewed.
	Lent func() []string
}

// Mask hides the credentials in text.
func (s Secrets) Mask(text string) string {
	if s.Lent != nil {
		for _, token := range s.Lent() {
			text = strings.ReplaceAll(text, token, safetext.Masked)
		}
	}
	return s.Masker.Mask(text)
}

// Known returns a masker of all the credentials as they are now.
func (s Secrets) Known() *safetext.Masker {
	if s.Lent == nil {
		return s.Masker
	}
	return s.Masker.With(s.Lent()...)
}

// Quote makes an agent's text fit for a record or a message: masked, and of bounded length.
func (s Secrets) Quote(text string) string {
	const limit = 2000
	// The first cut only bounds the cost of masking. It lies far enough out that
	// a secret which it halves is removed by the second.
	return safetext.Shorten(s.Mask(safetext.Head(text, 16*limit)), limit)
}
