package bwrap

import (
	"errors"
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
	Lend    []Loan
	Links   map[string]string // symbolic links to their targets, each made only where nothing else is shown
	// Freeze is a folder to write that is read-only after all, as is all that is mounted in it.
	// What lies in a hidden folder there keeps its rights.
	Freeze string
	// Copy shows nothing by itself. It names read-only files whose later changes need not be seen.
	Copy []string
}

// Replacement puts Source where Path is. If Path lies in a writable folder, the
// caller sees to it that no symbolic link leads there.
type Replacement struct {
	Path, Source string
	Writable     bool
}

// A mount is a flag of bubblewrap, and what that puts at a path.
type mount struct {
	flag, source string
	changes      string // of an overlay
}

const (
	readOnly = "--ro-bind"
	writable = "--bind"
	link     = "--symlink"
	overlay  = "--overlay"
)

var (
	hiddenDir  = mount{flag: "--tmpfs"}
	hiddenFile = mount{flag: readOnly, source: os.DevNull}
)

func (m mount) args(path string) []string {
	switch m.flag {
	case hiddenDir.flag:
		return []string{m.flag, path}
	case overlay:
		in := func(name string) string { return filepath.Join(m.changes, name) }
		return []string{"--overlay-src", m.source, "--overlay-src", in(maskLayer), m.flag, in(upperLayer), in(workFolder), path}
	}
	return []string{m.flag, m.source, path}
}

// Layout is a plan with its symbolic links resolved and its overlaps settled.
type Layout struct {
	mounts  map[string]mount
	lent    map[string]bool
	copy    map[string]bool
	covered map[string]fs.FileInfo
	frozen  map[string]bool // mount points
}

// Arrange works out the mounts for a plan, and clears their mount points in
// replaced folders.
func Arrange(p Plan) (*Layout, error) {
	l := &Layout{mounts: map[string]mount{"/": hiddenDir}, lent: map[string]bool{}, copy: map[string]bool{}}
	follower, links, writes := Follower{}, map[string]string{}, resolve(p.Write)
	reach := func(path string) string {
		found, passed := follower.Follow(path)
		for name := range passed {
			if WithinAny(writes, name) {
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
	var err error
	hidden := resolve(p.Hide)
	for _, loan := range p.Lend {
		rules[reach(loan.Path)] = func(path string) { err = errors.Join(err, l.lend(path, loan, hidden)) }
	}
	for _, path := range hidden {
		rules[path] = l.hide
	}
	for _, r := range p.Replace {
		found, passed := follower.Follow(r.Path)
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
			l.mounts[name] = mount{flag: link, source: target}
		}
	}
	for name, target := range p.Links {
		if !l.shows(name) && !slices.ContainsFunc(l.paths(), func(path string) bool { return Within(name, path) }) {
			l.mounts[name] = mount{flag: link, source: target}
		}
	}
	for _, path := range p.Copy {
		found, _ := follower.Follow(path)
		l.copy[found] = true
	}
	l.noteCovered()
	err = errors.Join(err, l.pin())
	l.freeze(p.Freeze)
	return l, err
}

func (l *Layout) freeze(folder string) {
	l.frozen = map[string]bool{}
	for _, path := range l.paths() { // parents first
		outer, _ := l.over(filepath.Dir(path))
		if m := l.mounts[path]; (m.flag == writable || m.flag == overlay) && (path == folder || l.frozen[outer]) {
			l.frozen[path] = true
		}
	}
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
		l.mounts[path] = mount{flag: readOnly, source: path}
	}
}

func (l *Layout) write(path string) { l.mounts[path] = mount{flag: writable, source: path} }

func (l *Layout) protect(path string) {
	if l.Writable(path) {
		l.mounts[path] = mount{flag: readOnly, source: path}
	}
}

func (l *Layout) hide(path string) {
	if _, m := l.over(path); l.shows(path) && m.flag != overlay { // which leaves it out by itself
		l.mounts[path] = cover(path)
	}
}

// cover returns the mount that hides a path.
func cover(path string) mount {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return hiddenDir
	}
	return hiddenFile
}

func (l *Layout) replace(path string, r Replacement) {
	l.mounts[path] = mount{flag: readOnly, source: r.Source}
	if r.Writable {
		l.mounts[path] = mount{flag: writable, source: r.Source}
	}
}

// pin makes a mount point of every folder between a writable mount and a mount
// within it. A mount point cannot be renamed but its parent can, which would put a
// protected file aside or bring a hidden one into view at the next start.
func (l *Layout) pin() error {
	for _, path := range l.paths() {
		at, outer := l.over(filepath.Dir(path))
		// A lent folder is no secret, and its parent stays free to be moved.
		if outer.flag != writable || l.lent[path] && outer.source == at {
			continue
		}
		if outer.source == at {
			for dir := filepath.Dir(path); dir != at; dir = filepath.Dir(dir) {
				l.mounts[dir] = mount{flag: writable, source: dir}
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
	return m == mount{flag: writable, source: at} && !l.frozen[at]
}
