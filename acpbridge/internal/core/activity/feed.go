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
	shared        Shared // nil for a lone bridge
}

// Shared tells all replicas of each change in the same order, so a version means the same at each.
type Shared interface {
	// GroupOf returns the number under which a conversation's changes are told.
	GroupOf(domain.Ref) int
	// OnChange gives a negative group for a change that may be in any conversation.
	OnChange(func(group int, version uint64))
	// Announce tells of such a change.
	Announce()
}

// Share has the feed follow that of all replicas. It comes before any other use.
func (f *Feed) Share(shared Shared) {
	f.shared = shared
	shared.OnChange(func(group int, version uint64) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.raise(group, version)
	})
	shared.Announce()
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

func (s *signal) raise(version uint64) {
	s.version = version
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

var seed = maphash.MakeSeed()

func (f *Feed) groupOf(ref domain.Ref) int {
	if f.shared != nil {
		return f.shared.GroupOf(ref)
	}
	return int(maphash.Comparable(seed, ref) % uint64(len(f.conversations)))
}

func (f *Feed) of(group int) *signal { return &f.conversations[group%len(f.conversations)] }

// Watch returns a version that is new after every change, and a channel that the next one closes. Call it before reading.
func (f *Feed) Watch() (version uint64, changed <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.all.watch()
}

// WatchConversation is [Feed.Watch] for one conversation, which need not exist yet.
func (f *Feed) WatchConversation(ref domain.Ref) (version uint64, changed <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.of(f.groupOf(ref)).watch()
}

// Changed announces a change that a read would now show. With no context id, it may be in any conversation.
func (f *Feed) Changed(ref domain.Ref) {
	if f.shared != nil {
		f.shared.Announce()
		return
	}
	group := -1
	if ref.ContextID != "" {
		group = f.groupOf(ref)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.raise(group, f.all.version+1)
}

// raise has the lock.
func (f *Feed) raise(group int, version uint64) {
	f.all.raise(version)
	if group >= 0 {
		f.of(group).raise(version)
		return
	}
	for i := range f.conversations {
		f.conversations[i].raise(version)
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
