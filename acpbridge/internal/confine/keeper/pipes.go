package keeper

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// The keeper's descriptors. The command's standard streams travel beside the
// keeper's own, so that neither keeper nor wrapper writes to them or holds them open.
const (
	fdOrders = 3 + iota
	fdReports
	fdStdin
	fdStdout
	fdStderr
)

type pipes struct {
	orders, reports, stdin, stdout, stderr *os.File
	theirs                                 []*os.File // in the order of the constants above
}

func newPipes(interactive bool) (*pipes, error) {
	var p pipes
	var failure error
	open := func(weWrite bool) *os.File {
		ours, theirs, err := os.Pipe()
		if weWrite {
			ours, theirs = theirs, ours
		}
		failure = errors.Join(failure, err)
		p.theirs = append(p.theirs, theirs)
		return ours
	}
	p.orders, p.reports, p.stdin, p.stdout = open(true), open(false), open(true), open(false)
	if interactive {
		p.stderr = open(false)
	} else {
		p.theirs = append(p.theirs, p.theirs[fdStdout-fdOrders])
		closeAll([]*os.File{p.stdin})
		p.stdin = nil
	}
	if failure != nil {
		closeAll(append(p.ours(), p.theirs...))
		return nil, fmt.Errorf("open a pipe: %w", failure)
	}
	return &p, nil
}

func (p *pipes) ours() []*os.File {
	return []*os.File{p.orders, p.reports, p.stdin, p.stdout, p.stderr}
}

func closeAll(files []*os.File) {
	for _, f := range files {
		if f != nil {
			_ = f.Close()
		}
	}
}

// Output reads what a command writes. It ends when the command has exited and
// all that it wrote has been read, even if a descendant holds the pipe open.
type Output struct {
	file     *os.File
	finished chan struct{}
	// afterExit counts what was read since the exit, or a descendant that never
	// pauses could put off the end for ever.
	afterExit int
}

// maxPipeBytes is the most that a pipe can hold.
const maxPipeBytes = 1 << 20

func newOutput(file *os.File) *Output {
	if file == nil {
		return nil
	}
	return &Output{file: file, finished: make(chan struct{})}
}

func (o *Output) Read(b []byte) (int, error) {
	n, err := o.file.Read(b)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	// The command has exited: take what the pipe holds without waiting for more.
	raw, err := o.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	if o.afterExit < maxPipeBytes {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), b) })
	}
	if err != nil || n <= 0 {
		return 0, io.EOF
	}
	o.afterExit += n
	return n, nil
}

// Rest reads what descendants write after the command's own output has ended.
// It waits for the command to exit.
func (o *Output) Rest() io.Reader {
	<-o.finished
	_ = o.file.SetReadDeadline(time.Time{})
	return o.file
}

func (o *Output) finish() {
	if o != nil {
		_ = o.file.SetReadDeadline(time.Unix(1, 0))
		close(o.finished)
	}
}

func (o *Output) close() {
	if o != nil {
		_ = o.file.Close()
	}
}
