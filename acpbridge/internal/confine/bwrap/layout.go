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

// Plan lists all the files that a process sees. Paths are absolute. The rule on the
// deeper path wins, so a workspace can be writable in a hidden folder and hold a hidden
// file. Paths that do not exist are passed over. So is a path to read or write that leads
// through a symbolic link in a writable folder: the confined process may have left it.
type Plan struct {
	Read    []string // readable; still writable if inside a writable folder
	Write   []string // writable
	Protect []string // read-only, and not to be renamed, although inside a writable folder
	Hide    []string // a folder looks empty, a file cannot be opened; beats the others on the same path
	Replace []Replacement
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
	l := &Layout{mounts: map[string]mount{"/": hiddenDir}}
	links, writes := map[string]string{}, resolve(p.Write)
	reach := func(path string) string {
		found, passed := Follow(path)
		for name := range passed {
			if slices.ContainsFunc(writes, func(folder string) bool { return Within(folder, name) }) {
				return ""
			}
		}
		maps.Copy(links, passed)
		return found
	}
	// Of two rules on one path, the later counts.
	rules := map[string]func(path string){}
	for _, path := range p.Read {
		rules[reach(path)] = l.read
	}
	for _, path := range p.Write {
		rules[reach(path)] = l.write
	}
	for _, path := range resolve(p.Protect) {
		listed := rules[path]
		rules[path] = func(path string) {
			if listed != nil {
				listed(path)
			}
			l.protect(path)
		}
	}
	for _, path := range resolve(p.Hide) {
		rules[path] = l.hide
	}
	for _, r := range p.Replace {
		found, passed := Follow(r.Path)
		maps.Copy(links, passed)
		rules[found] = func(path string) { l.replace(path, r) }
	}
	delete(rules, "")
	delete(rules, "/")
	for _, path := range slices.Sorted(maps.Keys(rules)) {
		rules[path](path)
	}
	for name, target := range links {
		if _, taken := l.mounts[name]; !taken && !l.shows(name) {
			l.mounts[name] = mount{link, target}
		}
	}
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

func (l *Layout) read(path string) {
	if !l.shows(path) {
		l.mounts[path] = mount{readOnly, path}
	}
}

func (l *Layout) write(path string) { l.mounts[path] = mount{writable, path} }

func (l *Layout) protect(path string) {
	if l.Writable(path) {
		l.mounts[path] = mount{readOnly, path}
	}
}

func (l *Layout) hide(path string) {
	switch info, err := os.Stat(path); {
	case err != nil, !l.shows(path):
	case info.IsDir():
		l.mounts[path] = hiddenDir
	default:
		l.mounts[path] = hiddenFile
	}
}

func (l *Layout) replace(path string, r Replacement) {
	l.mounts[path] = mount{readOnly, r.Source}
	if r.Writable {
		l.mounts[path] = mount{writable, r.Source}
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
