package pool

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func acquire(t *testing.T, p *slots) *Slot {
	t.Helper()
	slot, err := p.acquire(t.Context(), func() {})
	if err != nil {
		t.Fatal(err)
	}
	return slot
}

func evicted(s *Slot) bool {
	synctest.Wait()
	select {
	case <-s.Evicted():
		return true
	default:
		return false
	}
}

func TestRoomIsMadeBySpareThenLongestIdleThenLongestAsking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &slots{NewSlots(6, 1)}
		busy, askingNew, askingOld, idleNew, idleOld := acquire(t, p), acquire(t, p), acquire(t, p), acquire(t, p), acquire(t, p)
		askingOld.Offer(Asking, 0)
		askingNew.Offer(Asking, 0)
		idleOld.Offer(Idle, time.Hour)
		idleNew.Offer(Idle, time.Hour)
		spare, _ := p.acquireSpare(t.Context())

		order := []*Slot{spare, idleOld, idleNew, askingOld, askingNew, busy}
		for i, want := range order[:5] {
			go p.acquire(t.Context(), func() { t.Error("called full with a slot on offer") }) //nolint:errcheck // only the eviction matters
			if !evicted(want) || evicted(order[i+1]) {
				t.Fatalf("newcomer %d evicted the wrong slot", i)
			}
			want.release()
		}
	})
}

func TestAFullPoolMakesCallersWaitInOrderAndBeforeSpares(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &slots{NewSlots(1, 1)}
		held := acquire(t, p)
		served := make(chan string, 3)
		enter := func(ctx context.Context, name string) {
			go func() {
				told := false
				if slot, err := p.acquire(ctx, func() { told = true }); err == nil && told {
					served <- name
					slot.release()
				}
			}()
			synctest.Wait()
		}
		go func() { _, _ = p.acquireSpare(t.Context()); served <- "spare" }()
		synctest.Wait()
		impatient, giveUp := context.WithCancel(t.Context())
		enter(impatient, "impatient")
		enter(t.Context(), "first")
		enter(t.Context(), "second")
		giveUp()
		synctest.Wait()
		held.release()
		if got := <-served + " " + <-served + " " + <-served; got != "first second spare" {
			t.Errorf("served %s", got)
		}
	})
}

func TestAnIdleSlotExpiresOnTimeUnlessItIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &slots{NewSlots(2, 1)}
		idle, kept := acquire(t, p), acquire(t, p)
		idle.Offer(Idle, time.Minute)
		kept.Offer(Idle, time.Minute)
		time.Sleep(time.Minute - time.Nanosecond)
		if evicted(idle) || !kept.Keep() {
			t.Fatal("evicted early")
		}
		time.Sleep(time.Nanosecond)
		if !evicted(idle) || idle.Keep() || idle.Reason() != "idle" || evicted(kept) {
			t.Error("want the idle slot evicted as idle, and the kept one left alone")
		}
	})
}

func TestAgentsShareTheSlotsAndNoSpareKeepsAnotherWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := NewSlots(2, 1)
		one, other := &slots{all}, &slots{all}
		idle := acquire(t, one)
		idle.Offer(Idle, time.Hour)
		spare, _ := one.acquireSpare(t.Context())
		go one.acquireSpare(t.Context()) //nolint:errcheck // it only stands in line
		synctest.Wait()

		probes := make(chan *Slot, 2)
		for range 2 {
			go func() { slot, _ := other.acquireProbe(t.Context()); probes <- slot }()
		}
		if !evicted(spare) {
			t.Fatal("a spare kept another agent's probe waiting")
		}
		spare.release()
		probe := <-probes
		if evicted(probe) || evicted(idle) {
			t.Fatal("a probe evicted more than a spare")
		}

		go one.acquire(t.Context(), func() {}) //nolint:errcheck // only the eviction matters
		if !evicted(probe) || evicted(idle) || one.waiters() != 1 || other.waiters() != 0 || one.count(Idle) != 1 || other.count(Idle) != 0 {
			t.Errorf("want the other agent's probe evicted for a task, and each agent's own counts")
		}
	})
}
