package stream

import (
	"context"
	"sync/atomic"
)

// A Burst lets events that are ready together leave in one write. A flush
// after each, as the SDK makes, costs a system call here and a read at every hop.
// No event is ever held for one that has yet to happen.
type Burst struct {
	// coming counts the flushes, and the end of the response, that are certain
	// to follow with no wait. Too low a count costs only a write.
	coming atomic.Int64
}

type burstKey struct{}

// WithBurst gives a request a Burst, for [Expect] to find.
func WithBurst(ctx context.Context) (context.Context, *Burst) {
	b := &Burst{}
	return context.WithValue(ctx, burstKey{}, b), b
}

// Expect announces events, and whether the stream ends with no further wait.
func Expect(ctx context.Context, events int, ending bool) {
	if b, ok := ctx.Value(burstKey{}).(*Burst); ok {
		if ending {
			events++
		}
		b.coming.Add(int64(events))
	}
}

// FlushDue counts a flush, and reports whether it is the last for now.
func (b *Burst) FlushDue() bool {
	// A keep-alive comment flushes unannounced.
	return b.coming.Load() == 0 || b.coming.Add(-1) == 0
}
