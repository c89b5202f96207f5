package limits

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// refusedCalls reach what no namespace divides, or much of the kernel that no build needs.
// ptrace stays for debuggers.
var refusedCalls = []uint32{
	unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
	unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SYSLOG,
}

// Filter returns the system call filter, in the form that bubblewrap's --seccomp reads.
// Only with nesting can a process make a user namespace, and so a sandbox of its own.
func Filter(nesting bool) ([]byte, error) {
	abi, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil, fmt.Errorf("there is no system call filter for %s", runtime.GOARCH)
	}
	raw, err := bpf.Assemble(program(abi, nesting))
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

// program is written by hand because go-seccomp-bpf lets a foreign ABI pass, and compares
// all 64 bits of an argument of which the kernel reads 32.
func program(abi uint32, nesting bool) []bpf.Instruction {
	// Offsets in struct seccomp_data. On both processors an argument's low half comes first.
	const number, arch, firstArgument, secondArgument = 0, 4, 16, 24
	const x32 = 1 << 30 // marks the numbers of an ABI that goes by amd64's name
	type code = []bpf.Instruction
	load := func(offset uint32) code { return code{bpf.LoadAbsolute{Off: offset, Size: 4}} }
	answer := func(action uint32) code { return code{bpf.RetConstant{Val: action}} }
	fail := func(errno unix.Errno) code { return answer(unix.SECCOMP_RET_ERRNO | uint32(errno)) }
	allow := answer(unix.SECCOMP_RET_ALLOW)
	// when runs then, which must answer, if the loaded word passes the test with one of the values.
	when := func(test bpf.JumpTest, values []uint32, then ...code) (c code) {
		body := slices.Concat(then...)
		for i, value := range values {
			c = append(c, bpf.JumpIf{Cond: test, Val: value, SkipTrue: uint8(len(values) - i)})
		}
		return slices.Concat(c, code{bpf.Jump{Skip: uint32(len(body))}}, body)
	}
	// In a mount namespace of its own, a process can delete a file that is protected by a mount in this one.
	var namespaces code
	if !nesting {
		namespaces = slices.Concat(
			when(bpf.JumpEqual, []uint32{unix.SYS_CLONE3}, fail(unix.ENOSYS)), // a filter cannot read its flags
			when(bpf.JumpEqual, []uint32{unix.SYS_CLONE, unix.SYS_UNSHARE},
				load(firstArgument),
				when(bpf.JumpBitsSet, []uint32{unix.CLONE_NEWUSER}, fail(unix.EPERM)),
				allow))
	}
	return slices.Concat(
		load(arch),
		when(bpf.JumpNotEqual, []uint32{abi}, answer(unix.SECCOMP_RET_KILL_PROCESS)),
		load(number),
		// As on a kernel that lacks them, for which programs have a fallback.
		when(bpf.JumpGreaterOrEqual, []uint32{x32}, fail(unix.ENOSYS)),
		when(bpf.JumpEqual, refusedCalls, fail(unix.ENOSYS)),
		namespaces,
		// The families that a network namespace holds in. With vsock one could reach the hypervisor.
		when(bpf.JumpEqual, []uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR},
			load(firstArgument),
			when(bpf.JumpEqual, []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}, allow),
			fail(unix.EAFNOSUPPORT)),
		// These two type into a terminal.
		when(bpf.JumpEqual, []uint32{unix.SYS_IOCTL},
			load(secondArgument),
			when(bpf.JumpEqual, []uint32{unix.TIOCSTI, unix.TIOCLINUX}, fail(unix.EPERM)),
			allow),
		allow,
	)
}
