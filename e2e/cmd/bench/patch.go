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
			repository := filepath.Join(harness.New(s).Dir, "large")
			harness.Check(s, generateRepository(s.Context(), repository, s.files))
			harness.Check(s, os.WriteFile(filepath.Join(repository, ".git", "info", "exclude"), []byte("*.log\n"), 0o600))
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

// editIn holds a conversation of two turns for each sample.
func (s *setup) editIn(repository string) side {
	return func(ctx context.Context) (sample []float64, err error) {
		bridge := s.acpbridge(harness.Env{"ACP_WARM": "0", "ACP_REPO": repository})
		defer bridge.Stop()
		for n, name := range []string{patches.Changes, patches.Turn} {
			text := fmt.Sprintln("package turn", n)
			steps := []acpagent.Step{acpagent.PutFile(fmt.Sprint("new", n), text), acpagent.PutFile("build.log", text)}
			for i := range editedFiles {
				steps = append(steps, acpagent.PutFile(generatedFile(i*s.files/editedFiles), text))
			}
			request := harness.Message(acpagent.Prompt(append(steps, acpagent.Say("done"))...), harness.InContext("edits"))

			var said time.Time
			turn := &harness.Turn{}
			for event, err := range bridge.A2A().SendStreamingMessage(ctx, request) {
				if err != nil {
					return nil, err
				}
				if turn.Add(event); said.IsZero() && turn.Answer() != "" {
					said = time.Now()
				}
			}
			sample = append(sample, milliseconds(time.Since(said)))
			if err := exact(turn.State(), turn.Answer(), "done"); err != nil {
				return nil, err
			}
			patch := turn.Artifact(name)
			if patch == nil {
				return nil, fmt.Errorf("no %s came back", name)
			}
			if data, _ := patches.Data[patches.Patch](patch); data.FileCount != editedFiles+1 {
				return nil, fmt.Errorf("%s says: %s", name, data.Summary)
			}
		}
		return sample, nil
	}
}
