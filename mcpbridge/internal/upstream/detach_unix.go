//go:build unix

package upstream

import (
	"os/exec"
	"syscall"
)

// detach leaves a command no terminal, so one that would prompt fails at once. Its deadline then ends its children too.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
