package taskstore_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
	"github.com/ambassy/ambassy/shared/taskstore/taskstoretest"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	taskstoretest.Run(t, func(*testing.T) taskstore.Store { return taskstore.NewMemory(taskstore.Limits{}) })
}

func TestMemoryForgetsTheEarliestFinishedTask(t *testing.T) {
	store := taskstore.NewMemory(taskstore.Limits{MaxTasks: 3})
	for _, id := range []a2a.TaskID{"open", "late", "early"} {
		expect(t, store.Create(t.Context(), "", submitted(id)), nil)
	}
	expect(t, store.Create(t.Context(), "", submitted("new")), taskstore.ErrFull)

	expect(t, store.Apply(t.Context(), "", "early", completion()), nil)
	expect(t, store.Apply(t.Context(), "", "late", completion()), nil)
	expect(t, store.Create(t.Context(), "", submitted("new")), nil)
	expectHeld(t, store, "late", "new", "open")
}

func TestMemoryCountsBytes(t *testing.T) {
	store := taskstore.NewMemory(taskstore.Limits{MaxBytes: 10_000})
	expect(t, store.Create(t.Context(), "", submitted("old")), nil)
	expect(t, store.Apply(t.Context(), "", "old", chunk(4000, true)), nil)
	expect(t, store.Apply(t.Context(), "", "old", completion()), nil)
	expect(t, store.Create(t.Context(), "", submitted("new")), nil)

	// Neither a replacement nor content that could never fit costs the old task its place.
	for range 10 {
		expect(t, store.Apply(t.Context(), "", "new", chunk(4000, false)), nil)
	}
	expect(t, store.Apply(t.Context(), "", "new", chunk(9000, true)), taskstore.ErrFull)
	expectHeld(t, store, "new", "old")

	expect(t, store.Apply(t.Context(), "", "new", chunk(4000, true)), nil)
	expectHeld(t, store, "new")

	ending := completion()
	ending.Status.Message = a2a.NewMessage(a2a.MessageRoleAgent, parts.Text(strings.Repeat("x", 4000)))
	expect(t, store.Apply(t.Context(), "", "new", ending), nil)
}

func TestPageTokens(t *testing.T) {
	for _, cursor := range []taskstore.Cursor{{}, {UnixMilli: 1767225600000, ID: "an id/with+anything"}} {
		if got, err := taskstore.ParseCursor(cursor.String()); got != cursor || err != nil {
			t.Errorf("%+v came back as %+v, %v", cursor, got, err)
		}
	}
	for _, token := range []string{"?", "bm90IGEgdG9rZW4", "MTIz"} {
		if cursor, err := taskstore.ParseCursor(token); err == nil {
			t.Errorf("%q was read as %+v", token, cursor)
		}
	}
}

// The time for a chunk must be the same in both rows.
func BenchmarkMemoryChunks(b *testing.B) {
	for _, chunks := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(chunks), func(b *testing.B) {
			update := chunk(20, true)
			for b.Loop() {
				store := taskstore.NewMemory(taskstore.Limits{})
				expect(b, store.Create(b.Context(), "", submitted("t")), nil)
				for range chunks {
					if err := store.Apply(b.Context(), "", "t", update); err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*chunks), "ns/chunk")
		})
	}
}

func submitted(id a2a.TaskID) *a2a.Task {
	return &a2a.Task{ID: id, ContextID: "c", Status: a2a.TaskStatus{State: a2a.TaskStateSubmitted, Timestamp: new(time.UnixMilli(1))}}
}

func completion() taskstore.Update {
	return taskstore.Update{Status: &a2a.TaskStatus{State: a2a.TaskStateCompleted, Timestamp: new(time.UnixMilli(2))}}
}

func chunk(size int, appended bool) taskstore.Update {
	return taskstore.Update{Append: appended, Artifact: &a2a.Artifact{ID: "a", Parts: a2a.ContentParts{parts.Text(strings.Repeat("x", size))}}}
}

func expect(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("error = %v, want %v", got, want)
	}
}

func expectHeld(t *testing.T, store taskstore.Store, want ...a2a.TaskID) {
	t.Helper()
	page, err := store.List(t.Context(), "", taskstore.Query{Limit: 100})
	expect(t, err, nil)
	var got []a2a.TaskID
	for _, task := range page.Tasks {
		got = append(got, task.ID)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the store holds %q, want %q", got, want)
	}
}
