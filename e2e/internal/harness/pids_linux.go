package harness

import (
	"syscall"

	"github.com/prometheus/procfs"
)

// endWithParent keeps a test that times out from leaving its servers behind.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

func parentOf(pid int) (parent int, alive bool) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, false
	}
	stat, err := process.Stat()
	return stat.PPID, err == nil && stat.State != "Z" && stat.State != "X"
}

// parents maps each living process to its parent.
func parents() map[int]int {
	processes, err := procfs.AllProcs()
	if err != nil {
		panic(err) // an empty list would let every check for leaked processes pass
	}
	all := map[int]int{}
	for _, process := range processes {
		if parent, alive := parentOf(process.PID); alive {
			all[process.PID] = parent
		}
	}
	return all
}
