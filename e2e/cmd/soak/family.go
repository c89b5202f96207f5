package main

import (
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/ambassy/ambassy/e2e/internal/rig"
)

// A family is the living processes that were ever seen under acpbridge. One that
// leaks gets a new parent, so looking under acpbridge at the end would miss it.
type family struct {
	mu   sync.Mutex
	pids []int
}

func (f *family) adopt(pids ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pids = slices.Compact(slices.Sorted(slices.Values(append(f.pids, pids...))))
}

// census adds newcomers, forgets the dead before their ids are reused, and counts the rest.
func (f *family) census(bridge *rig.Process) int {
	f.adopt(rig.Descendants(bridge.PID())...)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pids = slices.DeleteFunc(f.pids, func(pid int) bool { return !rig.Alive(pid) })
	return len(f.pids)
}

func (f *family) known() []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.pids)
}

// kill checks first, since the id comes from an answer that is under test.
func kill(bridge *rig.Process, pid int) error {
	if !slices.Contains(rig.Descendants(bridge.PID()), pid) {
		return fmt.Errorf("process %d is not one of acpbridge's", pid)
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // it only closes a handle
	return process.Kill()
}
