package realagent

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// stageVariable tells a copy of the program how far its isolation has got.
const stageVariable = "AMBASSY_ISOLATION"

// Isolate runs the program again in a network namespace that has only loopback,
// and returns only in that copy. Call it first in main or TestMain.
func Isolate() error {
	switch os.Getenv(stageVariable) {
	case "":
		return runCopy()
	case "entered":
		return settleIn()
	}
	return checkIsolated()
}

func runCopy() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	runtime.LockOSThread() // the parent-death signal follows the thread
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)

	// Root needs no user namespace. Anyone else gets one in which they are still
	// themselves, so that the tests see what a plain user sees.
	var cmd *exec.Cmd
	for _, attr := range []*syscall.SysProcAttr{{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}, {
		Cloneflags:  syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN},
	}} {
		attr.Pdeathsig = syscall.SIGKILL
		cmd = &exec.Cmd{
			Path: self, Args: os.Args, Env: append(os.Environ(), stageVariable+"=entered"),
			Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: attr,
		}
		if err = cmd.Start(); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("cannot make a network namespace (%w); allow unprivileged user namespaces, or run as root", err)
	}
	go func() { // ends with the process
		for sig := range signals {
			_ = cmd.Process.Signal(sig)
		}
	}()
	_ = cmd.Wait()
	code := cmd.ProcessState.ExitCode()
	if code < 0 {
		code = 1
	}
	os.Exit(code)
	return nil
}

// settleIn brings loopback up and names its addresses, then starts over without the capabilities
// that this took: bubblewrap refuses to run with one.
func settleIn() error {
	runtime.LockOSThread() // capabilities belong to a thread
	if err := errors.Join(loopbackUp(), nameHosts()); err != nil {
		return fmt.Errorf("cannot set up the new network namespace (%w); allow unprivileged user namespaces, or run as root", err)
	}
	self, err := os.Executable()
	err = errors.Join(err,
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
		unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0, 0, 0),
		os.Setenv(stageVariable, "done"))
	if err != nil {
		return err
	}
	return syscall.Exec(self, os.Args, os.Environ())
}

func loopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	alias, err := unix.NewIfreq("lo:1")
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request),
		alias.SetInet4Addr(netip.MustParseAddr(HostAddress).AsSlice()), unix.IoctlIfreq(fd, unix.SIOCSIFADDR, alias))
}

// nameHosts gives this mount namespace an /etc/hosts of its own. The file lies in
// memory, so that nothing is left to remove.
func nameHosts() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "hosts")
	if err != nil {
		return err
	}
	defer os.Remove(dir)
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
		return err
	}
	text := fmt.Sprintf("127.0.0.1 localhost %s\n%s %s %s\n", LoopbackName, HostAddress, HostName, OtherHostName)
	return errors.Join(os.WriteFile(dir+"/hosts", []byte(text), 0o644),
		unix.Mount(dir+"/hosts", "/etc/hosts", "", unix.MS_BIND, ""), unix.Unmount(dir, unix.MNT_DETACH))
}
