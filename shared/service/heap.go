package service

import (
	"os"
	"runtime"
	"runtime/debug"
)

// paceCollector sets when Go collects garbage, which by default is each time the heap has doubled.
//
// So a service that holds a few megabytes collects after every few requests. A reserve makes its
// heap seem larger until release is called. It is never written to, and so is not resident.
// A higher GOGC would do the same, but would also multiply the peak of a large request.
//
// And a service that holds much takes as much again for garbage. A lower percent prevents that.
func paceCollector(reserveBytes, percent int) (release func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	if percent > 0 {
		debug.SetGCPercent(percent)
	}
	reserve := make([]byte, reserveBytes)
	return func() { runtime.KeepAlive(reserve) }
}
