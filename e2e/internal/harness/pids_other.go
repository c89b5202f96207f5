//go:build !linux

package harness

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
)

// endWithParent has no counterpart outside Linux.
func endWithParent() *syscall.SysProcAttr { return nil }

func parentOf(pid int) (parent int, alive bool) {
	parent, alive = parents()[pid]
	return parent, alive
}

// parents maps each living process to its parent.
func parents() map[int]int {
	output, err := exec.Command("ps", "-axo", "pid=,ppid=,stat=").Output()
	if err != nil {
		// An empty list would let every check for leaked processes pass.
		panic(fmt.Sprintf("list the processes with ps: %v", err))
	}
	all := map[int]int{}
	for line := range strings.Lines(string(output)) {
		var pid, parent int
		var state string
		if _, err := fmt.Sscan(line, &pid, &parent, &state); err == nil && !strings.HasPrefix(state, "Z") {
			all[pid] = parent
		}
	}
	return all
}
