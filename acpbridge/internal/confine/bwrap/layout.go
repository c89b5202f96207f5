package bwrap

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Plan says how the files differ from "everything, read-only". Paths are absolute.
// The rule on the deeper path wins, so a workspace can be writable in a hidden
// folder and hold a hidden file. Paths that do not exist are passed over.
type Plan struct {
	Write   []string // writable
	Protect []string // read-only, and not to be renamed, although inside a writable folder
	Hide    []string // a folder looks empty, a file cannot be opened; beats Write on the same path
	Show    []string // readable although inside a hidden or replaced folder
	Replace []Replacement
	Fix     []string // read-only folders in which no name appears or comes back later
}

// Replacement puts Source where Path is. If Path lies in a writable folder, the
// caller sees to it that no symbolic link leads there.
type Replacement struct {
	Path, Source string
	Writable     bool
}

// A mount is a flag of bubblewrap, and what that puts at a path.
type mount struct{ flag, source string }

const (
	readOnly = "--ro-bind"
	writable = "--bind"
	link     = "--symlink"
	entry    = "--ro-bind-try" // of a fixed folder: read-only, if it is still there
)

var (
	hiddenDir  = mount{flag: "--tmpfs"}
	hiddenFile = mount{readOnly, os.DevNull}
)

// Layout is a plan with its symbolic links resolved and its overlaps settled.
type Layout struct {
	mounts  map[string]mount
	covered map[string]fs.FileInfo
}

// Arrange works out the mounts for a plan, and clears their mount points in
// replaced folders.
func Arrange(p Plan) (*Layout, error) {
	l := &Layout{mounts: map[string]mount{"/": {readOnly, "/"}}}
	for _, r := range p.Replace {
		path, err := filepath.EvalSymlinks(r.Path)
		if err != nil {
			continue
		}
		l.mounts[path] = mount{readOnly, r.Source}
		if r.Writable {
			l.mounts[path] = mount{writable, r.Source}
		}
	}
	for _, path := range resolve(p.Write) {
		l.mounts[path] = mount{writable, path}
	}
	for _, path := range resolve(p.Protect) {
		if l.Writable(path) {
			l.mounts[path] = mount{readOnly, path}
		}
	}
	hidden := resolve(p.Hide)
	l.hide(hidden)
	for _, path := range slices.Sorted(slices.Values(p.Show)) {
		l.show(path)
	}
	l.hide(hidden) // what has come back into view with a shown folder
	l.fix(resolve(p.Fix))
	l.noteCovered()
	return l, l.pin()
}

// resolve returns the real names of those paths that exist, parents first.
func resolve(paths []string) []string {
	var found []string
	for _, path := range paths {
		if resolved, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(resolved) {
			found = append(found, resolved)
		}
	}
	slices.Sort(found)
	return found
}

// paths lists the mount points in the order in which they must be mounted.
func (l *Layout) paths() []string {
	return slices.Sorted(maps.Keys(l.mounts))[1:] // without "/"
}

// over returns the mount that decides what is found at a path.
func (l *Layout) over(path string) (string, mount) {
	for ; ; path = filepath.Dir(path) {
		if m, ok := l.mounts[path]; ok {
			return path, m
		}
	}
}

// shows reports whether a path leads to the same file inside as outside.
func (l *Layout) shows(path string) bool {
	at, m := l.over(path)
	return m.source == at
}

func (l *Layout) hide(paths []string) {
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil, path == "/", !l.shows(path):
		case info.IsDir():
			l.mounts[path] = hiddenDir
		default:
			l.mounts[path] = hiddenFile
		}
	}
}

func (l *Layout) show(path string) {
	path = filepath.Clean(path)
	target, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(target) {
		return
	}
	if _, taken := l.mounts[target]; !taken && !l.shows(target) {
		l.mounts[target] = mount{readOnly, target}
	}
	// The name may itself be a link in a folder that is gone, as under /run.
	if at, m := l.over(path); path != target && at != path && m.flag != link && !l.shows(path) {
		l.mounts[path] = mount{link, target}
	}
}

// pin makes a mount point of every folder between a writable mount and a mount
// within it. A mount point cannot be renamed but its parent can, which would put a
// protected file aside or bring a hidden one into view at the next start.
func (l *Layout) pin() error {
	for _, path := range l.paths() {
		at, outer := l.over(filepath.Dir(path))
		if outer.flag != writable {
			continue
		}
		if outer.source == at {
			for dir := filepath.Dir(path); dir != at; dir = filepath.Dir(dir) {
				l.mounts[dir] = mount{writable, dir}
			}
			continue
		}
		// A replaced folder is the confined process's own, and bubblewrap would
		// follow a link left there. Only the first name is in that process's hands.
		name, _, deeper := strings.Cut(strings.TrimPrefix(path, at+"/"), "/")
		if err := os.RemoveAll(filepath.Join(outer.source, name)); err != nil {
			return fmt.Errorf("cannot clear the mount point for %s: %w", path, err)
		}
		if deeper {
			l.mounts[filepath.Join(at, name)] = hiddenDir
		}
	}
	return nil
}

// Readable reports whether the file at a path, which holds no symbolic link, can
// be seen from inside.
func (l *Layout) Readable(path string) bool {
	return filepath.IsAbs(path) && l.shows(filepath.Clean(path))
}

// Writable reports whether the file at a path, which holds no symbolic link, can
// be changed or created from inside.
func (l *Layout) Writable(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	at, m := l.over(filepath.Clean(path))
	return m == mount{writable, at}
}
