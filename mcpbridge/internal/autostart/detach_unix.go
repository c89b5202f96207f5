//go:build unix

package autostart

import (
	"os"
	"strconv"
	"syscall"
)

// ownSession puts a process beyond the client's terminal and process group.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// keepInheritedFilesFromChildren is for the pipes and locks that a client or a shell
// has left open. The agent would hold them for as long as it runs.
func keepInheritedFilesFromChildren() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}
