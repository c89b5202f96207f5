package taskstoretest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/shared/taskstore"
)

func roundTrip(s subject) {
	s.ok(s.Create(s.t.Context(), owner, richTask()))
	s.equal("the task", s.get("rich"), richTask())
}

func uniqueIDs(s subject) {
	s.create("t", 0)
	s.fails(s.Create(s.t.Context(), owner, newTask("t", "other", 1)), taskstore.ErrExists)
	s.fails(s.Create(s.t.Context(), "bob", newTask("t", "other", 1)), taskstore.ErrExists)
	s.equal("the task", s.get("t"), newTask("t", "context", 0))
}

func ownership(s subject) {
	ctx := s.t.Context()
	s.create("t", 0)
	config := pushConfig("t", "hook", "one")
	s.ok(s.SetPushConfig(ctx, owner, config))
	for _, c := range []struct {
		owner string
		id    a2a.TaskID
	}{{"bob", "t"}, {"", "t"}, {"Alice", "t"}, {owner, "unknown"}} {
		_, err := s.Get(ctx, c.owner, c.id, taskstore.View{})
		s.fails(err, taskstore.ErrNotFound)
		s.fails(s.Apply(ctx, c.owner, c.id, chunk("a", "x")), taskstore.ErrNotFound)
		s.fails(s.Apply(ctx, c.owner, c.id, become(a2a.TaskStateCanceled, 1)), taskstore.ErrNotFound)
		s.fails(s.SetPushConfig(ctx, c.owner, pushConfig(c.id, "hook", "two")), taskstore.ErrNotFound)
		_, err = s.PushConfigs(ctx, c.owner, c.id)
		s.fails(err, taskstore.ErrNotFound)
		s.fails(s.DeletePushConfig(ctx, c.owner, c.id, "hook"), taskstore.ErrNotFound)
	}
	for _, stranger := range []string{"bob", ""} {
		page, err := s.List(ctx, stranger, taskstore.Query{ContextID: "context", Limit: 10})
		s.ok(err)
		s.equal("a stranger's tasks and total", []int{len(page.Tasks), page.Total}, []int{0, 0})
	}
	s.equal("the task", s.get("t"), newTask("t", "context", 0))
	s.equal("its push configs", s.pushConfigs("t"), []taskstore.PushConfig{config})
}

func arbitraryText(s subject) {
	names := []string{"%", "_", "a", "A", "a\x00b", "a\x00c", "' OR 1=1 --", "../..", "1", "01", "語", strings.Repeat("long", 25_000)}
	for i, name := range names {
		s.ok(s.Create(s.t.Context(), owner, newTask(a2a.TaskID("context"+strconv.Itoa(i)), name, 0)))
		s.ok(s.Create(s.t.Context(), name, newTask(a2a.TaskID("owner"+strconv.Itoa(i)), "context", 0)))
	}
	for i, name := range names {
		page := s.list(taskstore.Query{ContextID: name, Limit: 10})
		s.equal("the context's tasks", page.Tasks, []*a2a.Task{newTask(a2a.TaskID("context"+strconv.Itoa(i)), name, 0)})
		page, err := s.List(s.t.Context(), name, taskstore.Query{Limit: 10})
		s.ok(err)
		s.equal("the owner's tasks", ids(page), []a2a.TaskID{a2a.TaskID("owner" + strconv.Itoa(i))})
	}
}

func updates(s subject) {
	s.create("t", 0)
	want := newTask("t", "context", 0)
	for i, state := range []a2a.TaskState{a2a.TaskStateWorking, a2a.TaskStateWorking, a2a.TaskStateInputRequired} {
		update := become(state, i+1)
		update.Status.Message = message("step " + strconv.Itoa(i))
		s.apply("t", update)
		want.Status = *update.Status
		s.equal("the task after a status", s.get("t"), want)
	}

	s.apply("t", taskstore.Update{Metadata: map[string]any{"kept": "old", "changed": "old"}})
	reply := become(a2a.TaskStateWorking, 9)
	reply.History = []*a2a.Message{message("question"), message("answer")}
	reply.Metadata = map[string]any{"changed": "new"}
	reply.Artifact = artifact("a", text("x"))
	s.apply("t", reply)
	s.apply("t", taskstore.Update{})
	want.Status = *reply.Status
	want.History = append(want.History, reply.History...)
	want.Metadata = map[string]any{"kept": "old", "changed": "new"}
	want.Artifacts = []*a2a.Artifact{reply.Artifact}
	s.equal("the task after an update of everything", s.get("t"), want)
}

func artifacts(s subject) {
	s.create("t", 0)
	data := &a2a.Part{Content: a2a.Data{Value: map[string]any{"n": 1.0}}}
	s.apply("t", taskstore.Update{Artifact: &a2a.Artifact{ID: "z", Name: "answer", Parts: a2a.ContentParts{text("one ")}}})
	s.apply("t", chunk("m", "draft"))
	s.apply("t", chunk("z", "two"))
	s.apply("t", chunk("a", "last"))
	s.apply("t", taskstore.Update{Artifact: artifact("z", data, text("three ")), Append: true})
	s.apply("t", chunk("z", "four"))
	s.apply("t", taskstore.Update{Artifact: artifact("m", text("final"))})
	s.apply("t", chunk("m", " copy"))
	want := []*a2a.Artifact{
		{ID: "z", Name: "answer", Parts: a2a.ContentParts{text("one two"), data, text("three four")}},
		artifact("m", text("final copy")),
		artifact("a", text("last")),
	}
	s.equal("the artifacts of the running task", s.get("t").Artifacts, want)
	s.apply("t", become(a2a.TaskStateCompleted, 1))
	s.equal("the artifacts of the finished task", s.get("t").Artifacts, want)
}

func manyChunks(s subject) {
	s.create("t", 0)
	var want strings.Builder
	for i := range 5000 {
		piece := strconv.Itoa(i) + "é "
		want.WriteString(piece)
		s.apply("t", chunk("a", piece))
	}
	s.apply("t", become(a2a.TaskStateCompleted, 1))
	s.equal("the artifacts", s.get("t").Artifacts, []*a2a.Artifact{artifact("a", text(want.String()))})
}

func finality(s subject) {
	for _, state := range []a2a.TaskState{a2a.TaskStateCompleted, a2a.TaskStateFailed, a2a.TaskStateCanceled, a2a.TaskStateRejected} {
		id := a2a.TaskID(state)
		s.create(id, 0)
		s.apply(id, become(state, 1))
		want := s.get(id)
		for _, late := range []taskstore.Update{become(a2a.TaskStateWorking, 2), become(a2a.TaskStateFailed, 2), chunk("a", "x")} {
			s.fails(s.Apply(s.t.Context(), owner, id, late), taskstore.ErrFinished)
		}
		s.equal("the finished task", s.get(id), want)
	}
}

func isolation(s subject) {
	given := richTask()
	s.ok(s.Create(s.t.Context(), owner, given))
	first := chunk("a", "one")
	s.apply("rich", first)
	read := s.get("rich")
	wantRead := s.onWire(read)

	later := become(a2a.TaskStateCompleted, 1)
	later.History = []*a2a.Message{message("more")}
	later.Metadata = map[string]any{"priority": 3.0}
	s.apply("rich", chunk("a", "two"))
	s.apply("rich", taskstore.Update{Append: true, Artifact: &a2a.Artifact{
		ID: "full", Parts: a2a.ContentParts{text("more")}, Metadata: map[string]any{"k": "changed"},
	}})
	s.apply("rich", later)
	s.get("rich")

	s.equal("the task that was given", given, richTask())
	s.equal("the chunk that was given", first.Artifact, artifact("a", text("one")))
	s.equal("the task that was read", read, wantRead)
}

func views(s subject) {
	s.ok(s.Create(s.t.Context(), owner, richTask()))
	s.apply("rich", taskstore.Update{History: []*a2a.Message{message("third")}})
	whole := s.get("rich")
	for length, kept := range map[int]int{0: 0, 1: 1, 2: 2, 3: 3, 99: 3} {
		view := taskstore.View{HistoryLength: &length, OmitArtifacts: length%2 == 0}
		want := *whole
		want.History = want.History[3-kept:]
		if view.OmitArtifacts {
			want.Artifacts = nil
		}
		got, err := s.Get(s.t.Context(), owner, "rich", view)
		s.ok(err)
		s.equal("the task", got, want)
		s.equal("the listed task", s.list(taskstore.Query{Limit: 1, View: view}).Tasks, []a2a.Task{want})
	}
}

func pushConfigs(s subject) {
	ctx := s.t.Context()
	s.create("t", 0)
	s.create("other", 0)
	s.equal("a new task's configs", s.pushConfigs("t"), []taskstore.PushConfig{})
	z, a, elsewhere := pushConfig("t", "z", "new"), pushConfig("t", "a", "one"), pushConfig("other", "z", "one")
	s.ok(s.SetPushConfig(ctx, owner, pushConfig("t", "z", "old")))
	s.ok(s.SetPushConfig(ctx, owner, elsewhere))
	s.apply("t", become(a2a.TaskStateCompleted, 1))
	s.ok(s.SetPushConfig(ctx, owner, a))
	s.ok(s.SetPushConfig(ctx, owner, z))
	before := s.pushConfigs("t")

	s.ok(s.DeletePushConfig(ctx, owner, "t", "z"))
	s.ok(s.DeletePushConfig(ctx, owner, "t", "z"))
	s.equal("the configs", before, []taskstore.PushConfig{z, a})
	s.equal("the configs after a deletion", s.pushConfigs("t"), []taskstore.PushConfig{a})
	s.equal("another task's configs", s.pushConfigs("other"), []taskstore.PushConfig{elsewhere})
}

// concurrency has each task read while it is written: a read never misses a
// write that has returned.
func concurrency(s subject) {
	const tasks, chunks = 8, 50
	group, ctx := errgroup.WithContext(s.t.Context())
	for i := range tasks {
		id := a2a.TaskID(strconv.Itoa(i))
		group.Go(func() error {
			if err := s.Create(ctx, owner, newTask(id, "context", 0)); err != nil {
				return err
			}
			for n := 1; n <= chunks; n++ {
				if err := s.Apply(ctx, owner, id, chunk("a", string(id))); err != nil {
					return err
				}
				if _, err := s.List(ctx, owner, taskstore.Query{Limit: tasks}); err != nil {
					return err
				}
				task, err := s.Get(ctx, owner, id, taskstore.View{})
				if err != nil {
					return err
				}
				if len(task.Artifacts) != 1 || task.Artifacts[0].Parts[0].Text() != strings.Repeat(string(id), n) {
					return fmt.Errorf("task %s does not show its first %d chunks", id, n)
				}
			}
			return s.Apply(ctx, owner, id, become(a2a.TaskStateCompleted, 1))
		})
	}
	s.ok(group.Wait())
	s.equal("the completed tasks", s.list(taskstore.Query{State: a2a.TaskStateCompleted, Limit: 1}).Total, tasks)
}
