package bwrap

// A mount lies on a file, not on its name. When a program outside saves a new file
// under that name, as git and most editors do, Linux drops the mount in every
// sandbox. This file holds the two remedies: fix for read-only folders, and
// Stale for writable ones, which cannot be fixed.

import (
	"io/fs"
	"os"
	"path/filepath"
)

// maxFixed bounds the entries of all fixed folders. Each is a mount, and the time
// that bubblewrap takes grows with the square of their number.
const maxFixed = 500

// fix makes each folder the sandbox's own, with a mount for every entry that may
// be seen. What appears in the real folder later does not appear there.
func (l *Layout) fix(folders []string) {
	left := maxFixed
	for _, dir := range folders {
		if at, m := l.over(dir); dir == "/" || m != (mount{readOnly, at}) && m != (mount{entry, at}) {
			continue
		}
		entries, err := os.ReadDir(dir)
		if err != nil || len(entries) > left {
			continue
		}
		left -= len(entries)
		l.mounts[dir] = hiddenDir
		for _, e := range entries {
			path := filepath.Join(dir, e.Name())
			if _, taken := l.mounts[path]; taken {
				continue
			}
			// What cannot be looked at, such as a dead network mount, would stop bubblewrap.
			switch info, err := os.Lstat(path); {
			case err != nil:
			case info.IsDir() || info.Mode().IsRegular():
				l.mounts[path] = mount{entry, path}
			case info.Mode().Type() == fs.ModeSymlink:
				if target, err := os.Readlink(path); err == nil {
					l.mounts[path] = mount{link, target}
				}
			}
		}
	}
}

// noteCovered remembers the files that are protected or hidden in a writable folder.
func (l *Layout) noteCovered() {
	l.covered = map[string]fs.FileInfo{}
	for _, path := range l.paths() {
		if !l.Writable(filepath.Dir(path)) || l.mounts[path].flag == writable {
			continue
		}
		if info, err := os.Lstat(path); err == nil {
			l.covered[path] = info
		}
	}
}

// Stale reports whether something that is protected or hidden in a writable folder
// has changed outside. A process that started before may then be able to reach it.
func (l *Layout) Stale() bool {
	for path, before := range l.covered {
		// The time counts too, since a new file can get the old one's inode number.
		if now, err := os.Lstat(path); err != nil || !os.SameFile(before, now) || !now.ModTime().Equal(before.ModTime()) {
			return true
		}
	}
	return false
}
