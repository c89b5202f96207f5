//go:build !unix

package autostart

import "syscall"

func ownSession() *syscall.SysProcAttr { return nil }

func keepInheritedFilesFromChildren() {}
