package bwrap

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxLinks is where Linux gives up on a path too.
const maxLinks = 40

// Follow returns where an absolute path leads, or "" if to nothing, and the symbolic
// links on the way with their targets.
func Follow(path string) (found string, links map[string]string) { return Follower{}.Follow(path) }

// Follower follows many paths, and looks at each name on their way only once. It sees no
// later change, so it serves for one plan. It holds each name's target, or "" for no link.
type Follower map[string]string

// Follow is as the function [Follow].
func (f Follower) Follow(path string) (found string, links map[string]string) {
	if !filepath.IsAbs(path) {
		return "", nil
	}
	found, links = "/", map[string]string{}
	for rest, followed := path, 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(found, name)
		target, known := f[next]
		if !known {
			var err error
			// EINVAL says that the name exists, and is no link.
			if target, err = os.Readlink(next); err != nil && !errors.Is(err, syscall.EINVAL) {
				return "", nil
			}
			f[next] = target
		}
		if target == "" {
			found = next
			continue
		}
		if followed++; followed > maxLinks {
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
