package a2aserver

import (
	"context"
	"sync/atomic"
)

// A burst lets events that are ready together leave in one write. The SDK
// flushes after each, which costs a system call here and a read at every hop.
// No event is ever held for one that has yet to happen.
type burst struct {
	// coming counts the flushes, and the end of the response, that are certain
	// to follow with no wait. Too low a count costs only a write.
	coming atomic.Int64
}

type burstKey struct{}

func withBurst(ctx context.Context) (context.Context, *burst) {
	b := &burst{}
	return context.WithValue(ctx, burstKey{}, b), b
}

// expect announces events, and whether the stream ends with no further wait.
func expect(ctx context.Context, events int, ending bool) {
	if b, ok := ctx.Value(burstKey{}).(*burst); ok {
		if ending {
			events++
		}
		b.coming.Add(int64(events))
	}
}

// flushDue counts a flush, and reports whether it is the last for now.
func (b *burst) flushDue() bool {
	// A keep-alive comment flushes unannounced.
	return b.coming.Load() == 0 || b.coming.Add(-1) == 0
}
