package keeper

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS hands orphans to launchd, so the keeper looks for descendants four times
// a second. One that is orphaned between two looks escapes.
const adoptsOrphans = false

func becomeKeeper() error { return nil }

// The command gets a group of its own, so that its "kill 0" spares the keeper.
func commandAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func executable() (string, error) { return os.Executable() }

// awaitExit leaves the waiting to Wait.
func awaitExit(int) {}

func processTable() []entry {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]entry, len(processes))
	for i, p := range processes {
		table[i] = entry{pid: int(p.Proc.P_pid), parent: int(p.Eproc.Ppid), started: p.Proc.P_starttime.Nano()}
	}
	return table
}
