package keeper

import (
	"syscall"
)

// entry is one living process. Its start time tells it from a later one with the same id.
type entry struct {
	pid, parent int
	started     int64
}

// processTree finds the descendants of root. It remembers those that it has
// seen, which is how orphans are found where the system does not hand them over.
type processTree struct {
	root   int
	spares func(pid int) bool // if set, which of them to leave out, with their own descendants
	seen   map[int]int64
}

// list returns the descendants, each parent before its children.
func (t *processTree) list() []int {
	children := map[int][]entry{}
	var orphans []entry
	for _, e := range processTable() {
		children[e.parent] = append(children[e.parent], e)
		if started, ok := t.seen[e.pid]; ok && started == e.started {
			orphans = append(orphans, e)
		}
	}
	t.seen = map[int]int64{}
	var pids []int
	for _, queue := range [][]entry{children[t.root], orphans} {
		for ; len(queue) > 0; queue = queue[1:] {
			e := queue[0]
			if _, listed := t.seen[e.pid]; !listed && (t.spares == nil || !t.spares(e.pid)) {
				t.seen[e.pid] = e.started
				pids = append(pids, e.pid)
				queue = append(queue, children[e.pid]...)
			}
		}
	}
	return pids
}

// signal sends sig to every descendant, and says whether there was one. An id could in
// theory be used again in the moment between the listing and the signal.
func (t *processTree) signal(sig syscall.Signal) (found bool) {
	for _, pid := range t.list() {
		_, found = syscall.Kill(pid, sig), true
	}
	return found
}
