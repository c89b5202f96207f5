package pool

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func take(t *testing.T, p *Pool) *Seat {
	t.Helper()
	seat, err := p.Take(t.Context(), func() {})
	if err != nil {
		t.Fatal(err)
	}
	return seat
}

func evicted(s *Seat) bool {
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
		p := New(6)
		busy, askingNew, askingOld, idleNew, idleOld := take(t, p), take(t, p), take(t, p), take(t, p), take(t, p)
		askingOld.Offer(Asking, 0)
		askingNew.Offer(Asking, 0)
		idleOld.Offer(Idle, time.Hour)
		idleNew.Offer(Idle, time.Hour)
		spare, _ := p.TakeSpare(t.Context())

		order := []*Seat{spare, idleOld, idleNew, askingOld, askingNew, busy}
		for i, want := range order[:5] {
			go p.Take(t.Context(), func() { t.Error("called full with a seat on offer") }) //nolint:errcheck // only the eviction matters
			if !evicted(want) || evicted(order[i+1]) {
				t.Fatalf("newcomer %d evicted the wrong seat", i)
			}
			want.Release()
		}
	})
}

func TestAFullPoolMakesCallersWaitInOrderAndBeforeSpares(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(1)
		held := take(t, p)
		served := make(chan string, 3)
		enter := func(ctx context.Context, name string) {
			go func() {
				told := false
				if seat, err := p.Take(ctx, func() { told = true }); err == nil && told {
					served <- name
					seat.Release()
				}
			}()
			synctest.Wait()
		}
		go func() { _, _ = p.TakeSpare(t.Context()); served <- "spare" }()
		synctest.Wait()
		impatient, giveUp := context.WithCancel(t.Context())
		enter(impatient, "impatient")
		enter(t.Context(), "first")
		enter(t.Context(), "second")
		giveUp()
		synctest.Wait()
		held.Release()
		if got := <-served + " " + <-served + " " + <-served; got != "first second spare" {
			t.Errorf("served %s", got)
		}
	})
}

func TestAnIdleSeatExpiresOnTimeUnlessItIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(2)
		idle, kept := take(t, p), take(t, p)
		idle.Offer(Idle, time.Minute)
		kept.Offer(Idle, time.Minute)
		time.Sleep(time.Minute - time.Nanosecond)
		if evicted(idle) || !kept.Keep() {
			t.Fatal("evicted early")
		}
		time.Sleep(time.Nanosecond)
		if !evicted(idle) || idle.Keep() || idle.Reason() != "idle" || evicted(kept) {
			t.Error("want the idle seat evicted as idle, and the kept one left alone")
		}
	})
}
