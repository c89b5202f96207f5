package service

import (
	"os"
	"runtime"
)

// reserveHeap makes the heap seem larger until release is called. Go collects each
// time the heap has doubled, so a service that holds a few megabytes collects after
// every few requests. The reserve is never written to, and so is not resident.
//
// A higher GOGC would do the same, but would also multiply the peak of a large request.
func reserveHeap(size int) (release func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		size = 0
	}
	reserve := make([]byte, size)
	return func() { runtime.KeepAlive(reserve) }
}
