//go:build cluster

package upgrade_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/fakes/pgserver"
)

func TestTheReleasedProgramsStateMovesToPostgreSQL(t *testing.T) {
	harness.Need(t, "git")
	server, err := pgserver.New("fsync=off")
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	url, err := server.NewDatabase()
	must(t, err)
	in := newInstallation(t)
	in.unpack()
	env := in.env("").With(harness.Env{"ACP_DATABASE_URL": url, "ACP_BLOB_URL": t.TempDir()})

	const sums = "find acpbridge.db workspaces -type f -exec cksum {} + | sort"
	before := shell(t, in.state(), sums)
	if outcome := in.Run("acpbridge", env, "migrate"); outcome.Code != 0 || !strings.Contains(outcome.Stdout, "3 conversations, 6 tasks, 3 workspaces") {
		t.Fatalf("migrate ended with %+v", outcome)
	}
	equal(t, "the source", shell(t, in.state(), sums), before)
	equal(t, "the transcript", in.Transcript(env, "clone").Course(), "prompt answer(Done.) cost completed prompt answer(Before.) question")

	bridge := in.Start("acpbridge", env.With(harness.Env{"STATE_DIR": filepath.Join(in.root, "replica"), "ACP_REPO": filepath.Join(in.root, "repo")}))
	bridge.AwaitReady()
	var then, now struct{ Tasks, PushConfigs any }
	must(t, json.Unmarshal([]byte(shell(t, in.root, "cat shown.json")), &then))
	must(t, json.Unmarshal(in.shown(bridge), &now))
	equal(t, "the tasks and push configs", now, then)

	client := in.dial(bridge)
	list, err := client.ListTasks(harness.Context(t), &a2a.ListTasksRequest{ContextID: "clone"})
	must(t, err)
	parked, first := client.Get(list.Tasks[0].ID), client.Get(list.Tasks[1].ID)
	equal(t, "the reply's session", client.Send("green", harness.ReplyTo(parked)).Want(a2a.TaskStateCompleted).Session(), "resumed")
	harness.Eventually(t, "the stored webhook hears of the ending", func() bool { _, ok := in.completed.Load("clone"); return ok })
	sent := first.Task.History[0]
	again, err := client.SendMessage(harness.Context(t), &a2a.SendMessageRequest{Message: &a2a.Message{ID: sent.ID, Role: sent.Role, ContextID: "clone", Parts: sent.Parts}})
	must(t, err)
	equal(t, "the task of a stored message that is sent again", again.TaskInfo().TaskID, first.TaskID)
	next := client.Send(acpagent.Prompt(acpagent.PutFile("a.txt", "two\n")), harness.InContext("clone")).Want(a2a.TaskStateCompleted)
	equal(t, "one patch after the other", in.applied(first.Artifact("changes.patch"), next.Artifact("turn.patch")), "two\nkept\n\x00\xff")
}
