package limits

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// watched starts a sandbox of four processes that end with the test.
func watched(t *testing.T, l *Limiter) (*Watch, *exec.Cmd) {
	if _, err := exec.LookPath("bwrap"); err != nil && os.Getenv("CI") == "" {
		t.Skip("bubblewrap is not installed")
	}
	cmd := exec.Command("bwrap", "--unshare-user", "--unshare-pid", "--as-pid-1", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
		"sh", "-c", "cat | cat | { echo ready; cat; }")
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	target := folders(t)
	target.Bubblewrap = cmd.Process.Pid
	w, err := l.Watch(t.Context(), target)
	t.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	must(t, err)
	t.Cleanup(func() { must(t, w.Close()) })
	return w, cmd
}

func TestTheWatchStandsInForACgroupThatFails(t *testing.T) {
	cfg := Config{MemoryBytes: 1 << 30, Processes: 3, DiskBytes: 1 << 30}
	// The first cannot be made. The second has no events, like one whose controllers were taken away.
	for _, cgroups := range []string{filepath.Join(t.TempDir(), "missing"), t.TempDir()} {
		w, cmd := watched(t, &Limiter{cfg: cfg, cgroups: cgroups})
		wantCause(t, w.Check(t.Context()), "ACP_MAX_PROCESSES")
		if cmd.Wait() == nil {
			t.Error("the sandbox was not killed")
		}
	}
}

func TestWhatTheKernelKilledIsKnownAfterTheClose(t *testing.T) {
	w, _ := watched(t, &Limiter{cfg: Config{MemoryBytes: 1 << 30, Processes: 100, DiskBytes: 1000}, cgroups: t.TempDir()})
	pid := w.processes.first.Pid
	wantFiles(t, w.cgroup.dir, map[string]string{"processes/cgroup.procs": fmt.Sprint(pid)})
	if rlimits := readText(fmt.Sprintf("/proc/%d/limits", pid)); !regexp.MustCompile(`(?s)file size +2000 +2000 .*processes +200 +200 `).MatchString(rlimits) {
		t.Errorf("the hard stops are missing:\n%s", rlimits)
	}
	wantCause(t, w.Check(t.Context()), "")
	must(t, set(w.cgroup.dir, "memory.events", "oom 1\noom_kill 1\n"))
	must(t, w.Close())
	wantCause(t, w.Check(t.Context()), "ACP_MAX_MEMORY_BYTES")
	wantCause(t, context.Cause(w.Exceeded()), "ACP_MAX_MEMORY_BYTES")
}

// e2e/limits has the kernel run the filter. These are the cases that a Go program cannot well make there.
func TestTheFilterKnowsOneABI(t *testing.T) {
	const native, allow, errno = unix.AUDIT_ARCH_X86_64, unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO
	vm, err := bpf.NewVM(program(native, true))
	must(t, err)
	for name, c := range map[string]struct{ abi, number, first, second, want uint32 }{
		"a plain call":     {native, unix.SYS_READ, 0, 0, allow},
		"a 32-bit program": {unix.AUDIT_ARCH_I386, unix.SYS_READ, 0, 0, unix.SECCOMP_RET_KILL_PROCESS},
		"x32":              {native, 1<<30 | unix.SYS_KEYCTL, 0, 0, errno | uint32(unix.ENOSYS)},
		"a kernel module":  {native, unix.SYS_FINIT_MODULE, 0, 0, errno | uint32(unix.ENOSYS)},
		"a pair of TIPC":   {native, unix.SYS_SOCKETPAIR, unix.AF_TIPC, 0, errno | uint32(unix.EAFNOSUPPORT)},
		"a window's size":  {native, unix.SYS_IOCTL, 0, unix.TIOCGWINSZ, allow},
	} {
		// The virtual machine reads a word high byte first.
		data, err := binary.Append(nil, binary.BigEndian, []uint32{c.number, c.abi, 0, 0, c.first, 0, c.second, 0})
		must(t, err)
		if got, err := vm.Run(data); err != nil || uint32(got) != c.want {
			t.Errorf("%s: got %#x, %v; want %#x", name, got, err, c.want)
		}
	}
}

func TestTheMachinesSumsSettleOnlyWhatIsWithinThem(t *testing.T) {
	if loadFile() < 0 || memoryFile() < 0 {
		t.Skip("this container covers the kernel's files")
	}
	for cfg, want := range map[Config]bool{
		{MemoryBytes: 1 << 60, Processes: 1 << 30}:  true,
		{MemoryBytes: mebibyte, Processes: 1 << 30}: false,
		{MemoryBytes: 1 << 60, Processes: 1}:        false,
	} {
		if got := machineIsWithin(cfg); got != want {
			t.Errorf("%+v: got %v", cfg, got)
		}
	}
}
