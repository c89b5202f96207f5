package main

import (
	"sync"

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

// note adds those that are under acpbridge at this moment.
func (p *processes) note(bridge *harness.Service) {
	for _, pid := range bridge.Descendants() {
		p.add(pid)
	}
}

// count adds the new ones first.
func (p *processes) count(bridge *harness.Service) int {
	p.note(bridge)
	return len(p.alive())
}
