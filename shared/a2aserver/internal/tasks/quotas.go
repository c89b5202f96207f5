package tasks

import (
	"fmt"

	"github.com/ambassy/ambassy/shared/internal/quota"
)

// parkedQuota returns the count that decides whether the task may park: that of all servers, if they share the store.
func (t *task) parkedQuota() (*quota.Quota, error) {
	m := t.manager
	if m.Forward == nil {
		return m.parked, nil
	}
	others, err := m.shared().ReserveParked(t.ctx, t.id)
	all := quota.New(m.MaxParked, m.Callers)
	for owner, n := range others {
		all.Take(owner, n)
	}
	return all, err
}

// countAsParked moves a running task to the parked ones, if its owner has room there.
func (t *task) countAsParked(parked *quota.Quota) bool {
	if !parked.TryTake(t.owner, 1) {
		return false
	} else if parked != t.manager.parked {
		t.manager.parked.Take(t.owner, 1)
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
