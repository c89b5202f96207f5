//go:build adapters

package adapters

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
)

func TestAFirstTurnGoesOnAfterTheBridgeIsKilled(t *testing.T) {
	each(t, both(), func(t *testing.T, s *setup) {
		client := s.start()
		request := s.script(model.Run("echo half >half.txt"), model.Step{Say: []string{"So far."}, Stall: true})
		s.model.Add(model.Script{When: "Go on from where you were", Steps: []model.Step{model.Read(".attachments/interrupted-task.md"), model.Say("The rest.")}})
		running := client.Begin(request).UntilAnswer("So far.")
		client.Get(running.TaskID) // a read writes out the chunks that are waiting
		harness.Eventually(t, "the agent has stored its command", func() bool {
			return s.Run(harness.Need(t, "grep"), nil, "-rqs", "--include=*.jsonl", "half.txt", filepath.Join(s.StateDir, "acpbridge")).Code == 0
		})
		s.bridge.Kill()
		s.bridge.Restart()

		ended := s.bridge.A2A().Await(running.TaskID).Want(a2a.TaskStateCompleted, harness.WentOn)
		if files := ended.Artifact("files"); ended.Answer() != "So far.\n\nThe rest." || files == nil || len(files.Parts) != 1 || files.Parts[0].Filename != "half.txt" {
			t.Errorf("the answer is %q, and the files are %v", ended.Answer(), files)
		}
		wantAll(t, "the file that the agent read", s.lastResult(), request, "So far.")
		asked := 0
		for _, message := range s.lastRequest().Messages {
			if message.Role == model.User {
				asked += strings.Count(message.Text, request)
			}
		}
		if asked != 1 {
			t.Errorf("the model has the request %d times", asked)
		}
	})
}
