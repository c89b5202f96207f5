//go:build adapters

package adapters

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestAMessageSteersATurnWhileItsCommandRuns(t *testing.T) {
	each(t, both(), func(t *testing.T, s *setup) {
		client := s.start(s.project(nil), harness.Env{"ACP_ALLOW_EXECUTE": "true"})
		const command = "touch started; until test -e on; do sleep 0.1; done"
		turn := client.Begin(s.script(model.Run(command), model.Say("Straight on.")))
		harness.Eventually(t, "the command runs", func() bool { return s.exists("project/started") })
		steered := client.Begin(s.script(model.Say("Turned.")), harness.ReplyTo(turn))
		harness.Check(t, os.WriteFile(filepath.Join(s.at("project"), "on"), nil, 0o600))

		for _, seen := range []*harness.Turn{steered, turn} {
			wantAll(t, "the answer", seen.Finish().Want(a2a.TaskStateCompleted).Answer(), "Turned.")
		}
		if prompts, history := len(s.bridge.Log("calls", "prompt.start")), client.Get(turn.TaskID).Task.History; prompts != 1 || len(history) != 2 {
			t.Errorf("%d prompts, and the history %v", prompts, history)
		}
		if first := parts.MessageText(turn.Progress("tool")[0]); !strings.Contains(first, "touch started") {
			t.Errorf("the command was first shown as %q", first)
		}
	})
}
