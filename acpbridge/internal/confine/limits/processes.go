package limits

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// processes are those of one sandbox. They are read from the sandbox's own /proc,
// which lists them all and no others.
type processes struct {
	first *os.Process
	proc  *os.File
	path  string // of proc, for as long as it is open
}

// openProcesses finds the first process of a sandbox, and gives it the rlimits that all others inherit.
func openProcesses(bubblewrap int, limit, longestFile int64) (*processes, error) {
	pid, err := strconv.Atoi(readText(fmt.Sprintf("/proc/%d/task/%[1]d/children", bubblewrap)))
	if err != nil {
		return nil, errors.New("/proc does not name the sandbox's first process; the kernel needs CONFIG_PROC_CHILDREN")
	}
	if err := setRlimits(pid, 2*limit, longestFile); err != nil {
		return nil, err
	}
	p := &processes{}
	if p.proc, err = os.Open(fmt.Sprintf("/proc/%d/root/proc", pid)); err != nil {
		return nil, err
	}
	p.path = fmt.Sprintf("/proc/self/fd/%d", p.proc.Fd())
	p.first, _ = os.FindProcess(pid) // cannot fail on Unix
	return p, nil
}

// kill ends them all in one step, which no fork loop outruns: a process namespace ends with its first process.
func (p *processes) kill() {
	if p != nil {
		_ = p.first.Kill()
	}
}

func (p *processes) close() {
	if p != nil {
		_, _ = p.proc.Close(), p.first.Release()
	}
}

// list returns each process's folder.
func (p *processes) list() (dirs []string) {
	if p == nil {
		return nil
	}
	for _, id := range p.ids() {
		dirs = append(dirs, filepath.Join(p.path, id))
	}
	return dirs
}

func (p *processes) ids() (ids []string) {
	fd, err := p.open(".")
	for name := range names(os.NewFile(uintptr(fd), p.path), err) {
		if name[0] >= '0' && name[0] <= '9' {
			ids = append(ids, name)
		}
	}
	return ids
}

// open takes one system call, where package os takes six. Each turn ends with several of these.
func (p *processes) open(name string) (fd int, err error) {
	return unix.Openat(int(p.proc.Fd()), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

// status reads a process's status over an earlier one. That of a process which is gone is empty.
func (p *processes) status(id string, earlier []byte) []byte {
	text := earlier[:0]
	fd, err := p.open(id + "/status")
	if err != nil {
		return text
	}
	defer unix.Close(fd)
	for {
		text = slices.Grow(text, 2048)
		n, _ := unix.Read(fd, text[len(text):cap(text)])
		if n <= 0 {
			return text
		}
		text = text[:len(text)+n]
	}
}

// numberAfter returns the number that follows a label in a file of the kernel's, or else 0.
func numberAfter(text []byte, label string) int64 {
	_, rest, _ := bytes.Cut(text, []byte(label))
	rest = bytes.TrimLeft(rest, " \t")
	n, _ := strconv.ParseInt(string(rest[:max(0, bytes.IndexAny(rest, " \n"))]), 10, 64)
	return n
}

// names reads a folder in batches, since the agent chooses its size, and closes it.
// One that could not be opened is empty.
func names(dir *os.File, err error) iter.Seq[string] {
	return func(yield func(string) bool) {
		if err != nil {
			return
		}
		defer dir.Close()
		for batch, _ := dir.Readdirnames(256); len(batch) > 0; batch, _ = dir.Readdirnames(256) {
			for _, name := range batch {
				if !yield(name) {
					return
				}
			}
		}
	}
}

func (p *processes) check(cfg Config) error {
	if machineIsWithin(cfg) {
		return nil
	}
	// The cheap sum is too high: it has shared pages once for each process, and all the machine's tmpfs.
	threads, atMost := int64(0), machineTmpfsBytes()
	var status []byte
	for _, id := range p.ids() {
		status = p.status(id, status)
		if threads += numberAfter(status, "\nThreads:"); threads > cfg.Processes {
			return cfg.tooManyProcesses()
		}
		atMost += (numberAfter(status, "\nRssAnon:") + numberAfter(status, "\nVmSwap:")) << 10
	}
	if atMost <= cfg.MemoryBytes || p.memory() <= cfg.MemoryBytes {
		return nil
	}
	// Between vfork and exec, a child shows all its parent's memory as its own.
	time.Sleep(20 * time.Millisecond)
	if p.memory() <= cfg.MemoryBytes {
		return nil
	}
	return cfg.tooMuchMemory()
}

// memory is what the sandbox holds that the kernel cannot drop and read again from a disk.
func (p *processes) memory() int64 {
	var private, mapped, files int64
	dirs := p.list()
	for _, dir := range dirs {
		shares := readNumbers(dir + "/smaps_rollup")
		if _, known := shares["Pss_Anon"]; !known { // an old kernel, or a process that may not be looked into
			status := readNumbers(dir + "/status")
			shares = map[string]int64{"Pss_Anon": status["RssAnon"], "SwapPss": status["VmSwap"], "Pss_Shmem": status["RssShmem"]}
		}
		private += shares["Pss_Anon"] + shares["SwapPss"]
		mapped += shares["Pss_Shmem"]
	}
	for path, stat := range deletedFiles(dirs) {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, "/memfd:") {
			files += stat.Blocks * 512
		}
	}
	// Not the sum, since what is mapped is mostly those same files.
	return private + max(mapped, files+tmpfsBytes(dirs))
}

type fileID struct{ device, inode uint64 }

func idOf(stat *syscall.Stat_t) fileID { return fileID{uint64(stat.Dev), stat.Ino} } //nolint:unconvert // not on macOS

// deletedFiles returns the files that have no name but are held open, each by one path in /proc.
func deletedFiles(dirs []string) map[string]*syscall.Stat_t {
	files, seen := map[string]*syscall.Stat_t{}, map[fileID]bool{}
	for _, dir := range dirs {
		for fd := range names(os.Open(dir + "/fd")) {
			path, stat := dir+"/fd/"+fd, new(syscall.Stat_t)
			if syscall.Stat(path, stat) == nil && stat.Nlink == 0 && stat.Blocks > 0 && !seen[idOf(stat)] {
				files[path], seen[idOf(stat)] = stat, true
			}
		}
	}
	return files
}
