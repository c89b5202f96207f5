package sqlite

import (
	"fmt"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// turns makes the writes of n small turns, spread over 8 conversations that run at once.
func turns(b *testing.B, s *Store, n int) {
	const conversations = 8
	var group errgroup.Group
	for c := range conversations {
		record := sampleConversation()
		record.Key.ContextID = fmt.Sprint("context-", c)
		group.Go(func() error {
			for i := c; i < n; i += conversations {
				task := newTask(a2a.NewTaskID(), record.Key.ContextID, a2a.TaskStateSubmitted)
				err := s.Create(b.Context(), owner, task)
				s.SaveConversationSoon(b.Context(), record)
				for _, update := range []taskstore.Update{become(a2a.TaskStateWorking), chunk("a short "), chunk("answer"), become(a2a.TaskStateCompleted)} {
					if err == nil {
						err = s.Apply(b.Context(), owner, task.ID, update)
					}
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(b, group.Wait())
}

func BenchmarkTurns(b *testing.B) {
	s := open(b, b.TempDir())
	b.ResetTimer()
	turns(b, s, b.N)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "turns/s")
}

func BenchmarkChunks(b *testing.B) {
	for _, chunks := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(chunks), func(b *testing.B) {
			s := open(b, b.TempDir())
			for b.Loop() {
				id := a2a.NewTaskID()
				create(b, s, id, "c", a2a.TaskStateWorking)
				for range chunks {
					must(b, s.Apply(b.Context(), owner, id, chunk("a few words ")))
				}
				apply(b, s, id, become(a2a.TaskStateCompleted))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*chunks), "ns/chunk")
		})
	}
}

func BenchmarkReads(b *testing.B) {
	s, stored := open(b, b.TempDir()), 0
	create(b, s, "first", "c", a2a.TaskStateCompleted)
	for _, size := range []int{10_000, 100_000} {
		turns(b, s, size-stored)
		stored = size
		b.Run(fmt.Sprint("get/", size), func(b *testing.B) {
			for b.Loop() {
				_, err := s.Get(b.Context(), owner, "first", taskstore.View{})
				must(b, err)
			}
		})
		for name, contextID := range map[string]string{"list": "", "list-context": "context-0"} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for b.Loop() {
					_, err := s.List(b.Context(), owner, taskstore.Query{ContextID: contextID, Limit: 50, View: taskstore.View{OmitArtifacts: true}})
					must(b, err)
				}
			})
		}
	}
}
