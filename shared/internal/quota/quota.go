// Package quota divides a fixed amount among callers, so that none can take it all.
package quota

import "sync"

// A Quota counts what each caller holds of a total. Half of the total is open to
// whoever asks first. The other half is kept for the callers, in equal parts.
// The only caller of a server may take everything.
type Quota struct {
	total, callers int
	part           int // what is kept for each caller

	mu   sync.Mutex
	used int
	held map[string]int
}

// New returns a quota for a server that has that many callers.
func New(total, callers int) *Quota {
	callers = max(1, callers)
	return &Quota{total: total, callers: callers, part: max(1, total/2/callers), held: map[string]int{}}
}

// TryTake gives a caller n, unless that would pass the total or reach into what is kept
// for the others. A caller that holds nothing needs only room in the total.
func (q *Quota) TryTake(caller string, n int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	room := q.total - q.used
	if held := q.held[caller]; held > 0 && held+n > q.part {
		room -= q.keptFrom(caller)
	}
	if n > 0 && n > room {
		return false
	}
	q.add(caller, n)
	return true
}

// Take gives a caller n whatever is left, for work that was accepted earlier.
func (q *Quota) Take(caller string, n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(caller, n)
}

// Release gives back what was taken.
func (q *Quota) Release(caller string, n int) { q.Take(caller, -n) }

// Held returns what a caller holds.
func (q *Quota) Held(caller string) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.held[caller]
}

func (q *Quota) add(caller string, n int) {
	q.used += n
	if q.held[caller] += n; q.held[caller] == 0 {
		delete(q.held, caller)
	}
}

// keptFrom returns what the other callers have left of their parts.
func (q *Quota) keptFrom(caller string) int {
	kept := (q.callers - 1) * q.part
	for other, held := range q.held {
		if other != caller {
			kept -= min(held, q.part)
		}
	}
	return max(0, min(kept, q.total/2))
}
