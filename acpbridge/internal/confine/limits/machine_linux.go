package limits

import (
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

// readKept returns nothing for a file that could not be opened.
func readKept(fd int, buffer []byte) []byte {
	n, _ := unix.Pread(fd, buffer, 0)
	return buffer[:max(0, n)]
}

// machineIsWithin reports whether all the machine's processes together keep to the limits. Then those of any sandbox do.
func machineIsWithin(cfg Config) bool {
	var buffer [4096]byte
	// As in "0.20 0.18 0.12 1/80 11206". Some kernels that are emulated say 0.
	if threads := numberAfter(readKept(loadFile(), buffer[:]), "/"); threads == 0 || threads > cfg.Processes {
		return false
	}
	sizes := readKept(memoryFile(), buffer[:])
	anonymous, swapped := numberAfter(sizes, "\nAnonPages:"), numberAfter(sizes, "\nSwapTotal:")-numberAfter(sizes, "\nSwapFree:")
	return anonymous > 0 && (anonymous+swapped+numberAfter(sizes, "\nShmem:"))<<10 <= cfg.MemoryBytes
}

// machineTmpfsBytes is what lies in every tmpfs and in shared memory.
func machineTmpfsBytes() int64 {
	var buffer [4096]byte
	if sizes := readKept(memoryFile(), buffer[:]); len(sizes) > 0 {
		return numberAfter(sizes, "\nShmem:") << 10
	}
	return readNumbers("/proc/meminfo")["Shmem"]
}
