package keeper

// The first process of a sandbox starts a keeper for each set of descriptors that the
// bridge sends, and ends when the bridge hangs up or dies. Under bubblewrap it is
// process 1, so the kernel then kills all the others.

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"
)

const (
	firstArg  = "__sandbox"
	fdControl = 3
)

func runFirst(listen string) error {
	childChanged := catchSignals()
	if err := errors.Join(becomeKeeper(), closeInheritedOnExec()); err != nil {
		return err
	}
	control, err := unixConn(fdControl)
	if err != nil {
		return err
	}
	if err := greet(control, listen); err != nil {
		return err
	}
	orders := make(chan []*os.File)
	go func() {
		defer close(orders)
		for {
			files, err := receiveFiles(control)
			if err != nil {
				return
			}
			orders <- files
		}
	}()

	// The bridge takes the end of a keeper's reports to mean that its tree is gone. So
	// they are held open here until that is so, whatever became of the keeper.
	keepers := map[int]*os.File{}
	var ended []*os.File
	strays := processTree{root: os.Getpid(), spares: func(pid int) bool { return keepers[pid] != nil }}
	for {
		reap(syscall.WUNTRACED, func(pid int, _ Exit) {
			if reports := keepers[pid]; reports != nil {
				ended = append(ended, reports)
				delete(keepers, pid)
			}
		})
		var again <-chan time.Time
		// A command can kill or stop its keeper, whose children then come here.
		if len(ended) > 0 && strays.signal(syscall.SIGKILL) {
			again = time.After(20 * time.Millisecond)
		} else {
			closeAll(ended...)
			ended = nil
		}
		select {
		case <-childChanged:
		case <-again:
		case files, open := <-orders:
			if !open {
				return nil
			}
			if pid, reports := forkKeeper(files); reports != nil {
				keepers[pid] = reports
			}
		}
	}
}

// closeInheritedOnExec keeps from the commands whatever the wrapper left open.
func closeInheritedOnExec() error {
	entries, err := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd >= fdControl {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

// greet tells the bridge that the sandbox is ready, and hands it the listener.
func greet(control *net.UnixConn, listen string) error {
	if listen == "" {
		return sendFiles(control)
	}
	listener, err := net.Listen("tcp4", listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	// Not File, whose Fd could make the socket blocking for the bridge too.
	raw, err := listener.(*net.TCPListener).SyscallConn()
	if err != nil {
		return err
	}
	_ = raw.Control(func(fd uintptr) { // fails only for a closed listener
		_, _, err = control.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(fd)), nil)
	})
	return err
}

// forkKeeper closes the files, except for the reports of a keeper that has started.
func forkKeeper(files []*os.File) (pid int, reports *os.File) {
	if len(files) != keeperFiles { // some were dropped, for a lack of descriptors
		closeAll(files...)
		return 0, nil
	}
	fds := []uintptr{0, 1, 1} // all /dev/null
	for _, file := range files {
		fds = append(fds, file.Fd())
	}
	self, err := executable()
	if err == nil {
		pid, err = syscall.ForkExec(self, []string{os.Args[0], keeperArg}, &syscall.ProcAttr{Files: fds, Sys: &syscall.SysProcAttr{Setsid: true}})
	}
	if err != nil {
		_ = json.NewEncoder(files[fdReports-fdOrders]).Encode(startReport{Error: "start a keeper: " + err.Error()})
	} else {
		reports, files[fdReports-fdOrders] = files[fdReports-fdOrders], nil
	}
	closeAll(files...)
	return pid, reports
}
