package limits

import (
	"bytes"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// The kernel's sums for the whole machine. Each stays open, so that a look is one system call.
var (
	loadFile   = sync.OnceValue(func() int { return openKernelFile("/proc/loadavg") })
	memoryFile = sync.OnceValue(func() int { return openKernelFile("/proc/meminfo") })
)

// openKernelFile returns -1 unless the file is the kernel's own. A container may cover it with one that lags.
func openKernelFile(path string) int {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) != nil || system.Type != unix.PROC_SUPER_MAGIC {
		_ = unix.Close(fd)
		return -1
	}
	return fd
}

// machineIsWithin reports whether all the machine's processes together keep to the limits. Then those of any sandbox do.
func machineIsWithin(cfg Config) bool {
	var buffer [4096]byte
	read := func(fd int) []byte {
		n, _ := unix.Pread(fd, buffer[:], 0)
		return buffer[:max(0, n)]
	}
	// As in "0.20 0.18 0.12 1/80 11206". Some kernels that are emulated say 0.
	if threads, ok := numberAfter(read(loadFile()), "/"); !ok || threads == 0 || threads > cfg.Processes {
		return false
	}
	sizes := read(memoryFile())
	anonymous, ok1 := numberAfter(sizes, "\nAnonPages:")
	shared, ok2 := numberAfter(sizes, "\nShmem:")
	swap, ok3 := numberAfter(sizes, "\nSwapTotal:")
	freeSwap, ok4 := numberAfter(sizes, "\nSwapFree:")
	return ok1 && ok2 && ok3 && ok4 && anonymous > 0 && (anonymous+shared+swap-freeSwap)<<10 <= cfg.MemoryBytes
}

func numberAfter(text []byte, label string) (n int64, ok bool) {
	_, rest, _ := bytes.Cut(text, []byte(label))
	digits, _, _ := bytes.Cut(bytes.TrimLeft(rest, " "), []byte(" "))
	n, err := strconv.ParseInt(string(digits), 10, 64)
	return n, err == nil
}
