package replica

import (
	"context"
	"testing"
	"time"
)

func (w *world) wantLost(want int) {
	w.t.Helper()
	defer w.lock()()
	if w.lostWork != want {
		w.t.Fatalf("%d conversations were stopped without their lease, want %d", w.lostWork, want)
	}
}

func TestAConversationStaysWithItsHolderWhileItIsInUse(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a", 2), w.start("b", 2)
		a.wantAnswer("one", Waiting, "a")
		w.after(10 * lease)
		b.wantAnswer("one", Unused, "a")
		w.after(time.Second).wantAt("one", "")
		b.wantAnswer("one", AtWork, "b")
		w.wantLost(0)
	})
}

func TestANewConversationGoesWhereThereIsRoom(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a", 1), w.start("b", 1)
		a.wantAnswer("one", AtWork, "a")
		a.wantAnswer("two", Waiting, "b")
		a.wantAnswer("three", AtWork, "b") // which can stop an idle adapter

		w.change(func() { b.broken = true })
		b.wantAnswer("four", AtWork, "a")
		w.change(func() { a.broken = true })
		w.after(time.Second)
		b.wantAnswer("five", AtWork, "b") // to fail there
	})
}

func TestAReplicaThatIsCutOffStopsBeforeAnotherGoesOn(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a", 2), w.start("b", 2)
		a.wantAnswer("one", AtWork, "a")
		a.wantAnswer("two", AtWork, "a")
		w.change(func() { a.cut = true })
		began := time.Now()
		b.wantAnswer("one", AtWork, "b")
		w.after(lease+time.Second-time.Since(began)).wantAt("two", "b")
		w.wantLost(2)
		if _, err := a.send("one", AtWork); err == nil {
			t.Error("a replica that is no member answers a call")
		}

		w.change(func() { a.cut = false })
		w.after(time.Second)
		a.wantAnswer("one", AtWork, "b")
	})
}

func TestACallThatHangsKeepsNoAgentAlivePastTheLease(t *testing.T) {
	inWorld(t, func(w *world) {
		a, _ := w.start("a", 2), w.start("b", 2)
		a.wantAnswer("one", AtWork, "a")
		stuck := make(chan struct{})
		defer close(stuck)
		w.change(func() { w.stuck = stuck })
		go func() { _, _ = a.send("one", AtWork) }()
		w.after(time.Millisecond).change(func() { a.cut = true })
		w.after(lease+2*time.Second).wantAt("one", "b")
	})
}

func TestAShortOutageStopsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", 1)
		a.wantAnswer("one", AtWork, "a")
		w.change(func() { a.cut = true })
		if w.after(lease - 2*time.Second); a.Health() == nil {
			t.Error("the replica is healthy without its database")
		}
		w.change(func() { a.cut = false })
		if w.after(lease).wantLost(0); a.Health() != nil {
			t.Error("the replica has not recovered")
		}
	})
}

func TestADrainWaitsOnlyForWorkAndOnlySoLong(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", 4)
		w.start("b", 4)
		a.wantAnswer("idle", Waiting, "a")
		a.wantAnswer("short", AtWork, "a")
		a.wantAnswer("long", AtWork, "a")
		patience, cancel := context.WithTimeout(w.t.Context(), time.Minute)
		defer cancel()
		go a.Drain(w.t.Context(), patience)

		w.after(time.Second).wantAt("idle", "")
		a.wantAnswer("new", AtWork, "b")
		a.wantAnswer("short", Waiting, "a")
		w.after(time.Second).wantAt("short", "")
		w.wantAt("long", "a")
		w.after(time.Minute).wantAt("long", "b")
		w.wantLost(0)
	})
}
