// Package git runs git in the owner's repository, with the owner's environment.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// timeout bounds one run of git, which may wait for a filter or a promisor remote.
const timeout = 10 * time.Minute

// ErrTooMuch is returned for output over [Command.Limit].
var ErrTooMuch = errors.New("git's output is over the limit")

// Command runs git in one folder. Paths go in through standard input, so that none is read as a flag or a pattern.
type Command struct {
	Dir         string
	Config, Env []string // each as name=value
	Limit       int64    // of the output, in bytes; 0 for none

	stdin io.Reader
}

// With adds variables.
func (g Command) With(env ...string) Command {
	g.Env = slices.Concat(g.Env, env)
	return g
}

// Reading sets the input, for one run.
func (g Command) Reading(input string) Command {
	g.stdin = strings.NewReader(input)
	return g
}

// ReadingPaths is Reading for a command that is given -z.
func (g Command) ReadingPaths(paths []string) Command {
	var input strings.Builder
	for _, path := range paths {
		input.WriteString(path + "\x00")
	}
	return g.Reading(input.String())
}

// Run returns git's output, also when git fails.
func (g Command) Run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var config []string
	for _, setting := range g.Config {
		config = append(config, "-c", setting)
	}
	var stderr bytes.Buffer
	stdout := output{limit: g.Limit}
	cmd := exec.CommandContext(ctx, "git", append(config, args...)...)
	cmd.Dir, cmd.Env = g.Dir, slices.Concat(os.Environ(), g.Env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = g.stdin, &stdout, &stderr, time.Second
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case stdout.full:
		return "", ErrTooMuch
	case err != nil:
		return stdout.text.String(), fmt.Errorf("git %s: %s (%w)", args[0], strings.Join(strings.Fields(stderr.String()), " "), err)
	}
	return stdout.text.String(), nil
}

type output struct {
	text  strings.Builder
	limit int64
	full  bool
}

func (o *output) Write(p []byte) (int, error) {
	if o.full = o.limit > 0 && int64(o.text.Len()+len(p)) > o.limit; o.full {
		return 0, ErrTooMuch
	}
	return o.text.Write(p)
}

// Line returns the output less its last newline.
func (g Command) Line(ctx context.Context, args ...string) (string, error) {
	output, err := g.Run(ctx, args...)
	return strings.TrimSuffix(output, "\n"), err
}

// Fields splits the output of a command that was given -z.
func (g Command) Fields(ctx context.Context, args ...string) ([]string, error) {
	output, err := g.Run(ctx, args...)
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 }), err
}

// Succeeds asks a question that git answers with its exit code.
func (g Command) Succeeds(ctx context.Context, args ...string) bool {
	_, err := g.Run(ctx, args...)
	return err == nil
}
