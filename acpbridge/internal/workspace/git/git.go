// Package git runs git for workspaces, in such a way that nothing an agent wrote is ever run.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// runner runs git in one folder with one environment.
type runner struct {
	dir string
	env []string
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
	quiet := []string{"--no-optional-locks", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "gc.auto=0"}
	cmd := exec.CommandContext(ctx, "git", append(quiet, args...)...)
	cmd.Dir = g.dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_TERMINAL_PROMPT=0"}, g.env...)
	// A clone has children, so a cancel ends the whole group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// pipe runs git between stdin and stdout, either of which may be nil, and returns its warnings.
func (g runner) pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := g.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if said := strings.Join(strings.Fields(stderr.String()), " "); said != "" {
			err = errors.New(said)
		}
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return stderr.String(), nil
}

// run returns git's output, less its last newline.
func (g runner) run(ctx context.Context, args ...string) (string, error) {
	var stdout strings.Builder
	_, err := g.pipe(ctx, nil, &stdout, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// records splits the output of a command that was given -z.
func records(output string) iter.Seq[string] {
	return strings.FieldsFuncSeq(output, func(r rune) bool { return r == 0 })
}
