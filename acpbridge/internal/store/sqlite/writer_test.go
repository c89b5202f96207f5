package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/staged"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// crashed opens a copy of the files as they are now, which is what SIGKILL would leave.
func crashed(t *testing.T, s *Store, dir string, names ...string) *Store {
	t.Helper()
	s.writer.lock()
	defer s.writer.unlock()
	copied := t.TempDir()
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(copied, name), data, 0o600))
	}
	return open(t, copied)
}

func TestWhenEachKindOfWriteBecomesSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s := open(t, dir)
		killed := func() *Store { return crashed(t, s, dir, databaseName, databaseName+"-wal") }

		create(t, s, "t", "c", a2a.TaskStateSubmitted)
		apply(t, s, "t", become(a2a.TaskStateWorking), chunk("one"))
		equal(t, "a new task, at once", outcome(t, killed(), "t"), "SUBMITTED")

		time.Sleep(flushDelay)
		synctest.Wait()
		equal(t, "its chunks, after the delay", outcome(t, killed(), "t"), "WORKING one")

		s.SaveConversationSoon(t.Context(), sampleConversation())
		apply(t, s, "t", chunk(" two"), become(a2a.TaskStateInputRequired))
		after := killed()
		equal(t, "a parked task, at once", outcome(t, after, "t"), "INPUT_REQUIRED one two")
		c, _, err := after.Conversation(t.Context(), domain.Key{Owner: owner, ContextID: "c"})
		must(t, err)
		equal(t, "the budget saved before it", c.Budget.Turns, int64(1))

		time.Sleep(syncDelay)
		synctest.Wait()
		equal(t, "the database file alone, after the sync", outcome(t, crashed(t, s, dir, databaseName), "t"), "INPUT_REQUIRED one two")
	})
}

func TestChunksShareARowAndCannotPileUpInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		rows := func() (n int) {
			must(t, s.reader.one(t.Context(), "SELECT count(*) FROM pieces WHERE kind = ?", []any{int(staged.Chunk)}, &n))
			return n
		}
		create(t, s, "t", "c", a2a.TaskStateWorking)
		for range 1000 {
			apply(t, s, "t", chunk("x"))
		}
		equal(t, "the rows while the chunks are small", rows(), 0)
		apply(t, s, "t", chunk(strings.Repeat("x", staged.MaxWaitingBytes)))
		equal(t, "the rows once they are large", rows(), 1)

		apply(t, s, "t", become(a2a.TaskStateCompleted))
		equal(t, "the tasks held in memory", len(s.open), 0)
	})
}

// unwritable is an update that is accepted, and fails when it is encoded.
func unwritable() taskstore.Update {
	return taskstore.Update{Artifact: &a2a.Artifact{ID: "bad", Parts: a2a.ContentParts{a2a.NewDataPart(math.NaN())}}}
}

func TestALostChunkIsReportedOnceAndHarmsNoOtherTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		create(t, s, "bad", "c", a2a.TaskStateWorking)
		create(t, s, "good", "c", a2a.TaskStateWorking)
		apply(t, s, "bad", unwritable())
		apply(t, s, "good", chunk("fine"), become(a2a.TaskStateCompleted))
		equal(t, "the task that shared its commit", outcome(t, s, "good"), "COMPLETED fine")

		if err := s.Apply(t.Context(), owner, "bad", become(a2a.TaskStateCompleted)); err == nil {
			t.Fatal("a task was completed without its output")
		}
		apply(t, s, "bad", become(a2a.TaskStateFailed))
		equal(t, "the task", outcome(t, s, "bad"), "FAILED")
	})
}

// duringEncoding runs while its batch is being written, and then makes that fail.
type duringEncoding func()

func (d duringEncoding) MarshalJSON() ([]byte, error) {
	d()
	return nil, errors.New("lost")
}

func TestAChunkBehindALostOneIsNotWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		create(t, s, "t", "c", a2a.TaskStateWorking)
		apply(t, s, "t", taskstore.Update{Metadata: map[string]any{"k": duringEncoding(func() { apply(t, s, "t", chunk("after a gap")) })}})
		s.writer.flush()

		if err := s.Apply(t.Context(), owner, "t", become(a2a.TaskStateCompleted)); err == nil {
			t.Fatal("a task was completed with a gap in it")
		}
		apply(t, s, "t", become(a2a.TaskStateFailed))
		equal(t, "the task", outcome(t, s, "t"), "FAILED")
	})
}

// max_page_count gives SQLite's own "disk is full". The end-to-end tests fill a real file system.
func TestAFullDiskFailsTheWriteClearlyAndDamagesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s := open(t, dir)
		create(t, s, "t", "c", a2a.TaskStateWorking)
		apply(t, s, "t", chunk("saved"))
		s.writer.flush()
		_, err := s.writer.conn.exec("PRAGMA max_page_count = 1")
		must(t, err)

		err = s.Apply(t.Context(), owner, "t", chunk(strings.Repeat("x", 2*staged.MaxWaitingBytes)))
		if !errors.Is(err, taskstore.ErrFull) || !strings.Contains(err.Error(), "STATE_DIR") {
			t.Fatalf("Apply = %v", err)
		}
		apply(t, s, "t", become(a2a.TaskStateFailed))
		must(t, s.Close())
		equal(t, "the task", outcome(t, open(t, dir), "t"), "FAILED saved")
	})
}

func TestOnlyAnUrgentWriteUsesTheReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		needsTheReserve := func(*pool) error {
			if _, err := os.Stat(s.writer.reserve.path); err == nil {
				return taskstore.ErrFull
			}
			return nil
		}
		if err := s.writer.do(&op{run: needsTheReserve}); !errors.Is(err, taskstore.ErrFull) {
			t.Fatalf("an ordinary write = %v", err)
		}
		must(t, s.writer.do(&op{run: needsTheReserve, urgent: always}))
		must(t, s.Ping(t.Context()))
		_, err := os.Stat(s.writer.reserve.path)
		must(t, err)
	})
}

// This is what keeps reads flat as the database grows; the benchmarks give the times.
func TestNoReadScansOrSortsTheTasks(t *testing.T) {
	s := open(t, t.TempDir())
	for _, query := range []taskstore.Query{
		{},
		{ContextID: "c"},
		{State: a2a.TaskStateCompleted},
		{ContextID: "c", State: a2a.TaskStateWorking},
		{ContextID: "c", State: a2a.TaskStateCompleted, Since: time.Now()},
	} {
		from, where, args := selection(owner, query)
		text := loadQuery(from, where+" AND (t.updated, t.id) < (1, 'a')")
		var plan string
		must(t, s.reader.each(t.Context(), "EXPLAIN QUERY PLAN "+text, append([]any{1, 1}, args...), func(rows *sql.Rows) error {
			var id, parent, cost int
			var step string
			err := rows.Scan(&id, &parent, &cost, &step)
			plan += fmt.Sprintln(step)
			return err
		}))
		if strings.Contains(plan, "SCAN") || strings.Contains(plan, "TEMP B-TREE") || !strings.Contains(plan, "(updated,id)<") {
			t.Errorf("%+v:\n%s", query, plan)
		}
	}
}

// Readers that queue for the lock make a convoy, in which 1,000 subscribers can hold up an ending for half a minute.
func TestReadsWaitOnlyForWhatTheyNeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		create(t, s, "quiet", "c", a2a.TaskStateWorking)
		create(t, s, "busy", "c", a2a.TaskStateWorking)
		s.writer.lock() // a slow commit
		defer s.writer.unlock()
		returns := func(read func()) *atomic.Bool {
			var done atomic.Bool
			go func() { read(); done.Store(true) }()
			synctest.Wait()
			return &done
		}
		list := func() { _, _ = s.List(t.Context(), owner, taskstore.Query{Limit: 1}) }
		get := func(id a2a.TaskID) func() {
			return func() { _, _ = s.Get(t.Context(), owner, id, taskstore.View{}) }
		}

		equal(t, "a list with nothing unwritten", returns(list).Load(), true)
		apply(t, s, "busy", chunk("x"))
		equal(t, "a get of another task", returns(get("quiet")).Load(), true)
		own, all := returns(get("busy")), returns(list)
		equal(t, "reads of what is unwritten", own.Load() || all.Load(), false)
		s.writer.commitQueue()
		synctest.Wait()
		equal(t, "those reads, once another has written it", own.Load() && all.Load(), true)
	})
}
