package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	choices "github.com/ambassy/ambassy/shared/options"
)

// generatedFile is the path of a generated repository's nth file.
func generatedFile(n int) string { return fmt.Sprintf("pkg%d/d%d/f%d.go", n/1000, n/50, n) }

// generateRepository makes a checkout of one commit. Its files differ, and have about 1 KB each.
func generateRepository(ctx context.Context, dir string, files int) error {
	var stream bytes.Buffer
	stream.WriteString("commit refs/heads/main\ncommitter Bench <bench@localhost> 0 +0000\ndata 0\n")
	for n := range files {
		var text strings.Builder
		for line := range 20 {
			fmt.Fprintf(&text, "func Step%dOf%d(x int) int { return x + %d }\n", line, n, n*line)
		}
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", generatedFile(n), text.Len(), &text)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, args := range []string{"init --quiet --initial-branch=main", "fast-import --quiet", "reset --quiet --hard"} {
		if err := runGit(ctx, dir, bytes.NewReader(stream.Bytes()), strings.Fields(args)...); err != nil {
			return err
		}
	}
	// Git reads again whatever was written in the same second as the index, which a checkout in use is past.
	later := time.Now().Add(time.Second)
	return os.Chtimes(filepath.Join(dir, ".git", "index"), later, later)
}

// runGit runs git with its default settings.
func runGit(ctx context.Context, dir string, stdin io.Reader, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Stdin = dir, stdin
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("git %s: %w: %s", args[0], err, out)
	}
	return nil
}

// readyAgainstWorktree times all that comes before the agent's first word: the clone, the sandbox and the fake agent's start.
func readyAgainstWorktree() benchmark {
	return benchmark{
		name: "ready", warmUps: 1,
		measures: []measure{{label: "A conversation on a large work tree is ready, against git worktree add", unit: " ms", atMost: 1}},
		setUp: func(s *setup) (ours, other side) {
			repository := filepath.Join(harness.New(s).Dir, "large")
			harness.Check(s, generateRepository(s.Context(), repository, s.files))
			for _, name := range []string{generatedFile(0), "untracked.go"} {
				harness.Check(s, os.WriteFile(filepath.Join(repository, name), []byte("package uncommitted\n"), 0o600))
			}
			return s.beginOn(repository), func(ctx context.Context) ([]float64, error) {
				worktree, began := filepath.Join(harness.New(s).Dir, "worktree"), time.Now()
				err := runGit(ctx, repository, nil, "worktree", "add", "--quiet", "--detach", worktree)
				return []float64{milliseconds(time.Since(began))}, err
			}
		},
	}
}

// beginOn gives each sample a bridge of its own with no spare, so that nothing is made ahead of the message.
func (s *setup) beginOn(repository string) side {
	return func(ctx context.Context) (sample []float64, err error) {
		state := harness.New(s).StateDir
		bridge := s.acpbridge(harness.Env{"ACP_WARM": "0", "ACP_REPOS": repository, "STATE_DIR": state})
		defer bridge.Stop()
		request := harness.Message(greeting)
		choices.Options{Repo: repository}.Attach(request.Message)
		client := bridge.A2A()

		turn, began := &harness.Turn{}, time.Now()
		for event, err := range client.SendStreamingMessage(ctx, request) {
			if err != nil {
				return nil, err
			}
			if turn.Add(event); sample == nil && turn.Answer() != "" {
				sample = []float64{milliseconds(time.Since(began))}
			}
		}
		for _, name := range []string{generatedFile(s.files - 1), "untracked.go"} {
			if found, _ := filepath.Glob(filepath.Join(state, "acpbridge", "custom", "workspaces", "*", "work", name)); len(found) != 1 {
				return nil, fmt.Errorf("the agent did not get %s; the task is %s: %s", name, turn.State(), turn.StatusText())
			}
		}
		return sample, exact(turn.State(), turn.Answer(), greeting)
	}
}
