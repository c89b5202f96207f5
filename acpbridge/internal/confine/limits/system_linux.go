package limits

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }

// setRlimits sets the hard stops. They lie beyond the limits, so that the watch sees a
// limit passed and can name it. Memory has none: Go, Node.js and the sanitizers reserve
// far more address space than they use.
func setRlimits(pid int, processes, fileBytes int64) error {
	err := lower(pid, unix.RLIMIT_FSIZE, fileBytes)
	// Before Linux 5.14 this would count all the user's processes, not the sandbox's. It never binds root.
	var major, minor int
	if _, _ = fmt.Sscanf(readText("/proc/sys/kernel/osrelease"), "%d.%d", &major, &minor); major > 5 || major == 5 && minor >= 14 {
		err = errors.Join(err, lower(pid, unix.RLIMIT_NPROC, processes))
	}
	return os.NewSyscallError("prlimit", err)
}

func lower(pid, resource int, to int64) error {
	var old unix.Rlimit
	if err := unix.Prlimit(pid, resource, nil, &old); err != nil {
		return err
	}
	return unix.Prlimit(pid, resource, &unix.Rlimit{Cur: min(old.Cur, uint64(to)), Max: min(old.Max, uint64(to))}, nil)
}

// tmpfsBytes is what lies in the tmpfs mounts that these processes have and the bridge
// has not: /dev with /dev/shm, and those of sandboxes that they have made themselves.
func tmpfsBytes(dirs []string) (total int64) {
	counted, namespaces := map[string]bool{}, map[string]bool{}
	for _, device := range tmpfsMounts("/proc/self") {
		counted[device] = true
	}
	for _, dir := range dirs {
		namespace, _ := os.Readlink(dir + "/ns/mnt")
		if namespaces[namespace] {
			continue
		}
		namespaces[namespace] = true
		for path, device := range tmpfsMounts(dir) {
			var stat unix.Stat_t
			var usage unix.Statfs_t
			// The path may lead to another mount, which covers this one.
			if !counted[device] && unix.Stat(path, &stat) == nil && fmt.Sprint(unix.Major(stat.Dev), ":", unix.Minor(stat.Dev)) == device && unix.Statfs(path, &usage) == nil {
				counted[device] = true
				total += int64(usage.Blocks-usage.Bfree) * int64(os.Getpagesize())
			}
		}
	}
	return total
}

// tmpfsMounts maps the paths of a process's tmpfs mounts to their devices.
func tmpfsMounts(dir string) map[string]string {
	mounts := map[string]string{}
	for line := range strings.Lines(readText(dir + "/mountinfo")) {
		if strings.Contains(line, " - tmpfs ") {
			fields := strings.Split(line, " ")
			mounts[dir+"/root"+mountEscapes.Replace(fields[4])] = fields[2]
		}
	}
	return mounts
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// inMemory reports whether a file lies in a tmpfs.
func inMemory(path string) bool {
	var usage unix.Statfs_t
	return unix.Statfs(path, &usage) == nil && usage.Type == unix.TMPFS_MAGIC
}
