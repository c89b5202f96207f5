package limits

import (
	"context"
	"fmt"
	"math"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// disk measures a conversation's folders. A walk of them can be dear, so it follows
// the free space, and walks when enough of that has gone for the limit to be in reach.
type disk struct {
	Target
	limit     int64
	processes *processes // whose deleted files count; nil if they cannot be seen
	started   time.Time

	// large is closed once the folders have proved too large to be walked after each turn.
	large     chan struct{}
	markLarge func()

	busy   chan struct{} // guards the rest
	free   [2]int64      // under the workspace and the private folder, when last looked at
	fallen int64         // how much of that has gone since the last walk
	risen  int64         // and how much has come
	stamps []stamp       // of the last walk, if they show every change
	next   time.Time     // when to walk in any case, since what others free hides what is written
	walked bool
	exempt int64 // what the operator's own folder held
	used   int64
	least  int64 // the least that has been used, from which growth is counted
}

func newDisk(target Target, limit int64) *disk {
	d := &disk{Target: target, limit: limit, started: time.Now(), large: make(chan struct{}), busy: make(chan struct{}, 1)}
	d.markLarge = sync.OnceFunc(func() { close(d.large) })
	d.free = [2]int64{freeBytes(d.Workspace), freeBytes(d.Private)}
	return d
}

// slack is growth that is always allowed, so that a conversation which was stopped can
// start its adapter again and delete files.
func (d *disk) slack() int64 { return min(d.limit/8, 64<<20) }

// longestFile is the hard stop for one runaway file, which could fill the disk between two
// looks. It lies beyond what judge allows, so that the cause is seen.
func (d *disk) longestFile() int64 {
	return min(2*d.limit, max(max(d.free[0], d.free[1])/20*19, 2*d.slack()))
}

// judge says whether the conversation may use that much.
func (d *disk) judge(used int64) error {
	switch grown, free := used-d.least, min(d.free[0], d.free[1]); {
	case grown <= d.slack():
	case used > d.limit:
		return fmt.Errorf("the conversation's files took %s, more than ACP_MAX_DISK_BYTES (%s), so its processes were ended; it can go on, and should delete files first",
			size(used), size(d.limit))
	case grown/9 > free:
		return fmt.Errorf("the disk is nearly full (%s left) though the conversation is within ACP_MAX_DISK_BYTES (%s), so its processes were ended; it can go on, and should delete files first",
			size(free), size(d.limit))
	}
	return nil
}

// check returns the limit that has been passed. At the end of a turn someone waits for it.
func (d *disk) check(ctx context.Context, endOfTurn bool) error {
	if !d.acquire(ctx) {
		return nil
	}
	defer func() { <-d.busy }()

	before := d.free
	d.free = [2]int64{freeBytes(d.Workspace), freeBytes(d.Private)}
	d.fallen += max(0, before[0]-d.free[0], before[1]-d.free[1])
	d.risen += max(0, d.free[0]-before[0], d.free[1]-before[1])
	switch {
	case d.fallen > d.slack()/4 && d.judge(d.used+d.fallen) != nil:
	case endOfTurn && (d.isLarge() || d.unchanged()):
		return nil
	case endOfTurn:
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		return d.measure(ctx, func() { d.markLarge(); cancel() })
	case d.walked && (d.fallen == 0 && d.free == before && d.free[0] != unknown || time.Now().Before(d.next)):
		return nil
	}
	return d.measure(ctx, d.markLarge)
}

// unchanged reports whether the last walk still stands. The stamps answer for the files that have names. For those
// that are deleted and still open the free space does, unless it has moved enough to hide their growth.
func (d *disk) unchanged() bool {
	moved := d.fallen + d.risen
	return d.stamps != nil && time.Now().Before(d.next) && max(d.free[0], d.free[1]) != unknown &&
		moved <= d.slack()/4 && d.judge(d.used+moved) == nil && allHold(unix.AT_FDCWD, d.stamps)
}

// acquire waits for another's check only if that will be short.
func (d *disk) acquire(ctx context.Context) bool {
	select {
	case d.busy <- struct{}{}:
		return true
	default:
	}
	select {
	case d.busy <- struct{}{}:
		return true
	case <-d.large:
	case <-ctx.Done():
	}
	return false
}

func (d *disk) isLarge() bool {
	select {
	case <-d.large:
		return true
	default:
		return false
	}
}

// measure walks the folders, and calls large if they prove to be so.
func (d *disk) measure(ctx context.Context, large func()) error {
	start := time.Now()
	w := walk{since: d.started, tooDeep: d.limit, large: large, seen: map[fileID]bool{}, devices: map[uint64]bool{}}
	private := w.top(ctx, d.Private, true)
	workspace := w.top(ctx, d.Workspace, !d.Shared)
	if ctx.Err() != nil {
		return nil
	}
	if !d.walked {
		// The first walk does not hold the sandbox's start up, so the agent may have written already.
		if d.Shared {
			d.exempt = workspace.old
		}
		d.walked, d.least = true, private.old+workspace.old-d.exempt
	}
	d.used = private.all + workspace.all - d.exempt
	for path, stat := range deletedFiles(d.processes.list()) {
		if w.devices[idOf(stat).device] || !inMemory(path) {
			d.used += stat.Blocks * 512
		}
	}
	if d.stamps, d.risen = w.tops, 0; w.unstamped {
		d.stamps = nil
	}
	// Walks that nothing calls for get a five-hundredth of the time.
	d.least, d.fallen, d.next = min(d.least, d.used), 0, time.Now().Add(max(time.Second, 500*time.Since(start)))
	return d.judge(d.used)
}

// unknown is the free space of a file system that does not tell it.
const unknown = math.MaxInt64

func freeBytes(dir string) int64 {
	var usage syscall.Statfs_t
	if syscall.Statfs(dir, &usage) != nil || usage.Blocks == 0 {
		return unknown
	}
	return int64(usage.Bavail) * int64(usage.Bsize) //nolint:unconvert // not on macOS
}
