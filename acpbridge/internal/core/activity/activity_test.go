package activity

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

var ref = domain.Ref{Agent: "claude", Key: domain.Key{ContextID: "c"}}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestAChangeWakesTheListAndItsOwnConversation(t *testing.T) {
	var feed Feed
	other := ref
	for feed.groupOf(other) == feed.groupOf(ref) {
		other.Owner += "x"
	}
	before, list := feed.Watch()
	_, own := feed.WatchConversation(ref)
	_, others := feed.WatchConversation(other)
	feed.Changed(ref)
	if after, next := feed.Watch(); !closed(list) || !closed(own) || closed(others) || closed(next) || after <= before {
		t.Errorf("woken: list %t, own %t, other %t, next %t; version %d to %d", closed(list), closed(own), closed(others), closed(next), before, after)
	}
	if feed.Changed(domain.Ref{}); !closed(others) {
		t.Error("a change in any conversation did not wake each")
	}
}

func TestAWatcherThatNeverReadsCostsNothing(t *testing.T) {
	var feed Feed
	feed.Watch()
	feed.WatchConversation(ref)
	if n := testing.AllocsPerRun(1000, func() { feed.Changed(ref) }); n != 0 {
		t.Errorf("a change allocates %v times", n)
	}
}

func TestAnApprovalWakesTheFeedWhenItComesAndWhenItGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		feed, queue := new(Feed), approval.NewQueue(time.Minute)
		go feed.FollowApprovals(t.Context(), queue)
		synctest.Wait()
		_, changed := feed.WatchConversation(ref)
		go queue.Ask(t.Context(), approval.Request{})
		for _, want := range []int{1, 0} {
			<-changed
			_, changed = feed.WatchConversation(ref)
			if snapshot, _ := queue.Snapshot(); len(snapshot.Waiting) != want {
				t.Fatalf("woken with %d waiting, not %d", len(snapshot.Waiting), want)
			}
		}
	})
}

// backlog is a list that takes in one task at each update, and fails when it has none.
type backlog struct{ left atomic.Int64 }

func (b *backlog) UpdateList(context.Context, func(string) string) (int, error) {
	if b.left.Load() == 0 {
		return 0, errors.New("the disk is full")
	}
	return int(b.left.Add(-1)), nil
}

func TestTheUpkeepWaitsForQuietButNotForever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		feed, list := new(Feed), new(backlog)
		expect := func(when string, want int64) {
			t.Helper()
			if synctest.Wait(); list.left.Load() != want {
				t.Fatalf("%s: %d tasks are left, not %d", when, list.left.Load(), want)
			}
		}
		busy := func(d time.Duration) {
			for range d / (quietTime / 4) {
				feed.Changed(ref)
				time.Sleep(quietTime / 4)
			}
		}
		list.left.Store(3)
		go feed.KeepUp(t.Context(), list, nil)
		expect("at the start", 0)

		list.left.Store(3)
		busy(maxDelay - quietTime)
		expect("while the bridge is busy", 3)
		busy(2 * quietTime)
		expect("when it has been busy for long", 0)

		list.left.Store(3)
		busy(quietTime)
		time.Sleep(2 * quietTime)
		expect("when it is quiet", 0)
	})
}
