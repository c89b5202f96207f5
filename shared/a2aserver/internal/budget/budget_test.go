package budget

import (
	"runtime/debug"
	"testing"
)

const mib = 1 << 20

func fill(b *Budget, caller string, cost int) (claims []*Claim) {
	for {
		c := b.ForRequest(caller)
		if c.Grow(cost) != nil || len(claims) == 1000 {
			return claims
		}
		claims = append(claims, c)
	}
}

func TestOneCallerLeavesRoomForTheNext(t *testing.T) {
	b := New(400 * mib)
	alice := fill(b, "alice", 10*mib)
	if bob := fill(b, "bob", 10*mib); len(alice) != 30 || len(bob) != 5 {
		t.Errorf("alice has %d claims and bob %d", len(alice), len(bob))
	}
	if b.ForAnswer("alice").Grow(10*mib) != nil {
		t.Error("alice cannot read while her messages wait")
	}
	b.ForRequest("carol").Force(400 * mib)
	if b.ForRequest("alice").Grow(small) != nil || b.ForRequest("dave").Fits(small+1) {
		t.Error("a full budget must pass what is small, and nothing else")
	}
}

func TestAnythingFitsOneAtATime(t *testing.T) {
	b := New(30 * mib)
	stalled := b.ForRequest("")
	stalled.Force(2 * mib)
	for range 2 {
		claims := fill(b, "", 1000*mib)
		if len(claims) != 1 {
			t.Fatalf("%d claims fit", len(claims))
		}
		claims[0].Release()
	}
	if stalled.Release(); b.used != 0 {
		t.Errorf("%d bytes are still in use", b.used)
	}
}

func TestTheDefaultFollowsTheProcess(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(200 * mib))
	if total := New(0).total; total != 100*mib {
		t.Errorf("the budget is %d", total)
	}
}
