//go:build unix

package acpagent

import (
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

func inOwnSession(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// polledStdin has the agent wait for its input as Node.js does, with one thread in the poller. A thread
// that blocks in a read must hand each request to another, which costs more than to answer it.
func polledStdin() *os.File {
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&fs.ModeNamedPipe == 0 || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return os.Stdin
	}
	runtime.GOMAXPROCS(1)
	return os.NewFile(uintptr(syscall.Stdin), os.Stdin.Name())
}
