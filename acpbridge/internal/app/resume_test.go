package app

import (
	"database/sql"
	"path/filepath"
	"slices"
	"testing"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

// These moments are too short to aim a signal at, so the test takes a finished task back to each.
func TestATaskThatWasKilledAsItEndedIsNotPromptedAgain(t *testing.T) {
	f := start(t, fake.Script{})
	const reopen = `UPDATE tasks SET state = 'TASK_STATE_WORKING', status = json_set(status, '$.state', 'TASK_STATE_WORKING') WHERE context_id = ?1`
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
	db, err := sql.Open("sqlite", filepath.Join(f.dir, "state/acpbridge/custom/acpbridge.db"))
	f.must(err)
	for _, m := range moments {
		_, err := db.ExecContext(f.ctx, reopen+";"+m.change, m.name)
		f.must(err)
	}
	f.must(db.Close())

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
