//go:build cluster

package cluster_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestADrainingReplicaServesUntilItsTurnsHaveEnded(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Replicas: 2, Script: gated, Env: patient.With(harness.Env{"SHUTDOWN_TIMEOUT_MS": "300000"})})
	leaving, staying, caller := c.Replicas[0], c.Replicas[1], c.Replicas[0].A2A()
	parked := caller.Send(acpagent.Prompt(acpagent.Ask("Which?"))).Want(a2a.TaskStateInputRequired)
	running := caller.Begin("work").UntilAnswer("begun")

	leaving.Signal(syscall.SIGTERM)
	leaving.AwaitStderr("hands over")
	status, _ := leaving.Get("/readyz")
	equal(t, "/readyz", status, http.StatusServiceUnavailable)
	harness.Eventually(t, "the parked task has moved", func() bool { return c.Holder(parked) == staying })
	caller.Send(acpagent.Prompt(acpagent.Say("answered")), harness.ReplyTo(parked)).Want(a2a.TaskStateCompleted)
	if c.Holder(caller.Send(acpagent.Prompt(acpagent.Say("new"))).Want(a2a.TaskStateCompleted)) != staying {
		t.Error("a new conversation has not gone to the replica that stays")
	}

	c.Agent.Open("go")
	equal(t, "the answer", running.Finish().Want(a2a.TaskStateCompleted).Answer(), "begun ended")
	equal(t, "the exit code", leaving.Wait(), 0)
	equal(t, "the replicas", c.SQL("SELECT count(*) FROM replicas"), "1")

	// SIGUSR1 does not wait for the tasks of others.
	busy := c.Add()
	stalled := busy.A2A().Begin(acpagent.Prompt(acpagent.Say("begun"), acpagent.WaitForCancel())).UntilAnswer("begun")
	staying.Signal(syscall.SIGUSR1)
	equal(t, "the exit code", staying.Wait(), 1)
	busy.A2A().Cancel(stalled.TaskID).Want(a2a.TaskStateCanceled)
}

func TestATurnOutlastsARollingUpgrade(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Replicas: 1, Script: gated, Env: patient.With(harness.Env{"SHUTDOWN_TIMEOUT_MS": "8000"})})
	running := c.Replicas[0].A2A().Begin("work").UntilAnswer("begun")
	queued := c.Replicas[0].A2A().Begin(acpagent.Prompt(acpagent.Say("next")), harness.InContext(running.ContextID))
	for i := range 2 { // once more than a task goes on after a loss
		c.Add()
		c.Replicas[i].Stop()
		awaitAttempts(c, i+2)
	}
	c.Agent.Open("go")
	last := c.Replicas[2].A2A()
	equal(t, "the endings in the answer", strings.Count(last.Await(running.TaskID).Want(a2a.TaskStateCompleted, harness.WentOn).Answer(), "ended"), 1)
	equal(t, "the next answer", last.Await(queued.TaskID).Want(a2a.TaskStateCompleted).Answer(), "next")
	equal(t, "the sessions that were restored", len(c.Agent.Record().Received("session/resume")), 2)
}
