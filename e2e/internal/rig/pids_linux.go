package rig

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// endWithParent keeps a test that times out from leaving its servers behind.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

func parentOf(pid int) (parent int, alive bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, false
	}
	// The command's name comes before these fields, and may hold anything.
	var state string
	_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return parent, err == nil && state != "Z" && state != "X"
}

// parents maps each living process to its parent.
func parents() map[int]int {
	all := map[int]int{}
	entries, _ := os.ReadDir("/proc") // what was read before an error is all there is
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if parent, alive := parentOf(pid); alive {
				all[pid] = parent
			}
		}
	}
	return all
}
