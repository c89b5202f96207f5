package app

import (
	"database/sql"
	"path/filepath"
	"slices"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
)

// reopen takes back the endings of a context's tasks, and makes a further change. The bridge is stopped.
func (f *fixture) reopen(contextID, change string) {
	f.t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(f.dir, "state/acpbridge/custom/acpbridge.db"))
	f.must(err)
	_, err = db.ExecContext(f.ctx, `UPDATE tasks SET state = 'TASK_STATE_WORKING', status = json_set(status, '$.state', 'TASK_STATE_WORKING')
		WHERE context_id = ?1;`+change, contextID)
	f.must(err)
	f.must(db.Close())
}

// These moments are too short to aim a signal at, so the test takes a finished task back to each.
func TestATaskThatWasKilledAsItEndedIsNotPromptedAgain(t *testing.T) {
	f := start(t, fake.Script{})
	moments := []struct {
		name, change, failure string
		more                  []fake.Step
		task                  *task
	}{
		{name: "before its ending"},
		{name: "before its files", change: `DELETE FROM pieces WHERE body ->> 'name' = 'files' AND task IN (SELECT seq FROM tasks WHERE context_id = ?1)`},
		{name: "after a failure", more: []fake.Step{fake.Fail(-32603, "out of luck", nil)}, failure: "out of luck"},
		{name: "under an older version", change: `UPDATE tasks SET checkpoint = '{"unknown":true}' WHERE context_id = ?1`, failure: "kept no record"},
	}
	for i, m := range moments {
		k := f.send(m.name, append([]fake.Step{fake.PutFile("work.txt", "done"), fake.Say("all of it")}, m.more...)...)
		for moments[i].task = k; k.read(); {
		}
	}
	f.stop()
	for _, m := range moments {
		f.reopen(m.name, m.change)
	}

	f.run()
	for _, m := range moments {
		if m.failure != "" {
			m.task.awaitStored(failed).want(failed, m.failure).wantAnswer("all of it")
			continue
		}
		var content []string
		for _, artifact := range m.task.awaitStored(done).wantAnswer("all of it").artifacts.Artifacts() {
			for _, part := range artifact.Parts {
				content = append(content, artifact.Name+" "+part.Filename)
			}
		}
		if want := []string{"acp-answer ", "acp-answer ", "files work.txt"}; !slices.Equal(content, want) {
			t.Errorf("killed %s, the task has the parts %q, want %q", m.name, content, want)
		}
	}
	if prompts := len(f.record().Prompts()); prompts != len(moments) {
		t.Errorf("%d tasks took %d prompts", len(moments), prompts)
	}
}

func TestMisplacedOptionsAreRefusedAfterAKillToo(t *testing.T) {
	f := start(t, fake.Script{})
	var tasks []*task
	for _, info := range []a2a.TaskInfo{{ContextID: "c"}, f.sendText("c", "").want(a2a.TaskStateInputRequired).info} {
		result, err := f.client.SendMessage(f.ctx, &a2a.SendMessageRequest{
			Message:  a2a.NewMessageForTask(a2a.MessageRoleUser, info, parts.Text("look, and do not touch")),
			Metadata: map[string]any{options.URI: map[string]any{"readOnly": true}},
		})
		f.must(err)
		tasks = append(tasks, &task{fixture: f, info: result.TaskInfo()})
	}
	f.stop()
	f.reopen("c", "")
	f.run()
	for _, k := range tasks {
		var stored *task
		f.eventually("the task ends", func() bool { stored = k.stored(); return stored.status.State.Terminal() })
		stored.want(a2a.TaskStateRejected, "not of the request")
	}
}

func TestAGapInAnAnswerFailsItsTaskAfterARestartToo(t *testing.T) {
	f := start(t, fake.Script{Turns: [][]fake.Step{{fake.Say("the rest")}}})
	damaged := fake.Junk(notChunk[:len(notChunk)-1])
	badFile := fake.Update(`{"sessionUpdate":"agent_message_chunk","content":{"type":"image","mimeType":"image/png","data":"?"}}`)
	gaps := map[string]*task{
		"may lack a part": f.send("a", damaged, fake.Say("so far"), fake.Stall()).until("so far"),
		"lacks a file":    f.send("b", badFile, fake.Say("so far"), fake.Stall()).until("so far"),
	}
	parked := f.send("c", damaged, fake.Ask("Which colour?", "red", "green")).want(a2a.TaskStateInputRequired)
	f.stop()
	f.run()
	for reason, k := range gaps {
		var stored *task
		f.eventually("the task ends", func() bool { stored = k.stored(); return stored.status.State.Terminal() })
		stored.want(failed, reason).wantAnswer("so far\n\nthe rest")
	}
	parked.reply(parts.Text("red")).want(failed, "may lack a part")
}
