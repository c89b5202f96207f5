package workspace

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// maxStamped keeps a stamp well below the cost of the git that it may spare.
const maxStamped = 3000

// stamp stands for all that decides a clone's state: its files and folders, the agent's index and the baseline.
// It is made of their ctimes, which an agent cannot set. The zero stamp stands for nothing.
type stamp struct {
	sum    [sha256.Size]byte
	newest int64 // of the ctimes in the clone
}

// stamp returns the zero one for a clone that is large, or that cannot be read whole.
func (w *Workspace) stamp() stamp {
	s := stamper{hash: sha256.New()}
	head, found := lstat(w.home, path.Join(baselineName, "HEAD"))
	fmt.Fprintln(s.hash, head.Ino, head.Ctim)
	// Of the agent's .git only the index counts, and a sandbox's start writes other files there.
	index, indexed := lstat(w.home, path.Join(workName, ".git", "index"))
	s.add(".git/index", &index)
	if !found || !indexed || !s.folder(unix.AT_FDCWD, w.Dir, 0) {
		return stamp{}
	}
	return stamp{[sha256.Size]byte(s.hash.Sum(nil)), s.newest}
}

// settled reports whether each write from now on will change the stamp. That holds once the
// file system's own clock, however coarse, has passed the newest time in it.
func (w *Workspace) settled(s stamp) bool {
	if s == (stamp{}) || os.Chtimes(filepath.Join(w.home, baselineName), time.Now(), time.Time{}) != nil {
		return false
	}
	clock, found := lstat(w.home, baselineName)
	return found && clock.Ctim.Nano() > s.newest
}

// stamper follows no symlink, and opens nothing but folders.
type stamper struct {
	hash    hash.Hash
	newest  int64
	entries int
}

func (s *stamper) add(name string, stat *unix.Stat_t) {
	s.newest = max(s.newest, stat.Ctim.Nano())
	fmt.Fprintln(s.hash, len(name), name, stat.Mode, stat.Ino, stat.Size, stat.Ctim.Nano())
}

func (s *stamper) folder(parent int, base string, depth int) (whole bool) {
	fd, err := unix.Openat(parent, base, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	dir := os.NewFile(uintptr(fd), base)
	defer dir.Close()
	var stat unix.Stat_t
	if depth >= maxDepth || unix.Fstat(fd, &stat) != nil {
		return false
	}
	s.add(base, &stat)
	names, err := dir.Readdirnames(maxStamped + 1) // it gives fewer only at the end, or with an error
	if s.entries += len(names); s.entries > maxStamped || err != nil && !errors.Is(err, io.EOF) {
		return false
	}
	for _, name := range names {
		switch err := unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW); {
		case err != nil:
			return false
		case depth == 0 && name == ".git":
		case stat.Mode&unix.S_IFMT != unix.S_IFDIR:
			s.add(name, &stat)
		case !s.folder(fd, name, depth+1):
			return false
		}
	}
	return true
}
