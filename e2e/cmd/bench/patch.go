package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/patches"
)

// editedFiles are changed by each turn, which also adds one file and one that is ignored.
const editedFiles = 5

// patchAgainstStatus times all that comes after the agent's last word.
func patchAgainstStatus() benchmark {
	return benchmark{
		name: "patch", warmUps: 1,
		measures: []measure{
			{label: "The patch of a first turn on a large work tree, against git status", unit: " ms", atMost: 2},
			{label: "The same: both patches of a later turn", unit: " ms", atMost: 2},
		},
		setUp: func(s *setup) (ours, other side) {
			repository := s.repositoryToEdit(s.files)
			return s.editIn(repository), func(ctx context.Context) (sample []float64, err error) {
				for range 2 {
					began := time.Now()
					if err := runGit(ctx, repository, nil, "status"); err != nil {
						return nil, err
					}
					sample = append(sample, milliseconds(time.Since(began)))
				}
				return sample, nil
			}
		},
	}
}

// repositoryToEdit generates one that ignores logs.
func (s *setup) repositoryToEdit(files int) string {
	repository := filepath.Join(harness.New(s).Dir, "large")
	harness.Check(s, generateRepository(s.Context(), repository, files))
	harness.Check(s, os.WriteFile(filepath.Join(repository, ".git", "info", "exclude"), []byte("*.log\n"), 0o600))
	return repository
}

// editIn holds a conversation of two turns for each sample.
func (s *setup) editIn(repository string) side {
	return func(ctx context.Context) (sample []float64, err error) {
		state := harness.New(s).StateDir
		bridge := s.acpbridge(harness.Env{"ACP_WARM": "0", "ACP_REPO": repository, "STATE_DIR": state})
		defer bridge.Stop()
		harness.Eventually(s, "the clone that the bridge made to check its start is removed", func() bool {
			left, _ := filepath.Glob(filepath.Join(state, "acpbridge", "custom", "workspaces", "ws-*"))
			return len(left) == 0
		})
		for n, name := range []string{patches.Changes, patches.Turn} {
			_, patch, err := editTurn(ctx, bridge, s.files, n, name)
			if err != nil {
				return nil, err
			}
			sample = append(sample, patch)
		}
		return sample, nil
	}
}

// editTurn has the agent change a generated repository in the nth turn of a conversation, and checks the patch of that name.
// It gives the milliseconds until the agent's one word, which follows its edits, and from there to the end of the task.
func editTurn(ctx context.Context, bridge *harness.Service, files, n int, name string, given ...harness.Option) (untilText, afterText float64, err error) {
	text := fmt.Sprintln("package turn", n)
	steps := []acpagent.Step{acpagent.PutFile(fmt.Sprint("new", n), text), acpagent.PutFile("build.log", text)}
	for i := range editedFiles {
		steps = append(steps, acpagent.PutFile(generatedFile(i*files/editedFiles), text))
	}
	request := harness.Message(acpagent.Prompt(append(steps, acpagent.Say("done"))...), append(given, harness.InContext("edits"))...)
	client := bridge.A2A()

	var said time.Time
	turn, began := &harness.Turn{}, time.Now()
	for event, err := range client.SendStreamingMessage(ctx, request) {
		if err != nil {
			return 0, 0, err
		}
		if turn.Add(event); said.IsZero() && turn.Answer() != "" {
			said = time.Now()
		}
	}
	untilText, afterText = milliseconds(said.Sub(began)), milliseconds(time.Since(said))
	if err := exact(turn.State(), turn.Answer(), "done"); err != nil {
		return 0, 0, err
	}
	patch := turn.Artifact(name)
	if patch == nil {
		return 0, 0, fmt.Errorf("no %s came back", name)
	}
	if data, _ := patches.Data[patches.Patch](patch); data.FileCount != editedFiles+1 {
		return 0, 0, fmt.Errorf("%s says: %s", name, data.Summary)
	}
	return untilText, afterText, nil
}
