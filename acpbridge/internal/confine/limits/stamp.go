package limits

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// settleTime exceeds the coarsest file clock. A folder that changed more recently could change again and keep its time.
var settleTime = 2 * time.Second

// A stamp is what a walk saw of one entry. While a folder's stamp holds, another walk would
// find the same sum, and to see that takes a system call for each entry and lists no folder.
type stamp struct {
	name    string
	id      fileID
	blocks  int64
	changed int64 // of a folder: its ctime, which any new or lost name moves and no agent can set
	inside  []stamp
}

// stampOf also reports whether a later change is sure to show.
func stampOf(name string, stat *syscall.Stat_t) (_ stamp, settled bool) {
	s := stamp{name: name, id: idOf(stat), blocks: stat.Blocks}
	if stat.Mode&syscall.S_IFMT == syscall.S_IFDIR {
		s.changed = changeTime(stat)
	}
	return s, time.Since(time.Unix(0, s.changed)) > settleTime
}

// allHold reports whether the entries of an open folder are as they were. It follows no link.
func allHold(dir int, stamps []stamp) bool {
	for _, s := range stamps {
		var now unix.Stat_t
		if unix.Fstatat(dir, s.name, &now, unix.AT_SYMLINK_NOFOLLOW) != nil ||
			s.id != (fileID{uint64(now.Dev), now.Ino}) || //nolint:unconvert // not on macOS
			s.blocks != now.Blocks || s.changed != 0 && s.changed != now.Ctim.Nano() {
			return false
		}
		if len(s.inside) == 0 {
			continue
		}
		inner, err := unix.Openat(dir, s.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return false
		}
		holds := allHold(inner, s.inside)
		if _ = unix.Close(inner); !holds {
			return false
		}
	}
	return true
}
