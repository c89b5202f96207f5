// Package activity is what the operator follows: the feed that says when conversations
// have changed, and the upkeep of the stores' lists of them.
package activity

import (
	"context"
	"hash/maphash"
	"sync"

	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Feed wakes those who watch when something has changed. It does not say what: a watcher
// reads again. So it holds nothing for a watcher, and one that is stalled costs nothing.
// The zero value is ready, and safe for concurrent use.
type Feed struct {
	mu  sync.Mutex
	all signal
	// Conversations share these, so that nothing has to be forgotten. Now and then a watcher wakes for another's change.
	conversations [1024]signal
}

type signal struct {
	version uint64
	changed chan struct{} // nil while nobody watches
}

func (s *signal) watch() (uint64, <-chan struct{}) {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.version, s.changed
}

func (s *signal) raise() {
	s.version++
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

var seed = maphash.MakeSeed()

func (f *Feed) of(ref domain.Ref) *signal {
	return &f.conversations[maphash.Comparable(seed, ref)%uint64(len(f.conversations))]
}

// Watch returns a version that grows with every change, and a channel that the next one closes. Call it before reading.
func (f *Feed) Watch() (version uint64, changed <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.all.watch()
}

// WatchConversation is [Feed.Watch] for one conversation, which need not exist yet.
func (f *Feed) WatchConversation(ref domain.Ref) (version uint64, changed <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.of(ref).watch()
}

// Changed announces a change that a read would now show. With no context id, it may be in any conversation.
func (f *Feed) Changed(ref domain.Ref) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.all.raise()
	if ref.ContextID != "" {
		f.of(ref).raise()
		return
	}
	for i := range f.conversations {
		f.conversations[i].raise()
	}
}

// FollowApprovals announces each change in what waits for the operator, until ctx ends.
func (f *Feed) FollowApprovals(ctx context.Context, approvals *approval.Queue) {
	for {
		_, changed := approvals.Snapshot()
		f.Changed(domain.Ref{})
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
