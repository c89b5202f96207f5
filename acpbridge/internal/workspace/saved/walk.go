package saved

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxEntries = 2_000_000
	maxDepth   = 200 // bounds the descriptors that a walk holds
	// settleTime exceeds the coarsest file clock. A file younger than this could be written again without its stamp changing.
	settleTime = 2 * time.Second
	// rereads is how often a file that changes while it is read is read again.
	rereads = 2
)

// A stamp changes whenever a file does. An agent can set back the time of the last write, but not that of the last change.
type stamp struct {
	Inode                   uint64
	Size, Modified, Changed int64
}

func stampOf(stat *unix.Stat_t) stamp {
	return stamp{stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
}

// walk lists a folder that an agent may still be changing. It goes by descriptors, so it follows
// no symlink, and it opens nothing in a way that could wait. FIFOs, sockets and devices are passed over.
type walk struct {
	keep    func(string) bool
	packer  *packer
	last    *index
	before  map[string]*entry
	buffer  []byte
	settled int64 // a file that was changed before this has a stamp to rely on

	entries []entry
	stamps  map[string]stamp
	linked  map[stamp]string // the first name of each file that has several
	leftOut []string
}

func newWalk(f *Folder, p *packer) *walk {
	w := &walk{
		keep: f.Keep, packer: p, last: &f.last, buffer: make([]byte, chunkBytes), settled: time.Now().Add(-settleTime).UnixNano(),
		before: make(map[string]*entry, len(f.last.Stamps)), stamps: make(map[string]stamp, len(f.last.Stamps)), linked: map[stamp]string{},
	}
	for e := range f.last.entries {
		w.before[e.Path] = e
	}
	w.entries = make([]entry, 0, len(w.before)+pageEntries)
	return w
}

func (w *walk) top(ctx context.Context, path string) error {
	dir, err := openAt(unix.AT_FDCWD, path, unix.O_DIRECTORY)
	if err != nil {
		return fmt.Errorf("open the folder: %w", err)
	}
	return w.folder(ctx, dir, "", 0)
}

func openAt(dir int, name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// folder closes dir.
func (w *walk) folder(ctx context.Context, dir *os.File, prefix string, depth int) error {
	defer dir.Close()
	names, err := dir.Readdirnames(maxEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	slices.Sort(names)
	names = slices.Compact(names) // a rename meanwhile can list one twice
	fd := int(dir.Fd())
	for _, name := range names {
		path := prefix + name
		switch {
		case len(w.entries)+len(w.leftOut) >= maxEntries || len(names) > maxEntries:
			return fmt.Errorf("it has more than %d files and folders", maxEntries)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !w.keep(path):
			continue
		}
		switch err := w.visit(ctx, fd, name, path, depth); {
		case errors.Is(err, fs.ErrNotExist): // it was deleted just now
		case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ENXIO), errors.Is(err, unix.EINVAL):
			w.leftOut = append(w.leftOut, path) // or it has just become something else
		case err != nil:
			return err
		}
	}
	return nil
}

func (w *walk) visit(ctx context.Context, dir int, name, path string, depth int) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	e := entry{Path: path, Mode: fs.FileMode(stat.Mode).Perm(), Modified: stat.Mtim.Nano()}
	if stat.Mode&unix.S_ISVTX != 0 {
		e.Mode |= fs.ModeSticky
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		if depth == maxDepth {
			return unix.ELOOP
		}
		inside, err := openAt(dir, name, unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		e.Mode |= fs.ModeDir
		w.entries = append(w.entries, e)
		return w.folder(ctx, inside, path+"/", depth+1)
	case unix.S_IFLNK:
		n, err := unix.Readlinkat(dir, name, w.buffer)
		if err != nil {
			return err
		}
		w.entries = append(w.entries, entry{Path: path, Mode: fs.ModeSymlink, Target: string(w.buffer[:n])})
	case unix.S_IFREG:
		now := stampOf(&stat)
		if first, ok := w.linked[now]; ok {
			e = entry{Path: path, Target: first}
		} else if err := w.file(ctx, dir, name, &e, now); err != nil {
			return err
		} else if stat.Nlink > 1 {
			w.linked[now] = path
		}
		w.entries = append(w.entries, e)
	}
	return nil
}

// file fills in a file's content, from the last save if it can.
func (w *walk) file(ctx context.Context, dir int, name string, e *entry, now stamp) error {
	unknown := func(p piece) bool { return w.packer.known[p.Chunk.Sum] != p.Chunk }
	if was := w.before[e.Path]; was != nil && w.last.Stamps[e.Path] == now && !slices.ContainsFunc(was.Pieces, unknown) {
		e.Size, e.Pieces, w.stamps[e.Path] = was.Size, was.Pieces, now
		return nil
	}
	file, err := openAt(dir, name, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	fd := int(file.Fd())
	for tries := 0; ; tries++ {
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil {
			return err
		} else if stat.Mode&unix.S_IFMT != unix.S_IFREG {
			return unix.EINVAL
		}
		if tries > 0 && (stampOf(&stat) == now || tries > rereads) {
			break
		}
		now = stampOf(&stat)
		e.Size, e.Modified = now.Size, now.Modified
		if e.Pieces, err = w.pieces(ctx, file, now.Size); err != nil {
			return err
		}
	}
	if now.Changed < w.settled {
		w.stamps[e.Path] = now
	}
	return nil
}

// pieces cuts at fixed places, so a file that has only grown gets new chunks only at its end.
func (w *walk) pieces(ctx context.Context, file *os.File, size int64) (pieces []piece, err error) {
	for at := int64(0); at < size; at += chunkBytes {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if size > chunkBytes { // a hole takes no room on the disk, and so can be of any size
			if data, err := file.Seek(at, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
				break
			} else if err == nil {
				at = data - data%chunkBytes
			}
		}
		n, err := file.ReadAt(w.buffer[:max(0, min(chunkBytes, size-at))], at)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if data := bytes.TrimRight(w.buffer[:n], "\x00"); len(data) > 0 {
			c, err := w.packer.add(data)
			if err != nil {
				return nil, err
			}
			pieces = append(pieces, piece{at, c})
		}
	}
	return pieces, nil
}
