package bwrap

import (
	"io/fs"
	"os"
	"strings"
)

// Sockets lists the Unix sockets that are bound to a path now. A read-only mount
// does not stop anyone from connecting to one, so they have to be hidden.
func Sockets() []string {
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil
	}
	var found []string
	seen := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		_, rest, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		path := "/" + rest
		if !named || seen[path] {
			continue
		}
		seen[path] = true
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
			found = append(found, path)
		}
	}
	return found
}
