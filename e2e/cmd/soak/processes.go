package main

import (
	"fmt"
	"slices"
	"sync"
	"syscall"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// processes are those that were ever seen under acpbridge. One that leaks gets a
// new parent, so looking under acpbridge at the end would miss it.
type processes struct{ seen sync.Map }

func (p *processes) add(pid int) { p.seen.Store(pid, nil) }

// alive also forgets the dead, before their ids are reused.
func (p *processes) alive() (pids []int) {
	for pid := range p.seen.Range {
		if harness.Alive(pid.(int)) {
			pids = append(pids, pid.(int))
		} else {
			p.seen.Delete(pid)
		}
	}
	return pids
}

// count adds the new ones first.
func (p *processes) count(bridge *harness.Service) int {
	for _, pid := range bridge.Descendants() {
		p.add(pid)
	}
	return len(p.alive())
}

// kill checks first, since the id comes from an answer that is under test.
func kill(bridge *harness.Service, pid int) error {
	if !slices.Contains(bridge.Descendants(), pid) {
		return fmt.Errorf("process %d is not one of acpbridge's", pid)
	}
	return syscall.Kill(pid, syscall.SIGKILL)
}
