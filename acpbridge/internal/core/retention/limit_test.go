package retention_test

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

const mebibyte = 1 << 20

// work records a conversation whose folder holds a mebibyte, and lets a minute pass.
func (f folder) work(id string, state a2a.TaskState) (private string) {
	private = f.converse(id, state).Private
	f.fill(private)
	time.Sleep(time.Minute)
	return private
}

func (f folder) fill(dir string) {
	content := make([]byte, mebibyte)
	_, _ = rand.Read(content) // zeros take no room where files are compressed
	f.must(os.WriteFile(filepath.Join(dir, rand.Text()), content, 0o600))
}

func (f folder) pruneTo(maxBytes int64, dryRun bool) retention.Report {
	return f.Prune(f.t.Context(), "", retention.Request{OlderThan: 30 * day, MaxBytes: maxBytes, DryRun: dryRun})
}

func TestTheOldestFinishedWorkOfAllAgentsMakesRoom(t *testing.T) {
	inFolder(t, "", func(f folder) {
		other := newFolder(f.t, "", f.Limit)
		f.work("parked", a2a.TaskStateInputRequired)
		f.work("queued", a2a.TaskStateSubmitted)
		f.work("working", a2a.TaskStateWorking)
		other.work("first", a2a.TaskStateCompleted)
		f.work("second", a2a.TaskStateFailed)
		other.work("third", a2a.TaskStateCompleted)
		f.work("last", a2a.TaskStateCompleted)
		f.equal("the report within the limit", f.pruneTo(8*mebibyte, false), retention.Report{})

		before, dry := f.left(), f.pruneTo(6*mebibyte, true)
		f.equal("what the dry run left", f.left(), before)
		f.equal("the report", f.pruneTo(6*mebibyte, false), dry)
		other.pruneTo(6*mebibyte, false)
		stays := []string{"last", "parked", "queued", "working"}
		f.equal("what is left", f.left(), []any{stays, stays, 4})
		f.equal("what is left of the other", other.left(), []any{[]string{"third"}, []string{"third"}, 1})

		other.pruneTo(1, false)
		f.equal("the whole MiB that no limit removes", f.pruneTo(1, false).Excess.Left/mebibyte, int64(4))
		f.equal("what is left in the end", []any{f.left(), other.left()[2]}, []any{[]any{stays, stays, 4}, 0})
	})
}

func TestTheOperatorsFolderDoesNotCount(t *testing.T) {
	cwd := t.TempDir()
	inFolder(t, cwd, func(f folder) {
		f.fill(cwd)
		f.must(os.Symlink(cwd, filepath.Join(f.converse("c", a2a.TaskStateCompleted).Private, "link")))
		f.equal("the report", f.pruneTo(mebibyte, false), retention.Report{})
	})
}

func TestAWorkspaceIsWalkedAgainOnlyOnceItHasBeenUsed(t *testing.T) {
	inFolder(t, "", func(f folder) {
		private := f.work("c", a2a.TaskStateCompleted)
		measured := func() int64 { return f.pruneTo(1, true).Excess.Bytes / mebibyte }
		f.equal("the size", measured(), int64(1))
		f.fill(private)
		f.equal("the size after a change from outside", measured(), int64(1))
		f.task("next", "c", a2a.TaskStateCompleted)
		f.equal("the size after a task", measured(), int64(2))
	})
}

// inheriting is a store in which the first task came from an earlier version.
type inheriting struct {
	retention.Store
	until time.Time
}

func (s inheriting) OldestWork(ctx context.Context, bytes int64) ([]domain.FinishedWork, error) {
	oldest, err := s.Store.OldestWork(ctx, bytes)
	for i := range oldest {
		oldest[i].Inherited = !oldest[i].LastUsed.After(s.until)
	}
	return oldest, err
}

func TestTheDefaultLimitSparesTheLastDayAndWhatIsInherited(t *testing.T) {
	inFolder(t, "", func(f folder) {
		upgraded := time.Now()
		for _, id := range []string{"a", "b", "c"} {
			f.work(id, a2a.TaskStateCompleted)
			f.must(f.Store.SaveWorkspaceSize(f.t.Context(), domain.Key{ContextID: id}, 15<<30, time.Now()))
		}
		going := func(maxBytes int64) int { return len(f.pruneTo(maxBytes, true).Conversations) }
		f.equal("what goes on the first day, by default and as set", []int{going(0), going(20 << 30)}, []int{0, 2})
		time.Sleep(day)
		f.equal("what goes on the next", going(0), 2)
		f.Pruner.Store = inheriting{f.Store, upgraded}
		f.equal("what goes after an upgrade, by default and as set", []int{going(0), going(20 << 30)}, []int{0, 2})
	})
}

func TestTheBridgeKeepsTheLimitByItselfAndTheDatabaseShrinks(t *testing.T) {
	inFolder(t, "", func(f folder) {
		events := make(chan telemetry.Pruned, 10)
		f.Events = telemetry.NewStream(telemetry.Secrets{}, func(_ telemetry.IDs, e telemetry.Event) { events <- e.(telemetry.Pruned) })
		ctx, stop := context.WithCancel(f.t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { f.Limit.Run(ctx, mebibyte) })
		answer := func(id a2a.TaskID, bytes int) {
			synctest.Wait()
			f.must(f.Store.Create(ctx, "", &a2a.Task{
				ID: id, Status: a2a.TaskStatus{State: a2a.TaskStateCompleted, Timestamp: new(time.Now())},
				Artifacts: []*a2a.Artifact{{ID: "answer", Parts: a2a.ContentParts{a2a.NewTextPart(strings.Repeat("x", bytes))}}},
			}))
			f.Limit.Changed()
			time.Sleep(time.Second)
		}
		for _, id := range []a2a.TaskID{"a", "b", "c", "d"} {
			answer(id, mebibyte/3)
		}
		f.equal("the tasks that their callers may be reading", f.left()[1], []string{"a", "b", "c", "d"})
		time.Sleep(20 * time.Second)
		f.equal("the tasks", f.left()[1], []string{"c", "d"})
		var onDisk int64
		for _, name := range []string{"acpbridge.db", "acpbridge.db-wal"} {
			info, err := os.Stat(filepath.Join(f.dir, name))
			f.must(err)
			onDisk += info.Size()
		}
		f.equal("whether the files are within the limit", onDisk <= mebibyte, true)

		answer("large", 2*mebibyte)
		time.Sleep(10 * time.Minute)
		f.equal("the tasks after one that is over the limit", f.left()[1], []string{"large"})
		var removed []int
		for len(events) > 0 {
			removed = append(removed, (<-events).Tasks)
		}
		f.equal("the last records: two went, and then nothing could", removed[len(removed)-2:], []int{2, 0})
	})
}
