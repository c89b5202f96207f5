package keeper

import (
	"cmp"
	"os"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const adoptsOrphans = true

// becomeKeeper makes this process the parent of all orphans below it. It also makes it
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

// executable names this program, even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// awaitExit waits for a child on Go's poller, where Wait would hold a thread for all
// the child's life. It collects nothing, and may return early, so Wait must follow.
func awaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return
	}
	child := os.NewFile(uintptr(fd), "pidfd")
	defer child.Close()
	if raw, err := child.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) (exited bool) {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready != 0
		})
	}
}

func processTable() (table []entry) {
	processes, _ := procfs.AllProcs()
	for _, p := range processes {
		if stat, err := p.Stat(); err == nil {
			table = append(table, entry{pid: p.PID, parent: stat.PPID, started: int64(stat.Starttime)})
		}
	}
	return table
}
