package keeper

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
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

// The keeper reads one [Command] as a line of JSON, then one byte for each order. When
// its orders end, because Kill closed them or the bridge died, it kills the tree.
// It writes a startReport and, later, an Exit.
const orderTerm = 'T'

type startReport struct {
	PID   int    `json:"pid"`
	Error string `json:"error,omitempty"`
}

// KeeperMain becomes the keeper, and does not return, if this process was started
// as one. A program that calls [Start] calls this first in main, or in TestMain.
func KeeperMain() {
	if len(os.Args) != 2 || os.Args[1] != keeperArg {
		return
	}
	keep()
	// Not os.Exit, whose hooks hold a race-detector build back for a second.
	syscall.Exit(0)
}

func keep() {
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	for fd := fdOrders; fd <= fdStderr; fd++ {
		syscall.CloseOnExec(fd)
	}
	// Caught and dropped: an ignored signal would stay ignored in the command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)

	orders := bufio.NewReader(os.NewFile(fdOrders, "orders"))
	reports := json.NewEncoder(os.NewFile(fdReports, "reports"))
	pid, err := startCommand(orders)
	if err != nil {
		_ = reports.Encode(startReport{Error: err.Error()})
		return
	}
	_ = reports.Encode(startReport{PID: pid})

	signals := make(chan syscall.Signal)
	go func() {
		for {
			if _, err := orders.ReadByte(); err != nil {
				signals <- syscall.SIGKILL
				return
			}
			signals <- syscall.SIGTERM
		}
	}()

	var tree processTree
	killing := false
	for {
		childless := reap(func(child int, exit Exit) {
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

func startCommand(orders *bufio.Reader) (pid int, err error) {
	var command Command
	line, err := orders.ReadBytes('\n')
	if err := cmp.Or(err, json.Unmarshal(line, &command), becomeKeeper()); err != nil {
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

// reap collects every child that has ended, and says whether none is left.
func reap(ended func(pid int, exit Exit)) (childless bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil || pid == 0:
			return err != nil
		case status.Signaled():
			ended(pid, Exit{Signal: unix.SignalName(status.Signal())})
		default:
			ended(pid, Exit{Code: status.ExitStatus()})
		}
	}
}
