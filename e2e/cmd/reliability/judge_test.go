package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/shared/parts"
)

// soundJob is a job whose task ended in this way for everybody.
func soundJob(state a2a.TaskState, status, answer string) *job {
	j := &job{name: "job-1", ids: map[a2a.TaskID]bool{"t": true}, prompts: 1, wrote: true}
	info, stored := a2a.TaskInfo{TaskID: "t", ContextID: "c"}, &harness.Turn{}
	artifact := func(name string, content ...*a2a.Part) a2a.Event {
		return &a2a.TaskArtifactUpdateEvent{TaskID: "t", ContextID: "c", Artifact: &a2a.Artifact{ID: a2a.ArtifactID(name), Name: name, Parts: content}}
	}
	working := a2a.NewStatusUpdateEvent(info, a2a.TaskStateWorking, nil)
	working.Status.Timestamp = new(time.Unix(1, 0))
	for _, event := range []a2a.Event{
		working,
		artifact("acp-answer", parts.Text(answer), a2a.NewDataPart(map[string]any{})),
		artifact("files", parts.File(j.name, "text/plain", []byte("done"))),
		a2a.NewStatusUpdateEvent(info, state, a2a.NewMessage(a2a.MessageRoleAgent, parts.Text(status))),
	} {
		body, _ := json.Marshal(a2a.StreamResponse{Event: event})
		j.pushed = append(j.pushed, body, body)
		stored.Add(event)
	}
	j.stored, j.endings = []*harness.Turn{stored}, []ending{endingOf(stored)}
	return j
}

// On a sound product the run would pass with no checks at all. This shows that each can fail.
func TestJudge(t *testing.T) {
	const completed, failed = a2a.TaskStateCompleted, a2a.TaskStateFailed
	whole := new(job).answer()
	for i, c := range []struct {
		fault  string
		change func(*job)
	}{
		{"", func(*job) {}},
		{"", func(j *job) { *j = *soundJob(completed, harness.WentOn, "0\n1\n\n[turn 2]"); j.goOns = 1 }},
		{"", func(j *job) { *j = *soundJob(failed, noSession, "") }},
		{"lost", func(j *job) { j.stored = nil }},
		{"2 stored tasks", func(j *job) { j.stored = append(j.stored, j.stored[0]) }},
		{"told of 2", func(j *job) { j.ids["other"] = true }},
		{"ran twice", func(j *job) { j.prompts = 2 }},
		{"ran twice", func(j *job) { j.replies = 2 }},
		{"ran twice", func(j *job) { j.goOns = 2 }},
		{"after a later task", func(j *job) { j.overtaken = true }},
		{"its caller saw", func(j *job) { j.endings[0].state = failed }},
		{"ended as", func(j *job) { j.prompts = 0 }},
		{"ended as", func(j *job) { j.goOns = 1 }},
		{"ended as", func(j *job) { *j = *soundJob(a2a.TaskStateCanceled, "", whole) }},
		{"ended as", func(j *job) { *j = *soundJob(failed, "restarted", whole) }},
		{"ended as", func(j *job) { *j = *soundJob(failed, noSession, ""); j.afterCompleted = true }},
		{"never said", func(j *job) { *j = *soundJob(completed, "", "0\n"+whole) }},
		{"cut short", func(j *job) { *j = *soundJob(completed, "", "0\n") }},
		{"its file 0 times", func(j *job) { j.name = "job-2" }},
		{"out of order", func(j *job) { slices.Reverse(j.pushed) }},
		{"its webhook was told", func(j *job) { j.pushed = j.pushed[:6] }},
		{"its webhook was told", func(j *job) { j.pushed = j.pushed[4:] }},
	} {
		j := soundJob(completed, "", whole)
		c.change(j)
		if err := j.judge(); (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("case %d: got the fault %v; want %q", i, err, c.fault)
		}
	}
}
