package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// sweep finds in a clone what `git status` passes over in silence. It reads folders, and no file.
type sweep struct {
	ignored atomic.Pointer[pathSet] // once git has said what is; the sweep runs beside it
	// filled is a ctime. A folder with an older one has only what the bridge put there.
	filled int64

	leftOut      map[string]string
	repositories []string // the folders below the top that have a .git, each with a slash
}

// folder opens by descriptor, since reading a folder of an os.Root costs an lstat for each name.
func (s *sweep) folder(ctx context.Context, parent int, base, prefix string, depth int) {
	fd, err := unix.Openat(parent, base, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		if errors.Is(err, fs.ErrPermission) {
			s.leaveOut(prefix, unreadable)
		}
		return
	}
	dir := os.NewFile(uintptr(fd), prefix)
	defer dir.Close()
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&0o500 != 0o500 { // root gets in here, but not in the sandbox
		s.leaveOut(prefix, unreadable)
		return
	}
	if stat.Ctim.Nano() < s.filled && hasNoFolders(parent, &stat) {
		return
	}
	for ctx.Err() == nil {
		entries, err := dir.ReadDir(1024)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.leaveOut(prefix, unreadable)
			}
			return
		}
		for _, entry := range entries {
			if kind := entry.Type(); !kind.IsRegular() && kind != fs.ModeSymlink {
				s.visit(ctx, fd, entry, prefix, depth)
			}
		}
	}
}

// hasNoFolders tells that from a folder's two links, if its parent shows that the file system counts one for each folder inside.
func hasNoFolders(parent int, folder *unix.Stat_t) bool {
	var above unix.Stat_t
	return folder.Nlink == 2 && unix.Fstat(parent, &above) == nil && above.Nlink > 2
}

func (s *sweep) visit(ctx context.Context, dir int, entry fs.DirEntry, prefix string, depth int) {
	base := entry.Name()
	switch name, ignored := prefix+base, s.ignored.Load(); {
	case base == ".git":
		if prefix != "" {
			s.repositories = append(s.repositories, prefix)
		}
	case !entry.IsDir():
		s.leaveOut(name, notRegular)
		if entry.Type() == fs.ModeNamedPipe && (base == ".gitignore" || base == ".gitattributes") {
			removeFIFO(dir, base)
		}
	case ignored != nil && ignored.covers(name):
	case depth >= maxDepth || len(name) > maxFolderPath:
		s.leaveOut(name, tooDeep)
	default:
		s.folder(ctx, dir, base, name+"/", depth+1)
	}
}

func (s *sweep) leaveOut(name, reason string) {
	if len(s.leftOut) < maxEntries {
		s.leftOut[strings.TrimSuffix(name, "/")] = reason
	}
}

// removeFIFO takes away one that git would wait on for ever. Opening it frees a git that is waiting already.
func removeFIFO(dir int, name string) {
	fd, err := unix.Openat(dir, name, unix.O_RDWR|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	_ = unix.Unlinkat(dir, name, 0) // if it stays, the deadline ends the wait
	if err == nil {
		_ = unix.Close(fd)
	}
}

// pathSet holds files and folders, the latter with no slash at the end.
type pathSet map[string]bool

func newPathSet(names []string) pathSet {
	s := make(pathSet, len(names))
	for _, name := range names {
		s[strings.TrimSuffix(name, "/")] = true
	}
	return s
}

// covers reports whether the set has a path or a folder above it.
func (s pathSet) covers(name string) bool {
	for !s[name] {
		slash := strings.LastIndexByte(name, '/')
		if slash < 0 {
			return false
		}
		name = name[:slash]
	}
	return true
}
