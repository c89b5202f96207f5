// Package bwrap turns a plan of what a process may see and write into a
// bubblewrap command line. It knows nothing of agents.
//
// A confined process sees only the paths of its plan, and its own /dev, /proc and
// process ids. Its network, if it gets one, has only loopback.
package bwrap

import (
	"os"
	"path/filepath"
	"strconv"
)

// RootID is the user and group id that root has inside. Codex's own sandbox, which
// is nested in this one, cannot start as user 0 without capabilities.
const RootID = 1000

func baseArgs(program string, ownNetwork bool) []string {
	args := []string{program, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup", "--cap-drop", "ALL",
		// No way to type into the operator's terminal.
		"--new-session",
		// The command cannot be killed from inside, and nothing outlives it.
		"--as-pid-1",
	}
	if ownNetwork {
		args = append(args, "--unshare-net")
	}
	if os.Getuid() == 0 {
		args = append(args, "--uid", strconv.Itoa(RootID), "--gid", strconv.Itoa(RootID))
	}
	return append(args, "--dev", "/dev", "--proc", "/proc")
}

// Paths lists each path at which the access may differ from that of the folder above.
func (l *Layout) Paths() []string { return l.paths() }

// Wrapper returns the words that, put before a command, run it in the layout. The
// command becomes process 1 there, and must collect orphans. The words name the files as the
// descriptors from firstFile on. They serve for one start, and are the caller's to close.
func (l *Layout) Wrapper(program string, ownNetwork bool, firstFile int) (args []string, files []*os.File) {
	args = baseArgs(program, ownNetwork)
	remounts := []string{"--remount-ro", "/"}
	for _, path := range l.paths() {
		m := l.mounts[path]
		if file := l.openToCopy(path); file != nil {
			args = append(args, "--perms", "0444", "--file", strconv.Itoa(firstFile+len(files)), path)
			files = append(files, file)
			continue
		}
		args = append(args, m.args(path)...)
		if m == hiddenDir || l.frozen[path] {
			// Not yet: mount points may still have to be made in it.
			remounts = append(remounts, "--remount-ro", path)
		}
	}
	return append(append(args, remounts...), "--"), files
}

// openToCopy returns nil if the path needs its mount. A copy is far quicker, since bubblewrap
// reads the whole table of mounts for each new one. It is read-only as the folder that takes it is.
func (l *Layout) openToCopy(path string) *os.File {
	m := l.mounts[path]
	if _, outer := l.over(filepath.Dir(path)); !l.copy[path] || m.flag != readOnly || outer != hiddenDir {
		return nil
	}
	if info, err := os.Stat(m.source); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, _ := os.Open(m.source) // then the mount is tried
	return file
}
