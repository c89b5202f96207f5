package storetest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const mebibyte = 1 << 20

// A measuredStore has to be told the sizes of the workspaces. One that keeps saves of them knows.
type measuredStore interface {
	Unmeasured(context.Context) ([]domain.Conversation, error)
}

func workspaceSizes(t *testing.T, open func(*testing.T, string) Store) {
	dir, later := t.TempDir(), time.Now().Add(time.Hour)
	s := open(t, dir)
	unmeasured := func(what string, want ...string) {
		if measured, ok := s.(measuredStore); ok {
			found, err := measured.Unmeasured(t.Context())
			equal(t, what, []any{slices.Sorted(maps.Keys(states(found))), err}, []any{want, nil})
		}
	}
	converse(t, s, "idle", a2a.TaskStateCompleted)
	converse(t, s, "parked", a2a.TaskStateInputRequired)
	converse(t, s, "working", a2a.TaskStateWorking)
	unmeasured("the new conversations", "idle", "parked", "working")
	for _, id := range []string{"idle", "parked", "working"} {
		equal(t, "SaveWorkspaceSize", s.SaveWorkspaceSize(t.Context(), key(id), 100*mebibyte, later), nil)
	}
	equal(t, "Close", s.Close(), nil)

	s = open(t, dir)
	unmeasured("those to measure again", "working")
	addAt(t, s, "next", "idle", later, 0)
	unmeasured("those after a task", "idle", "working")
	storage, err := s.Storage(t.Context())
	equal(t, "the hundreds of MiB, and the latest ending", []any{storage.Bytes / (100 * mebibyte), storage.LatestEnding.UnixMilli(), err},
		[]any{int64(3), later.UnixMilli(), nil})
}

func oldestWork(t *testing.T, s Store) {
	now := time.Now()
	converse(t, s, "idle")
	converse(t, s, "parked", a2a.TaskStateInputRequired)
	for _, id := range []string{"idle", "parked"} {
		equal(t, "SaveWorkspaceSize", s.SaveWorkspaceSize(t.Context(), key(id), 5*mebibyte, now), nil)
	}
	addAt(t, s, "late", "other", now.Add(time.Hour), 0)
	addAt(t, s, "early", "other", now.Add(-time.Hour), mebibyte)
	for wanted, want := range map[int64][]int64{mebibyte: {1}, 2 * mebibyte: {1, 5}, 100 * mebibyte: {1, 5, 0}} {
		oldest, err := s.OldestWork(t.Context(), wanted)
		var sizes []int64
		for _, work := range oldest {
			sizes = append(sizes, work.Bytes/mebibyte)
		}
		equal(t, "the sizes in MiB", []any{sizes, err}, []any{want, nil})
	}
}

func prunedRecords(t *testing.T, s Store) {
	ctx, now := t.Context(), time.Now()
	ending := taskstore.Notification{ConfigID: "hook", ID: "n", Kind: taskstore.KindEnding, Created: now, Body: []byte("{}")}
	equal(t, "CreateWith", s.CreateWith(ctx, owner, &a2a.Task{ID: "t", Status: a2a.TaskStatus{State: a2a.TaskStateCompleted, Timestamp: &now}}, taskstore.Opening{
		Receipt:       &taskstore.Receipt{MessageID: "m", TaskID: "t", Digest: "d"},
		PushConfig:    &taskstore.PushConfig{PushConfig: a2a.PushConfig{TaskID: "t", ID: "hook"}},
		Notifications: []taskstore.Notification{ending},
	}), nil)
	for want := range 2 {
		oldest, err := s.OldestWork(ctx, mebibyte)
		equal(t, "the work that could go", []any{len(oldest), err}, []any{want, nil})
		deleted, err := s.DeleteOldTasks(ctx, now.Add(time.Hour))
		equal(t, "the tasks that went", []any{deleted, err}, []any{want, nil})
		equal(t, "Dequeue", s.Dequeue(ctx, "t", ending, false), nil)
	}
	addAt(t, s, "in its place", "c", now, 0)
	receipts, err := s.Receipts(ctx, owner, "m")
	equal(t, "the receipts", []any{len(receipts), err}, []any{0, nil})
}

// addAt makes a task that was completed at that time, with an answer of that size.
func addAt(t *testing.T, s Store, id a2a.TaskID, contextID string, ended time.Time, bytes int) {
	equal(t, "Create", s.Create(t.Context(), owner, &a2a.Task{
		ID: id, ContextID: contextID, Status: a2a.TaskStatus{State: a2a.TaskStateCompleted, Timestamp: &ended},
		Artifacts: []*a2a.Artifact{{ID: "answer", Parts: a2a.ContentParts{a2a.NewTextPart(strings.Repeat("x", bytes))}}},
	}), nil)
}
