package keeper

import (
	"bytes"
	"cmp"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const adoptsOrphans = true

// becomeKeeper makes this process the heir of all orphans below it. It also makes it
// undumpable, or the command, which runs as the same user, could trace it or open
// its pipes through /proc, and so keep it from ever seeing the end of its orders.
func becomeKeeper() error {
	return os.NewSyscallError("prctl", cmp.Or(
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)))
}

// The command gets a group of its own, so that its "kill 0" spares the keeper.
func commandAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// executable names this program. The /proc name survives an upgrade that replaces
// the file, but a wrapper would take it to mean itself.
func executable(wrapped bool) (string, error) {
	if wrapped {
		return os.Executable()
	}
	return "/proc/self/exe", nil
}

func processTable() []entry {
	dirs, _ := os.ReadDir("/proc")
	var table []entry
	for _, dir := range dirs {
		pid, err := strconv.Atoi(dir.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + dir.Name() + "/stat")
		if err != nil {
			continue
		}
		// The name before these fields may hold spaces and brackets. See proc_pid_stat(5).
		const parentField, startField = 1, 19
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) <= startField {
			continue
		}
		parent, _ := strconv.Atoi(string(fields[parentField]))
		started, _ := strconv.ParseInt(string(fields[startField]), 10, 64)
		table = append(table, entry{pid: pid, parent: parent, started: started})
	}
	return table
}
