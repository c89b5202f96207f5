package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// SandboxConfig says how a sandbox is made.
type SandboxConfig struct {
	// Wrapper is the sandbox's command line, to which its first process's is appended.
	// It must pass inherited descriptors on. It gets no environment.
	Wrapper []string
	// Files are for the wrapper, which finds them from descriptor [FirstFile] on. No
	// command inherits them. They stay the caller's to close.
	Files []*os.File
	// Listen is an address on which to listen inside, for a sandbox that has a network of its own.
	Listen string
	// Adjust, if set, may change the wrapper's process just before it starts.
	Adjust func(*exec.Cmd)
}

// FirstFile is the descriptor under which a wrapper finds the first of its files.
const FirstFile = fdControl + 1

// Sandbox is a running sandbox, in which [Start] runs any number of commands.
//
// The commands are the same user as the first process, so the bridge believes it only
// before the first of them has run: it reads one greeting, and from then on only writes.
type Sandbox struct {
	// Listener accepts what is dialled at the config's Listen inside. It is the caller's to close.
	Listener net.Listener

	wrapper *exec.Cmd
	control *net.UnixConn
	stderr  *Tail
	gone    chan struct{}
}

// StartSandbox returns once the sandbox is ready for commands. Its owner must call Stop.
func StartSandbox(ctx context.Context, cfg SandboxConfig) (*Sandbox, error) {
	self, err := os.Executable() // not the name in /proc, which a wrapper would take to mean itself
	if err != nil {
		return nil, fmt.Errorf("find this program's own file: %w", err)
	}
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	s := &Sandbox{control: control, stderr: NewTail(2048), gone: make(chan struct{})}
	s.wrapper = detached(append(slices.Clone(cfg.Wrapper), self, firstArg, cfg.Listen), append([]*os.File{theirs}, cfg.Files...), s.stderr)
	if cfg.Adjust != nil {
		cfg.Adjust(s.wrapper)
	}
	err = s.wrapper.Start()
	closeAll(theirs)
	if err != nil {
		return nil, errors.Join(err, control.Close())
	}
	go func() {
		awaitExit(s.wrapper.Process.Pid)
		_ = s.wrapper.Wait()
		close(s.gone)
	}()

	stop := context.AfterFunc(ctx, s.Kill)
	greeting, err := receiveFiles(control)
	defer closeAll(greeting...)
	switch {
	case !stop():
		err = context.Cause(ctx)
	case err != nil:
		s.Stop()
		return nil, fmt.Errorf("%s ended with %s: %s", s.wrapper.Path, s.wrapper.ProcessState, strings.Join(strings.Fields(s.stderr.String()), " "))
	case len(greeting) > 0:
		s.Listener, err = net.FileListener(greeting[0])
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// PID is the wrapper's process id. Every process in the sandbox descends from it.
func (s *Sandbox) PID() int { return s.wrapper.Process.Pid }

// Done is closed when the sandbox has ended.
func (s *Sandbox) Done() <-chan struct{} { return s.gone }

// Stop ends the sandbox and waits for it. What still runs there gets no grace.
func (s *Sandbox) Stop() {
	_ = s.control.Close()
	select {
	case <-s.gone:
	case <-time.After(killTimeout):
		s.Kill()
	}
}

// Kill ends the sandbox from outside, with no help from anything in it, and waits for it.
func (s *Sandbox) Kill() {
	_ = s.control.Close()
	select {
	case <-s.gone: // its id may be another's by now
		return
	default:
	}
	// A wrapper that is left to collect its child ends only when the sandbox is empty.
	(&processTree{root: s.PID()}).signal(syscall.SIGKILL)
	select {
	case <-s.gone:
	case <-time.After(time.Second):
		_ = s.wrapper.Process.Kill()
		<-s.gone
	}
}

// startKeeper has the first process start a keeper with these descriptors.
func (s *Sandbox) startKeeper(files []*os.File) error {
	_ = s.control.SetWriteDeadline(time.Now().Add(killTimeout))
	if err := sendFiles(s.control, files...); err != nil {
		return fmt.Errorf("the sandbox has ended: %w", err)
	}
	return nil
}

// detached is a command that has nothing of the bridge's but the files. It is not tied
// to a context, since it outlives the one that bounds its start.
func detached(argv []string, files []*os.File, stderr io.Writer) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Dir, cmd.ExtraFiles, cmd.Stderr, cmd.WaitDelay = []string{}, "/", files, stderr, time.Second
	// In its own session the tree gets no Ctrl-C and cannot reach the operator's terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	// macOS has no SOCK_CLOEXEC, so forks are held off until the flag is set.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs = os.NewFile(uintptr(fds[1]), "control")
	if ours, err = unixConn(fds[0]); err != nil {
		closeAll(theirs)
	}
	return ours, theirs, err
}

// unixConn takes over a descriptor.
func unixConn(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "control")
	defer file.Close()
	conn, err := net.FileConn(file)
	unix, _ := conn.(*net.UnixConn)
	return unix, err
}

// sendFiles sends one message of the control socket, which is a byte that carries descriptors.
func sendFiles(conn *net.UnixConn, files ...*os.File) error {
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd())) // which also makes it blocking, as a command expects
	}
	var rights []byte
	if len(fds) > 0 {
		rights = syscall.UnixRights(fds...)
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, rights, nil)
	return err
}

func receiveFiles(conn *net.UnixConn) (files []*os.File, err error) {
	rights := make([]byte, syscall.CmsgSpace(4*keeperFiles))
	n, length, _, _, err := conn.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil || n == 0 {
		return nil, cmp.Or(err, io.EOF)
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:length])
	for _, message := range messages {
		fds, _ := syscall.ParseUnixRights(&message)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "passed"))
		}
	}
	return files, err
}
