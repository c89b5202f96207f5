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
	each(t, both(), func(t *testing.T, s *setup) {
		noFake := harness.Env{"ACP_COMMAND": "", "ACP_MODE": "", "ACP_CONFINE_WRITE": "", "ACP_LATE_TEXT_MS": ""}
		c := cluster.Start(t, cluster.Config{Replicas: 1, Server: server, Env: s.env.With(noFake)})
		words, in := []string{"quince", "medlar", "sloe"}, harness.InContext("moving")
		var said []string
		for i, word := range words {
			if i > 0 { // by a kill, so that only the save at the end of the turn counts
				c.Replicas[i-1].Kill()
				c.SQL("UPDATE replicas SET expires = now()")
				c.Add()
			}
			request := s.script(model.Run("echo "+word+" >>fruit.txt; cat fruit.txt"), model.Say("The word is "+word+"."))
			turn := c.Replicas[i].A2A().Send(request, in).Want(a2a.TaskStateCompleted)
			if i > 0 && turn.Session() != "resumed" {
				t.Fatalf("the session is %s: %s", turn.Session(), turn.StatusText())
			}
			var memory strings.Builder
			for _, message := range s.lastRequest().Messages {
				memory.WriteString(message.Text + "\n")
			}
			wantAll(t, "the request to the model", memory.String(), said...)
			wantAll(t, "the command's output", s.lastResult(), words[:i+1]...)
			said = append(said, request, turn.Answer())
		}
	})
}
