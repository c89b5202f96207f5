package sqlite

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/taskstore"
)

func sampleConversation() Conversation {
	return Conversation{
		Key:       Key{owner, "c"},
		Workspace: workspace.Record{Name: "ws-0123456789abcdef", Kind: workspace.Clone, Source: "/srv/repo", Base: "abc"},
		SessionID: "session",
		Budget:    Budget{1, 2, 3, 4, 5, 6, 7, 0.25},
	}
}

func TestAConversationOutlivesTheProcessAndBelongsToItsOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, began, want := t.TempDir(), time.Now().UTC(), sampleConversation()
		s := open(t, dir)
		must(t, s.SaveConversation(t.Context(), Conversation{Key: want.Key}))
		time.Sleep(time.Hour)
		s.SaveConversationSoon(want)
		must(t, s.Close())

		s = open(t, dir)
		got, found, err := s.Conversation(t.Context(), want.Key)
		must(t, err)
		want.Created, want.LastUsed, want.State = began, began.Add(time.Hour), Idle
		equal(t, "the conversation", []any{got, found}, []any{want, true})
		_, found, err = s.Conversation(t.Context(), Key{"bob", "c"})
		equal(t, "another caller's", []any{found, err}, []any{false, nil})
	})
}

func TestAnotherProcessCanListConversationsWithTheirStates(t *testing.T) {
	dir := t.TempDir()
	none, err := ReadConversations(t.Context(), dir)
	equal(t, "with no database", []any{len(none), err, Exists(dir)}, []any{0, nil, false})

	s := open(t, dir)
	for i, states := range [][]a2a.TaskState{
		{a2a.TaskStateCompleted},
		{a2a.TaskStateCompleted, a2a.TaskStateInputRequired},
		{a2a.TaskStateInputRequired, a2a.TaskStateSubmitted},
	} {
		must(t, s.SaveConversation(t.Context(), Conversation{Key: Key{owner, fmt.Sprint(i)}}))
		for _, state := range states {
			create(t, s, a2a.NewTaskID(), fmt.Sprint(i), state)
		}
	}
	for range 2 { // while the store is open, then after
		all, err := ReadConversations(t.Context(), dir)
		must(t, err)
		states := map[string]State{}
		for _, c := range all {
			states[c.Key.ContextID] = c.State
		}
		equal(t, "the states", states, map[string]State{"0": Idle, "1": Parked, "2": Working})
		must(t, s.Close())
	}
}

func TestDeletingOldTasksLeavesNoTraceAndShrinksTheFile(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	const old = 2*pruneBatch + 1
	for i := range old {
		id := a2a.TaskID(fmt.Sprint(i))
		create(t, s, id, []string{"", "a", "b"}[i%3], a2a.TaskStateSubmitted)
		apply(t, s, id, chunk(strings.Repeat("x", 10_000)), become(a2a.TaskStateCompleted))
	}
	must(t, s.SetPushConfig(t.Context(), owner, taskstore.PushConfig{PushConfig: a2a.PushConfig{TaskID: "0", ID: "hook"}}))
	create(t, s, "parked", "a", a2a.TaskStateInputRequired)
	total := func() int {
		page, err := s.List(t.Context(), owner, taskstore.Query{Limit: 1})
		must(t, err)
		return page.Total
	}
	equal(t, "the total before", total(), old+1)

	n, err := s.DeleteOldTasks(t.Context(), time.Now().Add(time.Hour))
	equal(t, "the deletion", []any{n, err, total()}, []any{old, nil, 1})
	var pieces, configs, counts int
	must(t, s.reader.one(t.Context(), `SELECT (SELECT count(*) FROM pieces), (SELECT count(*) FROM push_configs),
		(SELECT count(*) FROM task_counts WHERE context_id = 'b')`, nil, &pieces, &configs, &counts))
	equal(t, "the rows left", []int{pieces, configs, counts}, []int{1, 0, 0})
	must(t, s.Close())
	if info, err := os.Stat(filepath.Join(dir, databaseName)); err != nil || info.Size() > 200_000 {
		t.Errorf("the file did not shrink: %d, %v", info.Size(), err)
	}
}
