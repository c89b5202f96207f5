//go:build probe

// Package probe adds this file to the main package of each service.
package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
)

func init() {
	dir := os.Getenv("STATE_DIR")
	if dir == "" || len(os.Args) > 1 { // not a server
		return
	}
	_ = os.MkdirAll(dir, 0o700)
	listener, err := net.Listen("unix", filepath.Join(dir, fmt.Sprint("probe-", os.Getpid())))
	if err != nil {
		panic(err)
	}
	http.HandleFunc("/level", func(w http.ResponseWriter, _ *http.Request) {
		runtime.GC() // pools let go only at the second collection
		debug.FreeOSMemory()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		open, _ := os.ReadDir("/dev/fd")
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2)
		_ = json.NewEncoder(w).Encode(map[string]int{
			"goroutines": runtime.NumGoroutine(), "descriptors": len(open), "heap": int(memory.HeapAlloc),
			"connections": strings.Count(stacks.String(), "net/http.(*persistConn).readLoop("),
		})
	})
	go http.Serve(listener, nil)
}
