// Package keeper starts a command so that it, and all that it starts, can be
// stopped later.
//
// A process group is not enough for that: coding agents run their shells in
// sessions of their own, and a signal to a sandbox's wrapper skips the grace
// period. So each command runs under a keeper, which is this program started
// again (see [KeeperMain]). The keeper sits inside the sandbox, inherits every
// orphan, passes signals to the whole tree, and kills the tree when the bridge
// dies.
package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Command says what to run.
type Command struct {
	// Wrapper is the sandbox's command line, to which the keeper's is appended.
	// It must pass inherited descriptors on.
	Wrapper []string `json:"-"`
	// Argv, Env and Dir take effect inside the wrapper only, so that a variable
	// such as LD_PRELOAD cannot act on the wrapper itself.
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
	self, err := executable(len(command.Wrapper) > 0)
	if err != nil {
		return nil, fmt.Errorf("find this program's own file: %w", err)
	}
	argv := append(slices.Clone(command.Wrapper), self, keeperArg)
	stderr := NewTail(2048)
	keeper := exec.Command(argv[0], argv[1:]...) // it outlives ctx, which bounds only the start
	keeper.Env = []string{}
	keeper.Dir = "/"
	keeper.Stderr = stderr
	keeper.WaitDelay = time.Second
	// In its own session the tree gets no Ctrl-C and cannot reach the operator's terminal.
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}

	p := &Process{keeper: keeper, exited: make(chan struct{}), gone: make(chan struct{})}
	if keeper.ExtraFiles, err = p.openPipes(command.Interactive); err == nil {
		err = keeper.Start()
	}
	closeAll(keeper.ExtraFiles...)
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

// watch follows the keeper's two reports, and then waits for the keeper itself.
func (p *Process) watch(command Command, stderr *Tail, started chan<- error) {
	defer close(p.gone)
	defer p.reports.Close()
	// A keeper that cannot be told what to run has died, which the next read shows.
	_ = json.NewEncoder(p.orders).Encode(command)

	decoder := json.NewDecoder(p.reports)
	var start startReport
	if err := decoder.Decode(&start); err != nil {
		_ = p.keeper.Wait()
		started <- fmt.Errorf("%s ended before it ran the command (%s): %s", p.keeper.Path, p.keeper.ProcessState, strings.TrimSpace(stderr.String()))
		return
	}
	if start.Error != "" {
		started <- errors.New(start.Error)
		_ = p.keeper.Wait()
		return
	}
	wrapped := len(command.Wrapper) > 0
	p.pid = start.PID
	if wrapped {
		p.pid = p.keeper.Process.Pid
	}
	started <- nil

	if decoder.Decode(&p.exit) != nil {
		// Someone killed the keeper. A sandbox ends with it; without one, the
		// command's process group is all that can still be found.
		p.exit = Exit{Signal: "SIGKILL"}
		if !wrapped {
			_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		}
	}
	p.Stdout.stopWaiting()
	p.Stderr.stopWaiting()
	close(p.exited)
	_ = p.keeper.Wait()
}

// PID is the command's process id, or its wrapper's where it has one: ids inside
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
	_ = p.orders.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = p.orders.Write([]byte{orderTerm}) // fails only when the keeper is gone or already killing
	select {
	case <-p.gone:
		return
	case <-time.After(grace):
	case <-ctx.Done():
	}
	p.Kill()
}

// killTimeout is how long a keeper gets to finish killing. It runs out only if
// the keeper has been stopped, or a process is stuck in the kernel.
const killTimeout = 10 * time.Second

// Kill ends the whole tree at once and waits for it.
func (p *Process) Kill() {
	_ = p.orders.Close() // the end of its orders tells the keeper to kill
	_ = p.keeper.Process.Signal(syscall.SIGCONT)
	select {
	case <-p.gone:
	case <-time.After(killTimeout):
		_ = syscall.Kill(-p.keeper.Process.Pid, syscall.SIGKILL)
		<-p.gone
	}
}

// Close releases the pipes. Output that was not read by then is lost.
func (p *Process) Close() {
	closeAll(p.orders, p.reports, p.Stdin, p.Stdout.file, p.Stderr.file)
}
