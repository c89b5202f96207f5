package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/safetext"
)

// A Runtime is a running command's view of its process. Its methods are safe
// for concurrent use.
type Runtime struct {
	Name   string
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	Health *Health

	environ []string
	envFile string // the --env-file flag

	underLaunchd bool // the flag that a launchd agent passes

	stop            context.CancelFunc
	grace           context.Context
	shutdownTimeout atomic.Int64 // a time.Duration, known once the settings are
	narrating       sync.Mutex
}

// start returns the context that the first signal ends, and a function that
// releases the runtime.
func start(parent context.Context, name string, proc Process) (context.Context, *Runtime, func()) {
	ctx, stop := context.WithCancel(parent)
	grace, endGrace := context.WithCancelCause(context.WithoutCancel(parent))
	rt := &Runtime{
		Name:    name,
		Stdin:   cmp.Or[io.Reader](proc.Stdin, strings.NewReader("")),
		Stdout:  cmp.Or(proc.Stdout, io.Discard),
		Stderr:  cmp.Or(proc.Stderr, io.Discard),
		Health:  &Health{stopping: ctx.Done()},
		environ: proc.Environ,
		stop:    stop,
		grace:   grace,
	}
	var watcher sync.WaitGroup
	watcher.Go(func() { endGrace(rt.awaitEndOfGrace(ctx, proc.Signals)) })
	return ctx, rt, func() {
		endGrace(nil)
		stop()
		watcher.Wait()
	}
}

// awaitEndOfGrace turns the first signal into the end of ctx, and returns when
// the time to wind down is over, with the reason.
func (rt *Runtime) awaitEndOfGrace(ctx context.Context, signals <-chan os.Signal) error {
	select {
	case <-signals:
		rt.stop()
	case <-ctx.Done():
	}
	timeout := time.Duration(rt.shutdownTimeout.Load())
	select {
	case <-signals:
		return errors.New("a second signal arrived")
	case <-time.After(timeout):
		return fmt.Errorf("SHUTDOWN_TIMEOUT_MS (%s) ran out", timeout)
	case <-rt.grace.Done():
		return nil
	}
}

// Grace returns the context to wind down under. It ends SHUTDOWN_TIMEOUT_MS
// after the command was told to stop, or at a second signal.
func (rt *Runtime) Grace() context.Context { return rt.grace }

// Stop does what a first signal does. A command that ends of its own accord
// calls it to start the clock of [Runtime.Grace].
func (rt *Runtime) Stop() { rt.stop() }

// Env reads the environment and the env file that the command line chose.
func (rt *Runtime) Env() *config.Env { return config.ReadEnv(rt.environ, rt.envFile) }

// Environ returns the environment that [Runtime.Env] lays over the env file.
func (rt *Runtime) Environ() []string { return slices.Clone(rt.environ) }

// KeepVariables drops all other variables from [Runtime.Environ]. A command calls
// it before anything else, since this alone is not safe for concurrent use.
func (rt *Runtime) KeepVariables(names ...string) {
	rt.environ = slices.DeleteFunc(rt.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(names, name)
	})
}

// Load fills the schema from [Runtime.Env]. Its error, returned from a command,
// gives exit code 2.
func (rt *Runtime) Load(schema config.Schema) error {
	_, err := rt.Env().Load(schema)
	rt.shutdownTimeout.Store(int64(schema.Shared().ShutdownTimeout))
	return err
}

// Narrate writes a line for the operator to standard error. Control characters
// are escaped, so text from a caller or an agent cannot steer the terminal.
func (rt *Runtime) Narrate(format string, args ...any) {
	line := safetext.Block(fmt.Sprintf(format, args...))
	rt.narrating.Lock()
	defer rt.narrating.Unlock()
	fmt.Fprintln(rt.Stderr, line)
}
