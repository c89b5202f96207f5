package agent

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/shared/parts"
)

// execute runs Execute on a fake clock, and describes each event with its time.
func execute(t *testing.T, stored *a2a.Task, limit time.Duration, content ...*a2a.Part) (events []string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		revisor := &Agent{StepDelay: 600 * time.Millisecond, Calls: zerolog.Nop()}
		req := &a2asrv.ExecutorContext{
			TaskID: "t", ContextID: "c", User: &a2asrv.User{}, StoredTask: stored,
			Message: a2a.NewMessage(a2a.MessageRoleUser, content...),
		}
		start := time.Now()
		for event, err := range revisor.Execute(ctx, req) {
			if err != nil {
				t.Fatal(err)
			}
			what := "task"
			switch event := event.(type) {
			case *a2a.TaskStatusUpdateEvent:
				what = strings.TrimPrefix(event.Status.State.String(), "TASK_STATE_")
			case *a2a.TaskArtifactUpdateEvent:
				what = event.Artifact.Name + ": " + parts.TextOf(event.Artifact.Parts)
			}
			events = append(events, time.Since(start).String()+" "+what)
		}
	})
	return events
}

func TestExecute(t *testing.T) {
	work := []string{"0s WORKING", "600ms WORKING", "1.2s text-stats: The text has 7 characters, 2 words and 1 sentence.", "1.2s COMPLETED"}
	for _, c := range []struct {
		name string
		got  []string
		want []string
	}{
		{"a text", execute(t, nil, time.Hour, parts.Text("one two")), append([]string{"0s task"}, work...)},
		{"a reply opens no second task", execute(t, &a2a.Task{}, time.Hour, parts.Text("one two")), work},
		{"parts and files do not run together",
			execute(t, &a2a.Task{}, time.Hour, parts.Text("one"), parts.File("b.txt", "text/plain", []byte("two"))), work},
		{"no parts", execute(t, nil, time.Hour), []string{"0s task", "0s INPUT_REQUIRED"}},
		{"white space", execute(t, nil, time.Hour, parts.Text(" \n\u3000")), []string{"0s task", "0s INPUT_REQUIRED"}},
		{"a link", execute(t, nil, time.Hour, a2a.NewFileURLPart("https://example.com/a.txt", "text/plain")), []string{"0s task", "0s REJECTED"}},
		{"too much", execute(t, nil, time.Hour, parts.Text(strings.Repeat("x", maxTextBytes+1))), []string{"0s task", "0s REJECTED"}},
		{"stopped in a step", execute(t, nil, time.Second, parts.Text("one two")), []string{"0s task", "0s WORKING", "600ms WORKING"}},
	} {
		if diff := cmp.Diff(c.want, c.got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}
