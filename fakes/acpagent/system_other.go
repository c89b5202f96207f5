//go:build !unix

package acpagent

import (
	"os"
	"os/exec"
)

// inOwnSession has nothing to do where processes have no sessions.
func inOwnSession(*exec.Cmd) {}

func polledStdin() *os.File { return os.Stdin }
