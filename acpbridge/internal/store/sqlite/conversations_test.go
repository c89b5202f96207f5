package sqlite

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

func sampleConversation() domain.Conversation {
	return domain.Conversation{
		Key:       domain.Key{Owner: owner, ContextID: "c"},
		Spec:      domain.Spec{Agent: "claude", Source: domain.Source{Kind: domain.Clone, Path: "/srv/repo", Commit: "abc"}},
		Workspace: "ws-0123456789abcdef",
		SessionID: "session",
		Budget: domain.Budget{
			Turns: 1, InputTokens: 2, OutputTokens: 3, CachedReadTokens: 4, CachedWriteTokens: 5, ThoughtTokens: 6, TotalTokens: 7, CostUSD: 0.25,
		},
	}
}

func TestAnotherProcessCanListConversations(t *testing.T) {
	dir := t.TempDir()
	none, err := ReadConversations(t.Context(), dir)
	equal(t, "with no database", []any{len(none), err, Exists(dir)}, []any{0, nil, false})

	s := open(t, dir)
	must(t, s.SaveConversation(t.Context(), sampleConversation()))
	create(t, s, "t", "c", a2a.TaskStateInputRequired)
	want, err := s.Conversations(t.Context())
	equal(t, "the store's own list", []any{len(want), err}, []any{1, nil})
	for range 2 { // while the store is open, then after
		all, err := ReadConversations(t.Context(), dir)
		must(t, err)
		equal(t, "the conversations", all, want)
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
