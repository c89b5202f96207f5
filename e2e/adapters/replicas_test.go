//go:build adapters && cluster

package adapters

import (
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
	"github.com/ambassy/ambassy/fakes/pgserver"
)

func TestAnotherReplicaGoesOnWithTheSameFilesAndMemory(t *testing.T) {
	server, err := pgserver.New("fsync=off")
	harness.Check(t, err)
	t.Cleanup(func() { _ = server.Close() })
	each(t, all(), func(t *testing.T, s *setup) {
		c := cluster.Start(t, cluster.Config{Replicas: 1, Server: server, Env: s.env.With(harness.Env{"ACP_COMMAND": "", "ACP_MODE": "", "ACP_CONFINE_WRITE": "", "ACP_LATE_TEXT_MS": ""})})
		request := s.script(model.Run("echo plum >fruit.txt"), model.Say("The word is quince."))
		first := c.Replicas[0].A2A().Send(request).Want(a2a.TaskStateCompleted)
		t.Log(s.Run("/bin/sh", nil, "-c", "cd "+c.Replicas[0].Fixture.StateDir+"/acpbridge/*/cache/workspaces/*/private; find agent home -type f -printf '%s %p\n' | grep -v skills/ | head -70").Stdout, c.SQL("SELECT bytes FROM saves"))
		c.Replicas[0].Kill() // so only the save at the end of the turn counts
		c.SQL("UPDATE replicas SET expires = now()")

		second := c.Add().A2A().Send(s.script(model.Run("cat fruit.txt"), model.Say("Done.")), harness.InContext(first.ContextID)).Want(a2a.TaskStateCompleted)
		if second.Session() != "resumed" {
			t.Errorf("the session is %s: %s", second.Session(), second.StatusText())
		}
		var memory strings.Builder
		for _, message := range s.lastRequest().Messages {
			memory.WriteString(message.Text + "\n")
		}
		wantAll(t, "the second replica's request", memory.String(), request, "The word is quince.")
		wantAll(t, "the command's output", s.lastResult(), "plum")
	})
}
