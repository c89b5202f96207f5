// Package service is the life cycle that every Ambassy service shares: its
// command line, exit codes, signals, readiness and graceful shutdown.
package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/jsonlog"
)

// Schema constrains P to be a pointer to C, a struct that embeds
// [config.Common]. It is always inferred.
type Schema[C any] interface {
	*C
	config.Schema
}

// A Definition describes a service whose settings are a C.
type Definition[C any] struct {
	Name    string
	Summary string // one line, for --help

	// Serve runs the service in the foreground, with settings that are free of
	// faults. It winds down when ctx ends, within [Runtime.Grace].
	Serve func(ctx context.Context, rt *Runtime, cfg *C) error

	// ReadyURL gives the URL of /readyz under these settings, for those who ask
	// from outside the process.
	ReadyURL func(cfg *C) string

	// Flags, if not nil, declares flags for serving in the foreground.
	Flags func(flags *pflag.FlagSet)

	// Commands, if not nil, gives further subcommands. They get their settings
	// from [Runtime.Load]; cmd.Context() ends at the first signal.
	Commands func(rt *Runtime) []*cobra.Command

	// HeapReserve is how many more bytes of garbage [Main] lets gather between two
	// collections, unless the environment has GOGC or GOMEMLIMIT.
	HeapReserve int
	// GCPercent, unless 0, stands in for GOGC on the same terms. It also scales what the reserve lets gather.
	GCPercent int
}

// A Process is what the operating system gives a service. A test makes its own;
// any field may be left out.
type Process struct {
	Args    []string // without the program's name
	Environ []string
	Stdin   io.Reader
	Stdout  io.Writer
	Stderr  io.Writer
	Signals <-chan os.Signal // the first stops the service, the second ends its grace
}

// Main runs the service as this process, and returns the code for [os.Exit].
// SIGINT, SIGTERM or SIGHUP stops it, a second ends [Runtime.Grace], and a third
// kills it. It has zerolog write every message under [jsonlog.EventKey].
func Main[C any, P Schema[C]](def Definition[C]) int {
	zerolog.MessageFieldName = jsonlog.EventKey
	defer paceCollector(def.HeapReserve, def.GCPercent)()
	signals, release := catchSignals()
	defer release()
	return Run[C, P](context.Background(), def, Process{
		Args: os.Args[1:], Environ: os.Environ(),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Signals: signals,
	})
}

// Run carries out one command line and returns its exit code: 0 when done or
// stopped cleanly, 1 when failed, 2 for bad usage or settings. The end of ctx
// counts as a first signal.
func Run[C any, P Schema[C]](ctx context.Context, def Definition[C], proc Process) int {
	ctx, rt, finish := start(ctx, def.Name, proc)
	defer finish()

	root := rootCommand[C, P](def, rt)
	root.SetArgs(append([]string{}, proc.Args...)) // given nil, cobra reads os.Args
	err := execute(ctx, root)
	if err == nil {
		return 0
	}
	if !errors.Is(err, ErrReported) {
		rt.Narrate("%s: %v", def.Name, err)
	}
	_, badUsage := errors.AsType[usageError](err)
	_, badSettings := errors.AsType[*config.Error](err)
	_, badSetting := errors.AsType[config.Fault](err)
	if badUsage || badSettings || badSetting {
		if rt.underLaunchd {
			return 0
		}
		return 2
	}
	return 1
}

// ErrReported ends a command with exit code 1 and no further message, for one
// that has already shown what failed.
var ErrReported = errors.New("failed")

// Usagef makes an error that ends the program with exit code 2, as the errors
// of package config do. A supervisor does not restart after it, so it is for
// what only the operator can mend.
func Usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }
