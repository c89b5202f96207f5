// Package seatbelt turns rules for paths into a command line of sandbox-exec, the
// sandbox of macOS. It has not been run on macOS: its tests read the profile's text.
//
// Seatbelt has no namespaces. It refuses what bubblewrap would leave out, and cannot
// show one file in the place of another or give a sandbox a loopback of its own.
package seatbelt

import (
	"fmt"
	"slices"
	"strings"
)

// program is not looked for on PATH, where another could take its place.
const program = "/usr/bin/sandbox-exec"

// Access is what may be done at a path and below it.
type Access int

// From least to most.
const (
	None Access = iota
	Read
	Write
)

// Rule gives the access at a path, which is absolute and holds no symbolic link.
type Rule struct {
	Path   string
	Access Access
}

// Policy is all that a sandbox may reach beyond the system's own files.
type Policy struct {
	Rules []Rule // the rule on the deeper path wins
	// Port is the one port of loopback that may be dialled, or 0 for none.
	Port uint16
	// OpenNetwork allows every address, and looking up names.
	OpenNetwork bool
}

// base lets programs start, and reach nothing of the user's.
//
// System controls are listed, and process-info is denied by name, because either one
// would give away the bridge's environment. No service is listed that holds secrets (the
// keychain), or acts for its client outside the sandbox (Launch Services, trustd, DNS).
// /System is not listed whole, since the user's files are also under /System/Volumes/Data.
const base = `(version 1)
(deny default)
(allow process-fork process-exec)
(deny process-info*)
(allow process-info* signal (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max")
  (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.proc.all" "kern.argmax" "kern.boottime" "kern.hostname" "kern.ipc.somaxconn" "kern.ngroups"
    "kern.secure_kernel" "kern.usrstack64" "kern.version" "sysctl.proc_cputype" "sysctl.proc_translated" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper" "com.apple.PowerManagement.control"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow ipc-posix-sem)
(allow system-socket (socket-domain AF_UNIX))
(allow file-map-executable)
(allow file-read*
  (literal "/" "/dev/random" "/dev/urandom" "/dev/autofs_nowait")
  (subpath "/System/Library" "/System/Cryptexes" "/System/Volumes/Preboot/Cryptexes" "/Library/Apple")
  (subpath "/Library/Developer/CommandLineTools" "/Applications/Xcode.app")
  (subpath "/private/var/db/dyld" "/private/var/db/timezone" "/private/var/select"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/dtracehelper" "/dev/ptmx") (subpath "/dev/fd"))
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
`

const openNetwork = `(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket (socket-domain AF_SYSTEM))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))
`

// rules holds the lines for each access, in which PATH stands for the path. What may be
// written cannot itself be removed or renamed, just as a mount point cannot: that would
// put a protected file aside, or leave a link where the next sandbox expects a folder.
var rules = map[Access]string{
	None: `(deny file-read* file-write* (subpath PATH))
` + noSockets,
	Read: `(allow file-read* (subpath PATH))
(deny file-write* (subpath PATH))
` + noSockets,
	Write: `(allow file-read* file-write* (subpath PATH))
(deny file-write-unlink (literal PATH))
(allow network-bind network-inbound (local unix-socket (subpath PATH)))
(allow network-outbound (remote unix-socket (subpath PATH)))
`,
}

const noSockets = "(deny network-outbound (remote unix-socket (subpath PATH)))\n"

// Wrapper returns the words that, put before a command, run it under the policy. Paths
// are passed as parameters, so that no name of a file can change the profile.
func (p Policy) Wrapper() []string {
	var profile strings.Builder
	profile.WriteString(base)
	var parameters []string
	// The last rule that matches wins, so parents come first.
	for i, rule := range slices.SortedStableFunc(slices.Values(p.Rules), func(a, b Rule) int { return strings.Compare(a.Path, b.Path) }) {
		parameters = append(parameters, "-D", fmt.Sprintf("P%d=%s", i, rule.Path))
		profile.WriteString(strings.ReplaceAll(rules[rule.Access], "PATH", fmt.Sprintf(`(param "P%d")`, i)))
	}
	// A path is resolved by looking at each folder and link on the way. This lists none of them.
	profile.WriteString("(allow file-read-metadata (vnode-type DIRECTORY) (vnode-type SYMLINK))\n")
	if p.OpenNetwork {
		profile.WriteString(openNetwork)
	} else if p.Port != 0 {
		fmt.Fprintf(&profile, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", p.Port)
	}
	return slices.Concat([]string{program, "-p", profile.String()}, parameters, []string{"--"})
}
