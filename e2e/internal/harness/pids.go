package harness

import "slices"

// Alive reports whether a process runs. A zombie does not: it holds nothing,
// and in a container nobody may ever collect it.
func Alive(pid int) bool {
	_, alive := parentOf(pid)
	return alive
}

// Descendants gives the living processes below one, by the ids that they have
// outside any PID namespace of their own.
func Descendants(pid int) []int {
	children := map[int][]int{}
	for child, parent := range parents() {
		children[parent] = append(children[parent], child)
	}
	found := slices.Clone(children[pid])
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// AwaitGone waits until none of the processes is alive.
func AwaitGone(t T, pids ...int) {
	t.Helper()
	left := slices.Clone(pids)
	if err := Poll(Context(t), func() bool {
		left = slices.DeleteFunc(left, func(pid int) bool { return !Alive(pid) })
		return len(left) == 0
	}); err != nil {
		t.Fatalf("the processes %v are still alive: %v", left, err)
	}
}
