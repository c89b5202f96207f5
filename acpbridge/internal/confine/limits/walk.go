package limits

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

const (
	// smallEntries is how many entries take a walk a few milliseconds.
	smallEntries = 1000
	// maxDepth bounds the descriptors that a walk holds.
	maxDepth = 200
	// entryBytes is the least that an entry counts for, since inodes run out too.
	entryBytes = 4096
)

// walk adds up folders in which the agent is at work, so it follows no link out of them.
type walk struct {
	since   time.Time
	tooDeep int64  // what a folder below maxDepth counts for
	large   func() // called when smallEntries have been seen

	entries int
	seen    map[fileID]bool
	devices map[uint64]bool // of the top folders; what is mounted below them is left out

	tops      []stamp
	unstamped bool // the stamps would not show every change
}

// usage is the bytes in a folder, and those of them that were there before the sandbox.
type usage struct{ all, old int64 }

// DiskUse returns the bytes in a folder, as ACP_MAX_DISK_BYTES counts them. It changes nothing, so it leaves out what cannot be read.
func DiskUse(ctx context.Context, path string) int64 {
	w := walk{tooDeep: entryBytes, large: func() {}, seen: map[fileID]bool{}, devices: map[uint64]bool{}}
	return w.top(ctx, path, false).all
}

// top measures a folder. In one that the bridge made, it also opens folders that were made unreadable.
func (w *walk) top(ctx context.Context, path string, made bool) (u usage) {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		w.unstamped = true
		return u
	}
	w.devices[idOf(&stat).device], w.seen[idOf(&stat)] = true, true
	if made && stat.Mode&0o500 != 0o500 {
		_ = os.Chmod(path, 0o700)
	}
	top := w.stamp(path, &stat)
	if root, err := os.OpenRoot(path); err == nil {
		top.inside = w.folder(ctx, root, made, 0, &u)
	} else {
		w.unstamped = true
	}
	w.tops = append(w.tops, top)
	return u
}

func (w *walk) stamp(name string, stat *syscall.Stat_t) stamp {
	s, settled := stampOf(name, stat)
	w.unstamped = w.unstamped || !settled
	return s
}

// folder adds what is in dir to u, and closes dir.
func (w *walk) folder(ctx context.Context, dir *os.Root, made bool, depth int, u *usage) (stamps []stamp) {
	defer dir.Close()
	for name := range names(dir.Open(".")) {
		if w.entries++; w.entries == smallEntries {
			w.unstamped = true
			w.large()
		}
		if ctx.Err() != nil {
			return nil
		}
		info, err := dir.Lstat(name)
		if err != nil {
			w.unstamped = true
			continue
		}
		stat, _ := info.Sys().(*syscall.Stat_t)
		id := idOf(stat)
		if w.seen[id] || info.IsDir() && !w.devices[id.device] {
			continue
		}
		if stat.Nlink > 1 {
			w.seen[id] = true
		}
		entry, bytes := w.stamp(name, stat), max(stat.Blocks*512, entryBytes)
		if info.IsDir() && depth == maxDepth {
			bytes = w.tooDeep
		} else if info.IsDir() {
			entry.inside = w.descend(ctx, dir, info, made, depth+1, u)
		}
		if !w.unstamped {
			stamps = append(stamps, entry)
		}
		u.all += bytes
		if changed := info.ModTime(); changed.Before(w.since) || changed.After(time.Now()) {
			u.old += bytes
		}
	}
	return stamps
}

func (w *walk) descend(ctx context.Context, parent *os.Root, info fs.FileInfo, made bool, depth int, u *usage) []stamp {
	// The dot makes it fail at once if a named pipe has taken the folder's name.
	inside := info.Name() + "/."
	dir, err := parent.OpenRoot(inside)
	if errors.Is(err, fs.ErrPermission) && made && parent.Chmod(info.Name(), info.Mode()|0o500) == nil {
		defer func() { _ = parent.Chmod(info.Name(), info.Mode()) }()
		dir, err = parent.OpenRoot(inside)
	}
	if err != nil {
		w.unstamped = true
		return nil
	}
	return w.folder(ctx, dir, made, depth, u)
}
