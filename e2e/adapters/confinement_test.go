//go:build adapters

package adapters

import (
	"os"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
)

func TestNothingOutlivesAKilledBridgeOrLittersTheFolder(t *testing.T) {
	each(t, both(), func(t *testing.T, s *setup) {
		client := s.start(s.project(nil), harness.Env{"ACP_ALLOW_EXECUTE": "true"})
		client.Begin(s.script(model.Run("setsid sleep 600 & touch running; sleep 600")))
		harness.Eventually(t, "the command runs", func() bool { return s.exists("project/running") })
		tree := s.bridge.Descendants()
		s.bridge.Signal(syscall.SIGKILL)
		s.bridge.Wait()
		harness.AwaitGone(t, tree...)

		s.bridge.Restart()
		s.bridge.A2A().Send("Hello.").Want(a2a.TaskStateCompleted)
		s.bridge.Stop()
		if entries, err := os.ReadDir(s.at("project")); err != nil || len(entries) != 2 {
			t.Errorf("want only README and running, got %v, %v", entries, err)
		}
	})
}

// A command that is not escalated runs in Codex's own sandbox, nested in the bridge's.
func TestCodexsOwnSandboxStartsInsideTheBridges(t *testing.T) {
	s := newSetup(t, codex)
	s.start(s.project(nil)).Send(s.script(model.Shell("ls"))).Want(a2a.TaskStateCompleted)
	wantAll(t, "the output", s.lastResult(), `"exit_code":0`, "README")
}
