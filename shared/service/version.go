package service

import (
	"runtime/debug"
	"strings"
)

// version is set by the linker in "make dist" and the like.
var version string

// Version returns the program's version with no leading v: the one it was
// stamped with, else the one that "go install" fetched, else 0.0.0-dev.
func Version() string {
	v := version
	if info, ok := debug.ReadBuildInfo(); v == "" && ok {
		v = info.Main.Version
	}
	if v == "" || v == "(devel)" {
		return "0.0.0-dev"
	}
	return strings.TrimPrefix(v, "v")
}
