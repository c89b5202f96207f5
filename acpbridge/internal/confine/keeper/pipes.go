package keeper

import (
	"cmp"
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// The keeper's descriptors. The command's standard streams travel beside the
// keeper's own, so that the keeper neither writes to them nor holds them open.
const (
	fdOrders = 3 + iota
	fdReports
	fdStdin
	fdStdout
	fdStderr

	keeperFiles = fdStderr - fdOrders + 1
)

// openPipes keeps one end of each pipe, and returns the other ends in the order of
// the constants above. Even after a failure, both sets are to be closed.
func (p *Process) openPipes(interactive bool) (keepers []*os.File, failure error) {
	open := func(weWrite bool) *os.File {
		ours, theirs, err := os.Pipe()
		if weWrite {
			ours, theirs = theirs, ours
		}
		keepers, failure = append(keepers, theirs), cmp.Or(failure, err)
		return ours
	}
	p.orders, p.reports, p.Stdin = open(true), open(false), open(true)
	p.Stdout, p.Stderr = &Output{file: open(false), exited: p.exited}, &Output{exited: p.exited}
	if interactive {
		p.Stderr.file = open(false)
	} else {
		keepers = append(keepers, keepers[fdStdout-fdOrders])
		closeAll(p.Stdin)
	}
	return keepers, failure
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // fails for one that is nil or closed already
	}
}

// Output reads what a command writes. It ends when the command has exited and
// all that it wrote has been read, even if a descendant holds the pipe open.
type Output struct {
	file   *os.File
	exited <-chan struct{}
	// afterExit counts what was read since the exit, or a descendant that never
	// pauses could put off the end for ever.
	afterExit int
}

// maxPipeBytes is the most that a pipe can hold.
const maxPipeBytes = 1 << 20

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
	<-o.exited
	_ = o.file.SetReadDeadline(time.Time{})
	return o.file
}

func (o *Output) stopWaiting() { _ = o.file.SetReadDeadline(time.Unix(1, 0)) }
