package workspace

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxStamped entries keep a stamp well below the cost of the git that it may spare.
	maxStamped = 3000
	// maxStampedIndex is a size of index from which they need not be counted.
	maxStampedIndex = 200 * maxStamped
)

// stamp stands for all that decides a clone's state: its files and folders, the agent's index and the baseline.
// It is made of their ctimes, which an agent cannot set. The zero stamp stands for nothing.
type stamp struct {
	sum    [sha256.Size]byte
	newest int64 // of the ctimes in the clone
}

// stamp returns the zero one for a clone that is large, or that cannot be read whole.
func (w *Workspace) stamp() stamp {
	head, found := lstat(w.home, path.Join(baselineName, "HEAD"))
	s := stamper{listing: fmt.Appendln(nil, head.Ino, head.Ctim)}
	// Of the agent's .git only the index counts, and a sandbox's start writes other files there.
	index, indexed := lstat(w.home, path.Join(workName, ".git", "index"))
	s.add(".git/index", &index)
	if !found || !indexed || index.Size > maxStampedIndex || !s.folder(unix.AT_FDCWD, w.Dir, 0) {
		return stamp{}
	}
	return stamp{sha256.Sum256(s.listing), s.newest}
}

// settled reports whether each write from now on will change the stamp. That holds once the
// file system's own clock, however coarse, has passed the newest time in it.
func (w *Workspace) settled(s stamp) bool { return s != stamp{} && w.fileClock() > s.newest }

// fileClock returns the ctime that a write would get now, or 0.
func (w *Workspace) fileClock() int64 {
	if os.Chtimes(filepath.Join(w.home, baselineName), time.Now(), time.Time{}) != nil {
		return 0
	}
	touched, _ := lstat(w.home, baselineName)
	return touched.Ctim.Nano()
}

// stamper follows no symlink, and opens nothing but folders.
type stamper struct {
	listing []byte
	newest  int64
	entries int
}

func (s *stamper) add(name string, stat *unix.Stat_t) {
	s.newest = max(s.newest, stat.Ctim.Nano())
	s.listing = append(append(s.listing, name...), 0)
	for _, number := range []uint64{uint64(stat.Mode), stat.Ino, uint64(stat.Size), uint64(stat.Ctim.Nano())} {
		s.listing = binary.LittleEndian.AppendUint64(s.listing, number)
	}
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
