// Package limits bounds what one sandbox takes of the machine: memory, processes, disk
// and system calls.
//
// The kernel holds memory and processes down where the bridge has a cgroup v2 of its
// own. Elsewhere a [Watch] measures them, with rlimits behind it. Disk is always measured.
package limits

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

// Config holds the limits of one conversation.
type Config struct {
	MemoryBytes int64 // ACP_MAX_MEMORY_BYTES; 0 for a share of the machine's
	Processes   int64 // ACP_MAX_PROCESSES; each thread counts, as it does for the kernel
	DiskBytes   int64 // ACP_MAX_DISK_BYTES
}

func (c Config) tooMuchMemory() error {
	return fmt.Errorf("the conversation needed more memory than ACP_MAX_MEMORY_BYTES (%s), so its processes were ended", size(c.MemoryBytes))
}

func (c Config) tooManyProcesses() error {
	return fmt.Errorf("the conversation started more processes and threads than ACP_MAX_PROCESSES (%d), so they were ended", c.Processes)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }

// Limiter puts sandboxes under the limits. It is safe for concurrent use.
type Limiter struct {
	cfg      Config
	cgroups  string // the folder in which each sandbox gets a cgroup, or else
	noCgroup error
}

// ownCgroup can be taken over only once, and then serves every limiter of the process.
var ownCgroup = sync.OnceValues(func() (string, error) { return delegatedCgroup("/sys/fs/cgroup", "/proc/self/cgroup") })

// New takes over this process's cgroup, if that is its alone.
func New(cfg Config) *Limiter {
	if cfg.MemoryBytes == 0 {
		cfg.MemoryBytes = min(16<<30, readNumbers("/proc/meminfo")["MemTotal"]/4*3)
	}
	l := &Limiter{cfg: cfg}
	l.cgroups, l.noCgroup = ownCgroup()
	return l
}

// String says which limits hold, and by what means.
func (l *Limiter) String() string {
	if runtime.GOOS != "linux" {
		return fmt.Sprintf("%s of disk; memory and processes are NOT limited on this system", size(l.cfg.DiskBytes))
	}
	means := "a cgroup"
	if l.noCgroup != nil {
		means = fmt.Sprintf("a watch and rlimits, since %v", l.noCgroup)
	}
	return fmt.Sprintf("%s of disk, %s of memory and %d processes, held by %s", size(l.cfg.DiskBytes), size(l.cfg.MemoryBytes), l.cfg.Processes, means)
}

// Target is a sandbox in which no command has run yet.
type Target struct {
	// Bubblewrap is the id of the process around the sandbox. With 0, only disk is limited.
	Bubblewrap         int
	Workspace, Private string
	// Shared says that the workspace is the operator's own, so that only its growth counts.
	Shared bool
}

// interval is how often a watch looks. A hog can pass its limit by what it takes in that time.
const interval = 250 * time.Millisecond

// Watch ends a sandbox that passes a limit.
type Watch struct {
	cfg       Config
	processes *processes // nil if only disk is limited
	cgroup    *cgroup    // nil if there is none
	disk      *disk

	exceeded context.Context
	exceed   context.CancelCauseFunc
	open     context.Context
	close    context.CancelFunc
	checking sync.RWMutex // each check reads, and Close writes
	loops    sync.WaitGroup
}

// Watch puts a sandbox under the limits. Close the watch once the sandbox has ended.
func (l *Limiter) Watch(ctx context.Context, target Target) (_ *Watch, err error) {
	w := &Watch{cfg: l.cfg, disk: newDisk(target, l.cfg.DiskBytes)}
	if target.Bubblewrap != 0 {
		if w.processes, err = openProcesses(target.Bubblewrap, l.cfg.Processes, w.disk.longestFile()); err != nil {
			return nil, err
		}
		if l.noCgroup == nil {
			w.cgroup = newCgroup(l.cgroups, w.processes.first.Pid, l.cfg)
		}
	}
	w.disk.processes = w.processes
	w.exceeded, w.exceed = context.WithCancelCause(context.WithoutCancel(ctx))
	w.open, w.close = context.WithCancel(w.exceeded)
	// Apart, so that a long walk gives a memory hog no time.
	w.loops.Go(func() { w.repeat(w.checkProcesses) })
	w.loops.Go(func() { w.repeat(func() error { return w.disk.check(w.open, false) }) })
	return w, nil
}

// Exceeded ends, with a cause that names the setting, when a limit has been passed.
func (w *Watch) Exceeded() context.Context { return w.exceeded }

// Check looks at once, so that the last moment of a turn counts too. It returns the cause of [Watch.Exceeded].
func (w *Watch) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	defer context.AfterFunc(w.open, cancel)()
	w.run(w.checkProcesses)
	w.run(func() error { return w.disk.check(ctx, true) })
	return context.Cause(w.exceeded)
}

// Close stops watching. It may be called again.
func (w *Watch) Close() error {
	w.run(w.checkProcesses) // the kernel may be what ended the sandbox, and only the cgroup knows
	w.close()
	w.loops.Wait()
	w.checking.Lock()
	defer w.checking.Unlock()
	w.processes.close()
	return w.cgroup.remove()
}

func (w *Watch) repeat(check func() error) {
	for {
		select {
		case <-w.open.Done():
			return
		case <-time.After(interval):
			w.run(check)
		}
	}
}

func (w *Watch) run(check func() error) {
	w.checking.RLock()
	defer w.checking.RUnlock()
	if w.open.Err() != nil {
		return
	}
	if err := check(); err != nil {
		w.exceed(err) // first, so that whoever sees the processes end finds the cause
		w.processes.kill()
	}
}

func (w *Watch) checkProcesses() error {
	if holds, err := w.cgroup.check(w.cfg); holds || w.processes == nil {
		return err
	}
	return w.processes.check(w.cfg)
}
