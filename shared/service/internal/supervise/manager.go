package supervise

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ambassy/ambassy/shared/config"
)

// A manager is systemd or launchd, looking after one unit.
type manager interface {
	format() format
	// file is where the unit is installed.
	file() string
	// envFileOf reads the env file's path back from an installed unit.
	envFileOf(unit string) string

	// reachable fails if the manager cannot be asked to do anything.
	reachable(ctx context.Context) error
	// enable and disable follow the writing of the file and precede its removal.
	enable(ctx context.Context) error
	disable(ctx context.Context) error
	// forget follows the removal of the file.
	forget(ctx context.Context) error
	start(ctx context.Context) error
	// stop returns once the process is gone.
	stop(ctx context.Context) error
	state(ctx context.Context) (state, error)
	logs(ctx context.Context, out io.Writer, lines uint, follow bool) error
}

// state is what a manager believes.
type state struct {
	running bool
	text    string
}

// A runner runs a program to its end, with standard output going to out. Its
// error holds what the program wrote to standard error.
type runner func(ctx context.Context, out io.Writer, argv ...string) error

func (run runner) quietly(ctx context.Context, argv ...string) error {
	return run(ctx, io.Discard, argv...)
}

// properties runs a program that prints "key<separator>value" lines. The first
// line with a key wins.
func (run runner) properties(ctx context.Context, separator string, argv ...string) (map[string]string, error) {
	var out strings.Builder
	err := run(ctx, &out, argv...)
	values := map[string]string{}
	for line := range strings.Lines(out.String()) {
		key, value, ok := strings.Cut(strings.TrimSpace(line), separator)
		if _, seen := values[key]; ok && !seen {
			values[key] = value
		}
	}
	return values, err
}

func programRunner(environ []string) runner {
	return func(ctx context.Context, out io.Writer, argv ...string) error {
		program, err := lookPath(argv[0], config.NewEnv(environ...).Get("PATH"))
		if err != nil {
			return err
		}
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, program, argv[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = environ, out, &stderr, time.Second
		if err := cmd.Run(); err != nil {
			if ctx.Err() != nil {
				err = ctx.Err()
			}
			if said := strings.Join(strings.Fields(stderr.String()), " "); said != "" {
				err = fmt.Errorf("%s (%w)", said, err)
			}
			return fmt.Errorf("%s: %w", strings.Join(argv, " "), err)
		}
		return nil
	}
}

// lookPath is exec.LookPath over a given PATH rather than the process's own.
func lookPath(name, path string) (string, error) {
	for _, dir := range filepath.SplitList(path) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return program, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH", name)
}
