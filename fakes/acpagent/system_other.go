//go:build !unix

package acpagent

import "os/exec"

// inOwnSession has nothing to do where processes have no sessions.
func inOwnSession(*exec.Cmd) {}
