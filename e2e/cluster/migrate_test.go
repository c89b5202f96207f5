//go:build cluster

package cluster_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func wantCommand(t *testing.T, outcome harness.Outcome, code int, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if outcome.Code != code || !strings.Contains(outcome.Stdout+outcome.Stderr, phrase) {
			t.Fatalf("want the exit code %d and %q, got %+v", code, phrase, outcome)
		}
	}
}

func TestALoneBridgesWorkGoesOnAtTheReplicas(t *testing.T) {
	t.Parallel()
	var open, delivered atomic.Bool
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !open.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if strings.Contains(string(body), string(a2a.TaskStateCanceled)) {
			delivered.Store(true)
		}
	}))
	defer webhook.Close()
	c := cluster.Start(t, cluster.Config{Env: harness.Env{"A2A_PUSH_HOSTS": webhook.Listener.Addr().String()}})
	run := func(args ...string) harness.Outcome { return c.Run("acpbridge", c.Settings(), args...) }
	lone := c.Start("acpbridge", c.Settings().With(harness.Env{"ACP_DATABASE_URL": "", "ACP_BLOB_URL": ""}))
	client := lone.A2A()
	client.Send("plum "+acpagent.Prompt(acpagent.PutFile("a.txt", "kept"), acpagent.Say("Done.")), harness.InContext("files")).Want(a2a.TaskStateCompleted)
	parked := client.Send(acpagent.Prompt(acpagent.Ask("Which colour?", "red", "green")), harness.InContext("parked")).Want(a2a.TaskStateInputRequired)
	hooked := client.Send(acpagent.Prompt(acpagent.Ask("Which?", "a")), harness.InContext("hooked")).Want(a2a.TaskStateInputRequired)
	_, err := client.CreateTaskPushConfig(harness.Context(t), &a2a.PushConfig{TaskID: hooked.TaskID, ID: "hook", URL: webhook.URL})
	must(t, err)
	client.Cancel(hooked.TaskID)
	running := client.Begin(acpagent.Prompt(acpagent.Say("Begun."), acpagent.WaitForCancel()), harness.InContext("busy")).UntilAnswer("Begun.")
	queued := client.Begin(acpagent.Prompt(acpagent.Say("Queued.")), harness.InContext("busy")).UntilState(a2a.TaskStateSubmitted)

	wantCommand(t, run("migrate"), 1, "another acpbridge is using this folder")
	wantCommand(t, run("prune", "--older-than", "0"), 1, "no replica")
	lone.Kill()
	open.Store(true)
	wantCommand(t, run("conversations"), 0, "No conversations in the database")
	wantCommand(t, run("migrate", "--dry-run"), 0, "Would copy 4 conversations, 5 tasks")
	equal(t, "the tasks after a dry run", c.SQL("SELECT count(*) FROM tasks"), "0")

	beside := c.Add(harness.Env{"STATE_DIR": c.StateDir})
	beside.AwaitStderr("has not been copied to PostgreSQL")
	wantCommand(t, run("migrate"), 0, "Copied and read back 4 conversations, 5 tasks, 4 workspaces")
	client = c.Add().A2A()
	client.Await(running.TaskID).Want(a2a.TaskStateCompleted)
	equal(t, "the queued task's answer", client.Await(queued.TaskID).Answer(), "Queued.")
	equal(t, "the reply's session", client.Send("green", harness.ReplyTo(parked)).Want(a2a.TaskStateCompleted).Session(), "resumed")
	said := client.Send(acpagent.Prompt(acpagent.Shell("cat a.txt"), acpagent.Say("{{result}}|{{history}}")), harness.InContext("files")).Want(a2a.TaskStateCompleted).Answer()
	equal(t, "whether the agent has its file and its memory, in "+said, strings.HasPrefix(said, "kept|") && strings.Contains(said, "plum"), true)
	harness.Eventually(t, "the waiting notification arrives", delivered.Load)

	wantCommand(t, run("migrate"), 0, "Copied and read back 0 conversations", "nothing new in SQLite: 4 conversations")
	wantCommand(t, run("conversations"), 0, "parked", "hooked")
	equal(t, "the transcript's prompts", len(c.Transcript(c.Settings(), "files").Of("prompt")), 2)
	wantCommand(t, run("prune", "--older-than", "0"), 0, "Removed context files")
	wantCommand(t, run("migrate"), 0, "Copied and read back 0 conversations", "not brought back")

	beside.Stop()
	lone.Restart()
	lone.A2A().Send("green", harness.ReplyTo(parked)).Want(a2a.TaskStateCompleted)
}
