package tasks

import (
	"fmt"

	"github.com/ambassy/ambassy/shared/internal/quota"
)

// countAsParked moves a running task to the parked ones, if its owner has room there.
func (t *task) countAsParked() bool {
	if !t.manager.parked.TryTake(t.owner, 1) {
		return false
	}
	t.uncount()
	t.counted = true
	return true
}

// countAsRunning moves a parked task back. A reply is never refused for lack of room.
func (t *task) countAsRunning() {
	t.uncount()
	t.counted = false
	t.manager.running.Take(t.owner, 1)
}

// release gives back what a task has taken of its manager.
func (t *task) release() {
	t.uncount()
	t.leave()
}

func (t *task) uncount() {
	if t.counted {
		t.manager.parked.Release(t.owner, 1)
	} else {
		t.manager.running.Release(t.owner, 1)
	}
}

// shareOf returns the words that tell one of several callers why it met a limit early.
func (m *Manager) shareOf(q *quota.Quota, caller string) string {
	if m.Callers < 2 {
		return ""
	}
	return fmt.Sprintf(", of which you have %d and the rest is for other callers", q.Held(caller))
}
