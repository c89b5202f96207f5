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
	"sync"
	"syscall"
	"time"
)

// Spec says what to run.
type Spec struct {
	// Wrapper is the sandbox's command line, to which the keeper's is appended.
	// It must pass inherited descriptors on.
	Wrapper []string
	// Argv, Env and Dir take effect inside the wrapper only, so that a variable
	// such as LD_PRELOAD cannot act on the wrapper itself.
	Argv []string
	Env  []string
	Dir  string
	// Interactive gives the command a standard input, and keeps its two outputs
	// apart. Otherwise it reads nothing and both go to Stdout.
	Interactive bool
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
	Stdin  *os.File // nil unless interactive
	Stdout *Output
	Stderr *Output // nil unless interactive

	keeper *exec.Cmd
	pid    int
	exit   Exit
	exited chan struct{}
	gone   chan struct{}

	ordersMu sync.Mutex
	orders   *os.File
}

// Start runs the command and returns once it has been executed.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	if len(spec.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	self, err := executable(len(spec.Wrapper) > 0)
	if err != nil {
		return nil, fmt.Errorf("find this program's own file: %w", err)
	}
	pipes, err := newPipes(spec.Interactive)
	if err != nil {
		return nil, err
	}

	argv := append(slices.Clone(spec.Wrapper), self, keeperArg)
	complaints := NewTail(2048)
	keeper := exec.Command(argv[0], argv[1:]...) //nolint:noctx // the keeper outlives ctx, which bounds only the start
	keeper.Env = []string{}
	keeper.Dir = "/"
	keeper.Stderr = complaints
	keeper.ExtraFiles = pipes.theirs
	keeper.WaitDelay = time.Second
	// In its own session the tree gets no Ctrl-C and cannot reach the operator's terminal.
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = keeper.Start()
	closeAll(pipes.theirs)
	if err != nil {
		closeAll(pipes.ours())
		return nil, err
	}

	p := &Process{
		Stdin: pipes.stdin, Stdout: newOutput(pipes.stdout), Stderr: newOutput(pipes.stderr),
		keeper: keeper, orders: pipes.orders,
		exited: make(chan struct{}), gone: make(chan struct{}),
	}
	started := make(chan error, 1)
	go p.watch(spec, pipes.reports, complaints, started)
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
func (p *Process) watch(spec Spec, reports *os.File, complaints *Tail, started chan<- error) {
	defer close(p.gone)
	defer reports.Close()
	// A keeper that cannot be told what to run has died, which the next read shows.
	_ = json.NewEncoder(p.orders).Encode(job{Argv: spec.Argv, Env: spec.Env, Dir: spec.Dir})

	decoder := json.NewDecoder(reports)
	var start startReport
	if err := decoder.Decode(&start); err != nil {
		_ = p.keeper.Wait()
		started <- fmt.Errorf("%s ended before it ran the command (%s): %s", p.keeper.Path, p.keeper.ProcessState, strings.TrimSpace(complaints.String()))
		return
	}
	if start.Error != "" {
		started <- errors.New(start.Error)
		_ = p.keeper.Wait()
		return
	}
	wrapped := len(spec.Wrapper) > 0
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
	p.Stdout.finish()
	p.Stderr.finish()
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
	climb(ctx, grace, p.gone, func() { p.order(orderTerm) }, p.Kill)
}

// climb is the ladder by which every child is stopped.
func climb(ctx context.Context, grace time.Duration, gone <-chan struct{}, term, kill func()) {
	term()
	timer := time.NewTimer(grace)
	defer timer.Stop()
	select {
	case <-gone:
		return
	case <-timer.C:
	case <-ctx.Done():
	}
	kill()
}

// keeperPatience is how long a keeper gets to finish killing. It runs out only if
// the keeper has been stopped, or a process is stuck in the kernel.
const keeperPatience = 10 * time.Second

// Kill ends the whole tree at once and waits for it.
func (p *Process) Kill() {
	p.ordersMu.Lock()
	_ = p.orders.Close() // the end of its orders tells the keeper to kill
	p.ordersMu.Unlock()
	_ = p.keeper.Process.Signal(syscall.SIGCONT)

	timer := time.NewTimer(keeperPatience)
	defer timer.Stop()
	select {
	case <-p.gone:
	case <-timer.C:
		_ = syscall.Kill(-p.keeper.Process.Pid, syscall.SIGKILL)
		<-p.gone
	}
}

// Close releases the pipes. Output that was not read by then is lost.
func (p *Process) Close() {
	closeAll([]*os.File{p.orders, p.Stdin})
	p.Stdout.close()
	p.Stderr.close()
}

func (p *Process) order(order byte) {
	p.ordersMu.Lock()
	defer p.ordersMu.Unlock()
	_ = p.orders.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = p.orders.Write([]byte{order}) // fails only when the keeper is gone or already killing
}
