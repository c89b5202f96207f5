package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// askAgainstAcpx times one question from a shell in a repository, from the command's start to its exit.
func askAgainstAcpx(agent string) benchmark {
	return benchmark{
		name: agent + "-here", realAgent: true, warmUps: 1,
		measures: []measure{
			{label: "mcpbridge ask --here after an edit, start to exit, against acpx", unit: " ms", atMost: 0.2},
			{label: "The same in a repository that is new to the bridge", unit: " ms", atMost: 0.2},
		},
		setUp: func(s *setup) (ours, other side) {
			p := s.project(agent)
			return s.askHere(p), s.acpx(p)
		},
	}
}

// askHere has two conversations on a running bridge. The owner edits a file before each.
func (s *setup) askHere(p project) side {
	return func(ctx context.Context) ([]float64, error) {
		fixture := harness.New(s)
		bridge := s.ready(fixture.Start("acpbridge", p.env))
		defer bridge.Stop()
		var times [2]float64
		for i := range times {
			s.awaitSpare(bridge)
			edit := fmt.Sprintln("//", time.Now())
			harness.Check(s, os.WriteFile(filepath.Join(p.repository, generatedFile(0)), []byte(edit), 0o600))
			cmd := fixture.CommandContext(ctx, "mcpbridge", harness.Env{"A2A_URL": bridge.URL}, "ask", "--here", sayHello)
			var err error
			if times[i], err = p.timeCommand(cmd); err != nil {
				return nil, err
			}
			copies, _ := filepath.Glob(filepath.Join(fixture.StateDir, "acpbridge", p.agent, "workspaces", "*", "work", generatedFile(0)))
			if !slices.ContainsFunc(copies, func(file string) bool { text, _ := os.ReadFile(file); return string(text) == edit }) {
				return nil, fmt.Errorf("the agent did not get the edit of %s", generatedFile(0))
			}
		}
		return []float64{times[1], times[0]}, nil
	}
}

// acpx runs that client's command for a single prompt, which saves no session and starts no server.
// Given only an agent's name, it would look for the adapter with npm.
func (s *setup) acpx(p project) side {
	fixture := harness.New(s)
	program := filepath.Join(harness.Root(s), "e2e", "cmd", "bench", "acpx", "node_modules", ".bin", "acpx")
	if _, err := os.Stat(program); err != nil {
		s.Fatalf("acpx is not installed; \"make bench\" installs it")
	}
	env := s.bareEnv(p, fixture.Home).With(harness.Env{"TMPDIR": fixture.Dir})
	// Left to itself, Claude starts in the mode auto, and adds a warning about the model's address to its answer.
	harness.Check(s, os.MkdirAll(filepath.Join(fixture.Home, ".claude"), 0o700))
	harness.Check(s, os.WriteFile(filepath.Join(fixture.Home, ".claude", "settings.json"), []byte(`{"permissions": {"defaultMode": "default"}}`), 0o600))
	return func(ctx context.Context) ([]float64, error) {
		took, err := p.timeCommand(fixture.CommandContext(ctx, program, env, "--agent", fmt.Sprintf("%q", p.adapter), "--format", "quiet", "exec", sayHello))
		harness.Eventually(s, "all that acpx started has gone", func() bool { return !anyProcessWorksIn(p.repository) })
		return []float64{took, took}, err
	}
}

// timeCommand runs a command in the repository, and checks that it prints the model's answer and no more.
func (p project) timeCommand(cmd *exec.Cmd) (float64, error) {
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.repository, &stdout, &stderr, time.Second
	began := time.Now()
	err := cmd.Run()
	took := milliseconds(time.Since(began))
	if err != nil || stdout.String() != greeting+"\n" {
		return 0, fmt.Errorf("%s ended with %s after %q: %s", filepath.Base(cmd.Path), cmd.ProcessState, &stdout, &stderr)
	}
	return took, nil
}

// anyProcessWorksIn also finds one that has lost its parent.
func anyProcessWorksIn(dir string) bool {
	folder, _ := os.Stat(dir)
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	return slices.ContainsFunc(links, func(link string) bool {
		current, err := os.Stat(link)
		return err == nil && os.SameFile(current, folder)
	})
}
