package admin

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/patches"
)

// taskWith is a task in a state, with an artifact or none.
type taskWith struct {
	state    a2a.TaskState
	artifact *a2a.Artifact
}

// apiWithTasks stores them as t0, t1 and so on.
func apiWithTasks(t *testing.T, key domain.Key, tasks ...taskWith) *API {
	t.Helper()
	store, err := sqlite.Open(t.Context(), t.TempDir(), "claude")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	for i, stored := range tasks {
		task := &a2a.Task{ID: a2a.TaskID(fmt.Sprint("t", i)), ContextID: key.ContextID, Status: a2a.TaskStatus{State: stored.state, Timestamp: new(time.UnixMilli(int64(i)))}}
		if stored.artifact != nil {
			task.Artifacts = append(task.Artifacts, stored.artifact)
		}
		if err := store.Create(t.Context(), key.Owner, task); err != nil {
			t.Fatal(err)
		}
	}
	agent := newAgent()
	agent.Open(Services{Tasks: store})
	return &API{Agents: []*Agent{agent}, Mcpbridge: "mcpbridge"}
}

func TestTheApplyLineIsOfferedOnlyWhereApplyWouldWork(t *testing.T) {
	patch := func(text string, data map[string]any) *a2a.Artifact {
		artifact := &a2a.Artifact{ID: "a", Name: patches.Changes}
		if text != "" {
			artifact.Parts = append(artifact.Parts, parts.Text(text))
		}
		artifact.Parts = append(artifact.Parts, a2a.NewDataPart(data))
		return artifact
	}
	const completed, canceled = a2a.TaskStateCompleted, a2a.TaskStateCanceled
	whole := patch("diff", map[string]any{"summary": "1 file changed"})
	for name, c := range map[string]struct {
		owner, asked string
		tasks        []taskWith
		want         string // the task, the line and the note
	}{
		"the latest":                {tasks: []taskWith{{completed, whole}, {completed, whole}, {a2a.TaskStateWorking, whole}}, want: "t1|mcpbridge apply t1|"},
		"one that changed nothing":  {asked: "t1", tasks: []taskWith{{completed, whole}, {completed, nil}, {completed, whole}}, want: "t0|mcpbridge apply t0|"},
		"none so far":               {asked: "t0", tasks: []taskWith{{completed, nil}, {completed, whole}}, want: "||"},
		"another caller's":          {owner: "bob", tasks: []taskWith{{completed, whole}}, want: "t0|mcpbridge apply t0|Run it with A2A_TOKEN set to the token of bob"},
		"cancelled":                 {asked: "t0", tasks: []taskWith{{canceled, whole}, {completed, whole}}, want: "t0||The task did not complete"},
		"cancelled, then completed": {tasks: []taskWith{{canceled, whole}, {completed, nil}}, want: "t0|mcpbridge apply t1|"},
		"withheld":                  {tasks: []taskWith{{completed, patch("", map[string]any{"withheld": true})}}, want: "t0||The patch was too large"},
		"withheld, by its summary":  {tasks: []taskWith{{completed, patch("", map[string]any{"summary": "it is withheld"})}}, want: "t0||The patch was too large"},
		"incomplete":                {tasks: []taskWith{{completed, patch("diff", map[string]any{"leftOutCount": 1.0})}}, want: "t0||The patch is incomplete"},
	} {
		t.Run(name, func(t *testing.T) {
			ref := domain.Ref{Agent: "claude", Key: domain.Key{Owner: c.owner, ContextID: "c"}}
			changes, err := apiWithTasks(t, ref.Key, c.tasks...).Changes(t.Context(), ref, a2a.TaskID(c.asked))
			got := fmt.Sprintf("%s|%s|%v", changes.Task, changes.Apply, cmp.Or(err, errors.New(changes.ApplyNote)))
			if got != c.want && (strings.HasSuffix(c.want, "|") || !strings.HasPrefix(got, c.want)) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAScratchTasksChangesAreItsFilesAndOnlyItsOwners(t *testing.T) {
	ref := domain.Ref{Agent: "claude", Key: domain.Key{ContextID: "c"}}
	api := apiWithTasks(t, ref.Key, taskWith{a2a.TaskStateCompleted, &a2a.Artifact{ID: "a", Name: domain.FilesArtifact, Parts: a2a.ContentParts{
		parts.File("a.bin", "image/png", []byte{0xff, 0}), parts.File("empty", parts.MediaText, nil), a2a.NewDataPart(map[string]any{"deleted": []any{"b"}, "deletedCount": 1.0}),
	}}})
	changes, err := api.Changes(t.Context(), ref, "")
	if got := fmt.Sprint(changes.Files, changes.Apply, err); got != "&{[{a.bin image/png [255 0]} {empty text/plain []}] [b] 1 [] 0}<nil>" {
		t.Errorf("got %s", got)
	}
	_, noTask := api.Changes(t.Context(), ref, "t1")
	ref.Owner = "bob"
	if _, err := api.Changes(t.Context(), ref, "t0"); !errors.Is(err, ErrNotFound) || !errors.Is(noTask, ErrNotFound) {
		t.Errorf("another caller's gave %v, and an unknown task %v", err, noTask)
	}
}
