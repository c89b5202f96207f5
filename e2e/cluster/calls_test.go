//go:build cluster

package cluster_test

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestAnyReplicaTakesAnyCall(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Replicas: 2})
	one, other := c.Replicas[0].A2A(), c.Replicas[1].A2A()

	sent := one.Begin(acpagent.Prompt(acpagent.Say("first "), acpagent.Wait("go"), acpagent.Say("second"))).UntilAnswer("first")
	followed := other.Subscribe(sent.TaskID)
	next := other.Begin(acpagent.Prompt(acpagent.Say("third")), harness.InContext(sent.ContextID))
	c.Agent.Open("go")
	equal(t, "the answer at the holder", sent.Finish().Want(a2a.TaskStateCompleted).Answer(), "first second")
	equal(t, "the answer at the other", followed.Finish().Want(a2a.TaskStateCompleted).Answer(), "first second")
	equal(t, "the next answer", next.Finish().Want(a2a.TaskStateCompleted).Answer(), "third")
	equal(t, "the sessions that were restored", len(c.Agent.Record().Received("session/resume")), 0)
}
