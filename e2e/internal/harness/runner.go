package harness

import (
	"context"
	"errors"
	"fmt"
	"runtime"
)

// A Runner is to a command what a testing.T is to a test. It is for the goroutine
// on which [Run] calls the work.
type Runner struct {
	ctx      context.Context
	err      error
	cleanups []func()
}

// Run calls work and then its clean-ups, newest first, and returns their failures.
func Run(ctx context.Context, work func(*Runner)) error {
	t, done := &Runner{ctx: ctx}, make(chan struct{})
	go func() { // Fatalf ends this goroutine, and only deferred calls outlast that
		defer close(done)
		defer func() {
			for _, cleanup := range t.cleanups {
				defer cleanup()
			}
		}()
		work(t)
	}()
	<-done
	return t.err
}

// Context gives the context that Run was given.
func (t *Runner) Context() context.Context { return t.ctx }

// Cleanup adds a function to call after the work.
func (t *Runner) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

// Errorf records a failure.
func (t *Runner) Errorf(format string, args ...any) {
	t.err = errors.Join(t.err, fmt.Errorf(format, args...))
}

// Fatalf records a failure and ends the work.
func (t *Runner) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

// Failed reports whether a failure has been recorded.
func (t *Runner) Failed() bool { return t.err != nil }

// Helper does nothing: a command's failures name no line of code.
func (*Runner) Helper() {}
