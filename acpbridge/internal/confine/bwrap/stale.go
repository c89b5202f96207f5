package bwrap

// A mount lies on a file, not on its name. When a program outside saves a new file
// under that name, as git and most editors do, Linux drops the mount in every sandbox.

import (
	"io/fs"
	"os"
	"path/filepath"
)

// noteCovered remembers what is protected or hidden in a folder that can be seen.
func (l *Layout) noteCovered() {
	l.covered = map[string]fs.FileInfo{}
	for _, path := range l.paths() {
		if !l.shows(filepath.Dir(path)) || l.mounts[path].flag == writable || l.lent[path] {
			continue
		}
		if info, err := os.Lstat(path); err == nil {
			l.covered[path] = info
		}
	}
}

// Accept takes the mount points in a folder as they are now, for a caller who has
// changed them in place or removed them. Those that are gone have lost their mounts.
func (l *Layout) Accept(folder string) {
	for _, path := range l.paths() {
		if !Within(folder, path) {
			continue
		}
		if info, err := os.Lstat(path); err != nil {
			delete(l.mounts, path)
			delete(l.covered, path)
		} else if before := l.covered[path]; before != nil && os.SameFile(before, info) {
			l.covered[path] = info
		}
	}
}

// Stale reports whether something that is protected or hidden has been replaced from
// outside. A process that started before may then be able to reach it.
func (l *Layout) Stale() bool {
	for path, before := range l.covered {
		now, err := os.Lstat(path)
		if err != nil || !os.SameFile(before, now) {
			return true
		}
		// The time counts too, since a new file can get the old one's inode number.
		// Not so for a folder in a read-only one: it may be the busy STATE_DIR.
		if !now.ModTime().Equal(before.ModTime()) && (!now.IsDir() || l.Writable(filepath.Dir(path))) {
			return true
		}
	}
	return false
}
