// Package keeper starts a command so that it, and all that it starts, can be
// stopped later.
//
// A process group is not enough for that: coding agents run their shells in
// sessions of their own, and a signal to a sandbox's wrapper skips the grace
// period. So each command runs under a keeper, which is this program started
// again with a special argument. The keeper sits inside the sandbox, inherits every
// orphan, passes signals to the whole tree, and kills the tree when the bridge
// dies. In a [Sandbox], a first process starts the keepers.
package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Command says what to run.
type Command struct {
	// Sandbox is where the command runs, or nil if it is not confined.
	Sandbox *Sandbox `json:"-"`
	// Argv, Env and Dir act on the command only, so that a variable such as
	// LD_PRELOAD cannot act on its keeper.
	Argv []string
	Env  []string
	Dir  string
	// Interactive gives the command a standard input, and keeps its two outputs
	// apart. Otherwise it reads nothing and both go to Stdout.
	Interactive bool `json:"-"`
}

// Exit is how a command ended: with a code, or by a signal such as "SIGKILL".
type Exit struct {
	Code   int    `json:"code"`
	Signal string `json:"signal,omitempty"`
}

func (e Exit) String() string {
	if e.Signal != "" {
		return "signal " + e.Signal
	}
	return fmt.Sprintf("exit code %d", e.Code)
}

// Process is a running command and its descendants. Its owner must call Stop or
// Kill, and then Close.
type Process struct {
	Stdin  *os.File // only if interactive
	Stdout *Output
	Stderr *Output // only if interactive

	sandbox         *Sandbox // or else
	keeper          *exec.Cmd
	orders, reports *os.File
	pid             int
	exit            Exit
	exited          chan struct{}
	gone            chan struct{}
}

// Start runs the command and returns once it has been executed.
func Start(ctx context.Context, command Command) (*Process, error) {
	if len(command.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	p := &Process{sandbox: command.Sandbox, exited: make(chan struct{}), gone: make(chan struct{})}
	stderr := NewTail(2048)
	files, err := p.openPipes(command.Interactive)
	if err == nil {
		err = p.startKeeper(files, stderr)
	}
	closeAll(files...)
	if err != nil {
		p.Close()
		return nil, err
	}

	started := make(chan error, 1)
	go p.watch(command, stderr, started)
	select {
	case err = <-started:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		p.Kill()
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Process) startKeeper(files []*os.File, stderr *Tail) error {
	if p.sandbox != nil {
		return p.sandbox.startKeeper(files)
	}
	self, err := executable()
	if err != nil {
		return fmt.Errorf("find this program's own file: %w", err)
	}
	p.keeper = detached([]string{self, keeperArg}, files, stderr)
	return p.keeper.Start()
}

// maxReportBytes bounds what is read from a keeper. Until a new one has made itself
// undumpable, an earlier command in its sandbox may be able to get at it. So its reports
// count for no more than the word of the command itself.
const maxReportBytes = 64 << 10

// watch follows the keeper's two reports, and then waits for its tree to be gone.
func (p *Process) watch(command Command, stderr *Tail, started chan<- error) {
	defer close(p.gone)
	defer p.reports.Close()
	// A keeper that cannot be told what to run has died, which the next read shows.
	first := firstOrder{command, time.Duration(longestSilence.Load())}
	if _ = json.NewEncoder(p.orders).Encode(first); first.Silence > 0 {
		go p.giveSigns(first.Silence)
	}

	decoder := json.NewDecoder(io.LimitReader(p.reports, maxReportBytes))
	var start startReport
	if err := decoder.Decode(&start); err != nil {
		p.awaitKeeper()
		started <- errors.New(strings.TrimSpace("the keeper ended before it ran the command. " + stderr.String()))
		return
	}
	if start.Error != "" {
		started <- errors.New(start.Error)
		p.awaitKeeper()
		return
	}
	p.pid = start.PID
	if p.sandbox != nil {
		p.pid = p.sandbox.PID()
	}
	started <- nil

	if decoder.Decode(&p.exit) != nil || p.exit.Signal != "" && unix.SignalNum(p.exit.Signal) == 0 {
		// Someone killed the keeper. In a sandbox the first process then kills the tree;
		// without one, the command's process group is all that can still be found.
		p.exit = Exit{Signal: "SIGKILL"}
		if p.sandbox == nil {
			_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		}
	}
	p.Stdout.stopWaiting()
	p.Stderr.stopWaiting()
	close(p.exited)
	p.awaitKeeper()
}

func (p *Process) awaitKeeper() {
	if p.sandbox == nil {
		_ = p.keeper.Wait()
	} else if _, err := io.CopyN(io.Discard, p.reports, maxReportBytes); err == nil {
		p.sandbox.Kill() // no keeper says that much
	}
}

// PID is the command's process id, or its sandbox's where it has one: ids inside
// a sandbox mean nothing outside.
func (p *Process) PID() int { return p.pid }

// Exited is closed when the command itself has ended. Descendants may remain.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Exit waits for the command to end and says how it did.
func (p *Process) Exit() Exit {
	<-p.exited
	return p.exit
}

// Stop ends the whole tree and waits for it: SIGTERM, then SIGKILL once grace has
// passed or ctx is done.
func (p *Process) Stop(ctx context.Context, grace time.Duration) {
	p.order(orderTerm)
	select {
	case <-p.gone:
		return
	case <-time.After(grace):
	case <-ctx.Done():
	}
	p.Kill()
}

// killTimeout is how long a keeper gets to finish killing. It runs out only if
// the command has got the better of its keeper, or a process is stuck in the kernel.
const killTimeout = 10 * time.Second

// Kill ends the whole tree at once and waits for it. If that fails in a sandbox, it ends the sandbox.
func (p *Process) Kill() {
	_ = p.orders.Close() // the end of its orders tells the keeper to kill
	if p.sandbox == nil {
		_ = p.keeper.Process.Signal(syscall.SIGCONT)
	}
	select {
	case <-p.gone:
		return
	case <-time.After(killTimeout):
	}
	if p.sandbox == nil {
		_ = syscall.Kill(-p.keeper.Process.Pid, syscall.SIGKILL)
	} else {
		p.sandbox.Kill()
		closeAll(p.reports)
	}
	<-p.gone
}

// Close releases the pipes. Output that was not read by then is lost.
func (p *Process) Close() {
	closeAll(p.orders, p.reports, p.Stdin, p.Stdout.file, p.Stderr.file)
}
