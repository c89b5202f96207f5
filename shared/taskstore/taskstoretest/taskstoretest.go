// Package taskstoretest checks a [taskstore.Store] against its contract.
package taskstoretest

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/shared/taskstore"
)

var contract = []struct {
	name string
	run  func(subject)
}{
	{"a task reads back as it was created", roundTrip},
	{"an id is taken once", uniqueIDs},
	{"owners see only their own tasks", ownership},
	{"names are arbitrary text", arbitraryText},
	{"status, history and metadata change", updates},
	{"artifacts are appended and replaced", artifacts},
	{"many chunks read back as one text", manyChunks},
	{"a finished task never changes", finality},
	{"values are not changed behind the caller", isolation},
	{"a view leaves things out", views},
	{"lists are paged, newest first", paging},
	{"a page does not move when tasks change", stablePaging},
	{"lists are filtered", filters},
	{"unfinished tasks are found", unfinished},
	{"push configs are kept", pushConfigs},
	{"tasks are written side by side", concurrency},
	{"receipts are kept for each owner", receipts},
	{"notifications wait in order for each config", notifications},
	{"a lost notification leaves only what is essential", lostNotification},
}

// Run checks what every store promises. It calls open for a new, empty store
// in each subtest. What only a [taskstore.Reliable] store promises is skipped for any other.
func Run(t *testing.T, open func(*testing.T) taskstore.Store) {
	t.Helper()
	for _, c := range contract {
		t.Run(c.name, func(t *testing.T) { c.run(subject{t, open(t)}) })
	}
}

// RunDurable checks what a store that outlives its process promises besides.
// It calls open twice with the same folder, and shut in between.
func RunDurable(t *testing.T, open func(t *testing.T, dir string) (store taskstore.Store, shut func())) {
	t.Helper()
	dir := t.TempDir()
	store, shut := open(t, dir)
	s := subject{t, store}
	s.ok(store.Create(t.Context(), owner, richTask()))
	s.create("parked", 1)
	s.apply("parked", chunk("a", "so "))
	s.apply("parked", chunk("a", "far"))
	s.apply("parked", become(a2a.TaskStateInputRequired, 2))
	s.create("done", 3)
	s.apply("done", chunk("a", "all"))
	s.apply("done", become(a2a.TaskStateCompleted, 4))
	config := pushConfig("parked", "hook", "one")
	s.ok(store.SetPushConfig(t.Context(), owner, config))
	checkReliable := s.leaveRecords()
	before := s.list(taskstore.Query{Limit: 10})
	shut()

	store, shut = open(t, dir)
	defer shut()
	s = subject{t, store}
	s.equal("the tasks", s.list(taskstore.Query{Limit: 10}), before)
	s.equal("the push configs", s.pushConfigs("parked"), []taskstore.PushConfig{config})
	s.equal("the unfinished tasks", s.unfinished(), []a2a.TaskID{"parked", "rich"})
	checkReliable(s)
	s.apply("parked", chunk("a", ", so good"))
	s.equal("the continued artifact", s.get("parked").Artifacts, []*a2a.Artifact{artifact("a", text("so far, so good"))})
	s.fails(store.Apply(t.Context(), owner, "done", chunk("a", "more")), taskstore.ErrFinished)
}

const owner = "alice"

// subject is the store under test, with shorthand for the calls that must work.
type subject struct {
	t *testing.T
	taskstore.Store
}

func (s subject) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s subject) fails(err, want error) {
	s.t.Helper()
	if !errors.Is(err, want) {
		s.t.Errorf("error = %v, want %v", err, want)
	}
}

// equal compares as a caller would see the values: in JSON.
func (s subject) equal(what string, got, want any) {
	s.t.Helper()
	if diff := cmp.Diff(s.onWire(want), s.onWire(got)); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s subject) onWire(value any) (decoded any) {
	s.t.Helper()
	encoded, err := json.Marshal(value)
	s.ok(err)
	s.ok(json.Unmarshal(encoded, &decoded))
	return decoded
}

func (s subject) create(id a2a.TaskID, milli int) {
	s.t.Helper()
	s.ok(s.Create(s.t.Context(), owner, newTask(id, "context", milli)))
}

func (s subject) apply(id a2a.TaskID, update taskstore.Update) {
	s.t.Helper()
	s.ok(s.Apply(s.t.Context(), owner, id, update))
}

func (s subject) get(id a2a.TaskID) *a2a.Task {
	s.t.Helper()
	task, err := s.Get(s.t.Context(), owner, id, taskstore.View{})
	s.ok(err)
	return task
}

func (s subject) list(query taskstore.Query) taskstore.Page {
	s.t.Helper()
	page, err := s.List(s.t.Context(), owner, query)
	s.ok(err)
	return page
}

func (s subject) pushConfigs(id a2a.TaskID) []taskstore.PushConfig {
	s.t.Helper()
	configs, err := s.PushConfigs(s.t.Context(), owner, id)
	s.ok(err)
	return append([]taskstore.PushConfig{}, configs...)
}

// at is a moment, in milliseconds from an arbitrary start.
func at(milli int) time.Time {
	return time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(milli) * time.Millisecond)
}

func newTask(id a2a.TaskID, contextID string, milli int) *a2a.Task {
	return &a2a.Task{
		ID:        id,
		ContextID: contextID,
		Status:    a2a.TaskStatus{State: a2a.TaskStateSubmitted, Timestamp: new(at(milli))},
		History:   []*a2a.Message{message("first")},
	}
}

// richTask has every kind of part, and every optional member.
func richTask() *a2a.Task {
	every := a2a.ContentParts{
		text("plain \x00 <\u2028> 語"),
		{Content: a2a.Data{Value: map[string]any{"list": []any{1.5, "two", nil}}}, MediaType: "application/json"},
		{Content: a2a.Raw{0, 1, 254, 255}, Filename: "a.bin", Metadata: map[string]any{"mode": "0644"}},
		{Content: a2a.URL("https://example.com/a.png"), MediaType: "image/png"},
	}
	task := newTask("rich", "context", 0)
	task.Status.Message = message("status")
	task.Metadata = map[string]any{"priority": 2.0}
	task.History = append(task.History, &a2a.Message{
		ID: "full", Role: a2a.MessageRoleAgent, TaskID: "rich", ContextID: "context", Parts: every,
		Extensions: []string{"urn:extension"}, ReferenceTasks: []a2a.TaskID{"other"}, Metadata: map[string]any{"k": true},
	})
	task.Artifacts = []*a2a.Artifact{{
		ID: "full", Name: "name", Description: "description", Parts: every,
		Extensions: []string{"urn:extension"}, Metadata: map[string]any{"k": "v"},
	}}
	return task
}

func text(s string) *a2a.Part { return &a2a.Part{Content: a2a.Text(s), MediaType: "text/plain"} }

func message(id string) *a2a.Message {
	return &a2a.Message{ID: id, Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{text(id)}}
}

func artifact(id a2a.ArtifactID, parts ...*a2a.Part) *a2a.Artifact {
	return &a2a.Artifact{ID: id, Parts: parts}
}

func chunk(id a2a.ArtifactID, s string) taskstore.Update {
	return taskstore.Update{Artifact: artifact(id, text(s)), Append: true}
}

func become(state a2a.TaskState, milli int) taskstore.Update {
	return taskstore.Update{Status: &a2a.TaskStatus{State: state, Timestamp: new(at(milli))}}
}

func pushConfig(task a2a.TaskID, id, token string) taskstore.PushConfig {
	return taskstore.PushConfig{Version: "0.3", PushConfig: a2a.PushConfig{
		TaskID: task, ID: id, URL: "https://example.com/hook", Token: token,
		Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "secret"},
	}}
}
