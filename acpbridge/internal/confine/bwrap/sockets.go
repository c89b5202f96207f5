package bwrap

import (
	"io/fs"
	"os"
	"slices"
	"strings"
)

// Sockets lists the Unix sockets that are bound to a path now. A read-only mount
// does not stop anyone from connecting to one, so they have to be hidden.
//
// The table is not read with procfs, which cuts a path at its first space.
func Sockets() []string {
	table, _ := os.ReadFile("/proc/net/unix")
	var paths []string
	for line := range strings.SplitSeq(string(table), "\n") {
		if _, rest, named := strings.Cut(line, " /"); named {
			paths = append(paths, "/"+rest)
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || info.Mode().Type() != fs.ModeSocket
	})
}
