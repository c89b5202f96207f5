package service

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// catchSignals passes on the first two signals that ask the process to stop.
// After those it lets go, so that the next ends even a command that is stuck.
func catchSignals() (signals <-chan os.Signal, release func()) {
	caught, passed := make(chan os.Signal, 2), make(chan os.Signal, 2)
	signal.Notify(caught, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // Notify would undo nohup.
		signal.Notify(caught, syscall.SIGHUP)
	}

	// Unless SIGPIPE is caught, narrating to a reader that has gone kills the
	// process. Ignoring it instead would pass on to our children.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)

	done := make(chan struct{})
	var relay sync.WaitGroup
	relay.Go(func() {
		for _, last := range []bool{false, true} {
			select {
			case s := <-caught:
				if last {
					signal.Stop(caught)
				}
				passed <- s
			case <-done:
				return
			}
		}
	})
	return passed, func() {
		close(done)
		relay.Wait()
		signal.Stop(caught)
		signal.Stop(brokenPipe)
	}
}
