package bwrap

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is where Linux gives up on a path too.
const maxLinks = 40

// Follow returns where an absolute path leads, or "" if to nothing, and the symbolic
// links on the way with their targets.
func Follow(path string) (found string, links map[string]string) {
	if !filepath.IsAbs(path) {
		return "", nil
	}
	found, links = "/", map[string]string{}
	for rest, followed := path, 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(found, name)
		info, err := os.Lstat(next)
		if err != nil {
			return "", nil
		}
		if info.Mode().Type() != os.ModeSymlink {
			found = next
			continue
		}
		target, err := os.Readlink(next)
		if followed++; err != nil || followed > maxLinks {
			return "", nil
		}
		if links[next], rest = target, target+"/"+rest; filepath.IsAbs(target) {
			found = "/"
		}
	}
	return found, links
}

// Within reports whether a path is the folder or lies in it. It follows no link.
func Within(folder, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}

// WithinAny reports whether a path is [Within] one of the folders.
func WithinAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return Within(folder, path) })
}
