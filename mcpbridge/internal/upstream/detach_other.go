//go:build !unix

package upstream

import "os/exec"

func detach(*exec.Cmd) {}
