package keeper

import "syscall"

// entry is one living process. Its start time tells it from a later one with the same id.
type entry struct {
	pid, parent int
	started     int64
}

// family finds the descendants of one process. It remembers those that it has
// seen, which is how orphans are found where the system does not hand them over.
type family struct {
	root int
	seen map[int]int64
}

// members lists the descendants, each parent before its children.
func (f *family) members() []int {
	children := map[int][]entry{}
	var orphans []entry
	for _, e := range processTable() {
		children[e.parent] = append(children[e.parent], e)
		if started, ok := f.seen[e.pid]; ok && started == e.started {
			orphans = append(orphans, e)
		}
	}
	f.seen = map[int]int64{}
	var pids []int
	for _, queue := range [][]entry{children[f.root], orphans} {
		for ; len(queue) > 0; queue = queue[1:] {
			e := queue[0]
			if _, listed := f.seen[e.pid]; !listed {
				f.seen[e.pid] = e.started
				pids = append(pids, e.pid)
				queue = append(queue, children[e.pid]...)
			}
		}
	}
	return pids
}

// signal sends sig to every descendant. An id could in theory be used again in
// the moment between the listing and the signal.
func (f *family) signal(sig syscall.Signal) {
	for _, pid := range f.members() {
		_ = syscall.Kill(pid, sig)
	}
}
