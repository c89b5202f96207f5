package keeper

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const keeperArg = "__keep"

// The keeper reads a firstOrder as a line of JSON, then one byte for each further order. When
// its orders end, because Kill closed them or the bridge died or froze, it kills the tree.
// It writes a startReport and, later, an Exit.
const orderTerm, orderNothing = 'T', '.'

type startReport struct {
	PID   int    `json:"pid"`
	Error string `json:"error,omitempty"`
}

// init becomes a keeper, the first process of a sandbox or a trial command, and does not
// return, if this process was started as one. Doing that in main would cost each of them
// half as much again, for setting up packages that they never use. For the same reason
// this package imports as little as it can.
func init() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == keeperArg:
		keep()
	case len(args) == 2 && args[0] == firstArg:
		err = runFirst(args[1])
	case len(args) > 1 && args[0] == trialArg:
		runTrial(args[1:])
	default:
		return
	}
	// Not os.Exit, whose hooks hold a race-detector build back for a second.
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// catchSignals keeps the usual signals from ending this process, and reports SIGCHLD.
func catchSignals() <-chan os.Signal {
	// Caught and dropped: an ignored signal would stay ignored in the command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	childChanged := make(chan os.Signal, 1)
	signal.Notify(childChanged, syscall.SIGCHLD)
	return childChanged
}

func keep() {
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	for fd := fdOrders; fd <= fdStderr; fd++ {
		syscall.CloseOnExec(fd)
	}
	childEnded := catchSignals()

	orders := bufio.NewReader(os.NewFile(fdOrders, "orders"))
	reports := json.NewEncoder(os.NewFile(fdReports, "reports"))
	var first firstOrder
	pid, err := startCommand(orders, &first)
	if err != nil {
		_ = reports.Encode(startReport{Error: err.Error()})
		return
	}
	_ = reports.Encode(startReport{PID: pid})

	signals := make(chan syscall.Signal)
	go func() {
		for {
			silent := time.AfterFunc(cmp.Or(first.Silence, math.MaxInt64), func() { signals <- syscall.SIGKILL })
			order, err := orders.ReadByte()
			switch {
			case !silent.Stop():
				return
			case err != nil:
				signals <- syscall.SIGKILL
				return
			case order == orderTerm:
				signals <- syscall.SIGTERM
			}
		}
	}()

	tree := processTree{root: os.Getpid()}
	killing := false
	for {
		childless := reap(0, func(child int, exit Exit) {
			if child == pid {
				_ = reports.Encode(exit)
			}
		})
		var again <-chan time.Time
		if !adoptsOrphans {
			again = time.After(250 * time.Millisecond)
			childless = len(tree.list()) == 0 && childless
		}
		if childless {
			return
		}
		if killing {
			// Again and again, since a process may fork while it is being listed.
			tree.signal(syscall.SIGKILL)
			again = time.After(20 * time.Millisecond)
		}
		select {
		case <-childEnded:
		case <-again:
		case sig := <-signals:
			if killing = sig == syscall.SIGKILL; !killing {
				tree.signal(sig)
			}
		}
	}
}

func startCommand(orders *bufio.Reader, command *firstOrder) (pid int, err error) {
	if err := becomeKeeper(); err != nil {
		return 0, err
	}
	line, err := orders.ReadBytes('\n')
	if err := cmp.Or(err, json.Unmarshal(line, command)); err != nil {
		return 0, err
	}
	if err := os.Chdir(cmp.Or(command.Dir, ".")); err != nil {
		return 0, err
	}
	// Set here as well, so that the command is looked for on its own PATH.
	for _, pair := range command.Env {
		name, value, _ := strings.Cut(pair, "=")
		if err := os.Setenv(name, value); err != nil {
			return 0, errors.New("the variable name " + name + " or its value is not allowed")
		}
	}
	path, err := exec.LookPath(command.Argv[0])
	if err != nil {
		return 0, err
	}
	pid, err = syscall.ForkExec(path, command.Argv, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{fdStdin, fdStdout, fdStderr},
		Sys:   commandAttributes(),
	})
	if err != nil {
		return 0, &os.PathError{Op: "run", Path: path, Err: err}
	}
	for fd := fdStdin; fd <= fdStderr; fd++ {
		_ = syscall.Close(fd)
	}
	return pid, nil
}

// reap collects every child that has ended, and says whether none is left. With
// WUNTRACED among the options, it kills a child that has been stopped.
func reap(options int, ended func(pid int, exit Exit)) (childless bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|options, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil || pid == 0:
			return err != nil
		case status.Stopped():
			_ = syscall.Kill(pid, syscall.SIGKILL)
		case status.Signaled():
			ended(pid, Exit{Signal: unix.SignalName(status.Signal())})
		default:
			ended(pid, Exit{Code: status.ExitStatus()})
		}
	}
}
