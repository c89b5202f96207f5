package realagent

import (
	"errors"
	"fmt"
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
	for _, attr := range []*syscall.SysProcAttr{{Cloneflags: syscall.CLONE_NEWNET}, {
		Cloneflags:  syscall.CLONE_NEWNET | syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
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

// settleIn brings loopback up, then starts over without the capability that this
// took: bubblewrap refuses to run with one.
func settleIn() error {
	runtime.LockOSThread() // capabilities belong to a thread
	if err := loopbackUp(); err != nil {
		return fmt.Errorf("cannot bring up loopback in the new network namespace (%w); allow unprivileged user namespaces, or run as root", err)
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
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
