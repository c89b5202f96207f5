// Package git runs git for workspaces, in such a way that nothing an agent wrote is ever run.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// runner runs git in one folder with one environment.
type runner struct {
	dir     string
	env     []string
	config  []string // as name=value
	wrapper []string // the command line of a sandbox, which ends with git's path; nil for none
}

// isolated reads no configuration but that of the repository it is pointed at.
func isolated(dir string, env ...string) runner {
	return runner{dir: dir, env: append([]string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1",
	}, env...)}
}

// asOperator reads the operator's configuration, whose ignore rules and safe.directory apply to their checkout.
func asOperator(dir string) runner {
	g := runner{dir: dir}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"} {
		if value := os.Getenv(name); value != "" {
			g.env = append(g.env, name+"="+value)
		}
	}
	return g
}

func (g runner) command(ctx context.Context, args ...string) *exec.Cmd {
	argv := []string{"git"}
	if g.wrapper != nil {
		argv = slices.Clone(g.wrapper)
	}
	for _, setting := range append([]string{"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "gc.auto=0"}, g.config...) {
		argv = append(argv, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, argv[0], append(argv[1:], args...)...)
	cmd.Dir = g.dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"}, g.env...)
	// A clone has children, so a cancel ends the whole group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// pipe runs git between stdin and stdout, either of which may be nil.
func (g runner) pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr warnings
	cmd := g.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if said := strings.Join(strings.Fields(strings.ToValidUTF8(string(stderr), "?")), " "); said != "" {
			err = errors.New(said)
		}
		return fmt.Errorf("git %s: %w", args[0], err)
	}
	return nil
}

// run returns git's output, less its last newline.
func (g runner) run(ctx context.Context, args ...string) (string, error) {
	var stdout strings.Builder
	err := g.pipe(ctx, nil, &stdout, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// ErrTooMuch is returned for output over its limit.
var ErrTooMuch = errors.New("git's output is over the limit")

// output returns what git writes, unless that is more than limit bytes.
func (g runner) output(ctx context.Context, stdin io.Reader, limit int64, args ...string) ([]byte, error) {
	out := &boundedBuffer{limit: limit}
	err := g.pipe(ctx, stdin, out, args...)
	if out.full {
		return nil, ErrTooMuch
	}
	return out.data, err
}

type boundedBuffer struct {
	data  []byte
	limit int64
	full  bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if int64(len(b.data)+len(p)) > b.limit {
		b.full = true
		return 0, io.ErrShortWrite
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// warnings keeps the end of git's standard error, which an agent's files can make as long as they like.
type warnings []byte

func (w *warnings) Write(p []byte) (int, error) {
	*w = append(*w, p...)
	*w = (*w)[max(0, len(*w)-2000):]
	return len(p), nil
}

// records splits the output of a command that was given -z.
func records(output string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for record := range strings.SplitSeq(output, "\x00") {
			if record != "" && !yield(record) {
				return
			}
		}
	}
}
