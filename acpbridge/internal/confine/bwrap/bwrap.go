// Package bwrap turns a plan of what a process may see and write into a
// bubblewrap command line. It knows nothing of agents.
//
// A confined process sees only the paths of its plan, and its own /dev, /proc and
// process ids. Its network, if it gets one, has only loopback.
package bwrap

import (
	"os"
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
// command becomes process 1 there, and must collect orphans.
func (l *Layout) Wrapper(program string, ownNetwork bool) []string {
	args := baseArgs(program, ownNetwork)
	remounts := []string{"--remount-ro", "/"}
	for _, path := range l.paths() {
		m := l.mounts[path]
		args = append(args, m.args(path)...)
		if m == hiddenDir {
			// Not yet: mount points may still have to be made in it.
			remounts = append(remounts, "--remount-ro", path)
		}
	}
	return append(append(args, remounts...), "--")
}
