package main

import (
	"encoding/json"
	"regexp"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/history"
	"github.com/ambassy/ambassy/shared/parts"
)

// witness has the database note each change to a task. The note commits with the change, or not at all.
const witness = `
CREATE TABLE witnessed (
	seq          bigint GENERATED ALWAYS AS IDENTITY,
	time         timestamptz DEFAULT clock_timestamp(),
	writer       text DEFAULT current_setting('application_name'),
	conversation text,
	task         text,
	state        text
);
CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	INSERT INTO witnessed (conversation, task, state) VALUES (convert_from(NEW.context_id, 'UTF8'), NEW.id, NEW.state);
	RETURN NULL;
END $$;
CREATE TRIGGER witness AFTER INSERT OR UPDATE OF state, status, checkpoint, position ON tasks FOR EACH ROW EXECUTE FUNCTION witness();`

func (r *trial) readWrites() {
	harness.Check(r.t, json.Unmarshal([]byte(r.cluster.SQL("SELECT coalesce(json_agg(w ORDER BY seq), '[]') FROM witnessed w")), &r.history.Writes))
}

var jobName = regexp.MustCompile(`job-\d+`)

// readStore gives each task that the cluster lists to its job.
func (r *trial) readStore() {
	jobs := map[string]*history.Job{}
	for _, j := range r.history.Jobs {
		jobs[j.Name], j.Stored = j, map[a2a.TaskID]history.Event{}
	}
	for request := (&a2a.ListTasksRequest{PageSize: 100, IncludeArtifacts: true, HistoryLength: new(100)}); ; {
		var page *a2a.ListTasksResponse
		harness.Eventually(r.t, "the tasks are listed", func() bool {
			var err error
			page, err = r.client.ListTasks(harness.Context(r.t), request)
			return err == nil
		})
		for _, task := range page.Tasks {
			jobs[jobName.FindString(parts.MessageText(task.History[0]))].Stored[task.ID] = history.EventOf(task)
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return
		}
	}
}

// readRecord takes the agents' acts, and finds the agents that each frozen replica had.
func (r *trial) readRecord() {
	record := r.cluster.Agent.Record()
	r.history.Acts = actsIn(record)
	for _, start := range record.Starts() {
		replica, _ := start.Getenv(replicaVariable)
		for i, f := range r.history.Faults {
			if f.Kind == freeze && f.Replica == replica && start.Time.Before(f.Until) {
				r.history.Faults[i].Unattended = append(r.history.Faults[i].Unattended, start.Start)
			}
		}
	}
}
