package activity

import (
	"context"
	"time"
)

const (
	// quietTime is how long nothing must have changed before the upkeep begins, and maxDelay how long it waits for that.
	quietTime = 2 * time.Second
	maxDelay  = time.Minute
)

// List is a store's list of conversations, which follows its tasks only when it is told to.
type List interface {
	// UpdateList takes the latest changes into the list and the search, and returns how many tasks are still left.
	// Whatever it takes from a prompt or an answer passes through mask before it is stored.
	UpdateList(ctx context.Context, mask func(string) string) (left int, err error)
}

// KeepUp updates a list whenever the bridge is quiet, until ctx ends. So turns do not share the
// processor with that work, and whoever opens the list finds little of it left to do.
func (f *Feed) KeepUp(ctx context.Context, list List, mask func(string) string) {
	for ctx.Err() == nil {
		_, changed := f.Watch()
		// A fault is for the list's reader to report, who meets it too.
		for left := 1; left > 0; {
			left, _ = list.UpdateList(ctx, mask)
		}
		select {
		case <-changed:
			f.awaitQuiet(ctx)
		case <-ctx.Done():
		}
	}
}

func (f *Feed) awaitQuiet(ctx context.Context) {
	for range maxDelay / quietTime {
		before, _ := f.Watch()
		select {
		case <-time.After(quietTime):
		case <-ctx.Done():
			return
		}
		if now, _ := f.Watch(); now == before {
			return
		}
	}
}
