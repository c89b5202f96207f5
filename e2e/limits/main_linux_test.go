package limits

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// helperName is the name under which this program does in a sandbox what a shell cannot.
const helperName = "limits-helper"

func TestMain(m *testing.M) {
	switch {
	case filepath.Base(os.Args[0]) != helperName:
		harness.Main(m)
	case os.Args[1] == "calls":
		for name, c := range calls {
			if errno := c.make(); errno != 0 && (errno == c.refusal || errno == unix.ENOSYS) {
				fmt.Println(name + ": refused")
			} else {
				fmt.Println(name + ": reached the kernel")
			}
		}
	default:
		if err := takeMemory(os.Args[1]); err != nil {
			panic(err)
		}
		fmt.Println("held")
		time.Sleep(10 * time.Minute)
	}
}

func takeMemory(kind string) error {
	const size = 250 << 20
	if kind == "memfd" {
		fd, err := unix.MemfdCreate("hog", 0)
		if err != nil {
			return err
		}
		return unix.Fallocate(fd, 0, 0, size)
	}
	sharing := map[string]int{"heap": unix.MAP_PRIVATE, "mapping": unix.MAP_SHARED}[kind]
	_, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, sharing|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
	return err
}

type call struct {
	number  uintptr
	args    [3]uintptr
	refusal unix.Errno // 0 for one that must pass
}

func (c call) make() unix.Errno {
	_, _, errno := unix.Syscall6(c.number, c.args[0], c.args[1], c.args[2], 0, 0, 0)
	return errno
}

const invalid = ^uintptr(0)

// calls have arguments that the kernel turns down, so that none does anything. Its error differs from the filter's.
var calls = map[string]call{
	"keyctl":                 {unix.SYS_KEYCTL, [3]uintptr{invalid}, unix.ENOSYS},
	"add_key":                {unix.SYS_ADD_KEY, [3]uintptr{}, unix.ENOSYS},
	"bpf":                    {unix.SYS_BPF, [3]uintptr{invalid}, unix.ENOSYS},
	"perf":                   {unix.SYS_PERF_EVENT_OPEN, [3]uintptr{}, unix.ENOSYS},
	"io_uring":               {unix.SYS_IO_URING_SETUP, [3]uintptr{}, unix.ENOSYS},
	"userfaultfd":            {unix.SYS_USERFAULTFD, [3]uintptr{invalid}, unix.ENOSYS},
	"TIOCSTI":                {unix.SYS_IOCTL, [3]uintptr{invalid, unix.TIOCSTI}, unix.EPERM},
	"TIOCSTI with high bits": {unix.SYS_IOCTL, [3]uintptr{invalid, invalid&^0xffffffff | unix.TIOCSTI}, unix.EPERM},
	"vsock":                  {unix.SYS_SOCKET, [3]uintptr{unix.AF_VSOCK, invalid}, unix.EAFNOSUPPORT},
	"netlink":                {unix.SYS_SOCKET, [3]uintptr{unix.AF_NETLINK, invalid}, 0},
	"ptrace":                 {unix.SYS_PTRACE, [3]uintptr{unix.PTRACE_PEEKDATA, invalid}, 0},
	"unshare":                {unix.SYS_UNSHARE, [3]uintptr{invalid}, 0},
	"mount":                  {unix.SYS_MOUNT, [3]uintptr{}, 0},
}
