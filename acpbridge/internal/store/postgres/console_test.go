//go:build cluster

package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/storetest"
	"github.com/ambassy/ambassy/shared/taskstore"
)

func TestConversationContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T, dir string) storetest.Store { return openLone(t, dir) })
}

func TestCatalogContract(t *testing.T) {
	t.Parallel()
	storetest.RunCatalog(t, func(t *testing.T) storetest.Catalog { return openLone(t, t.TempDir()) })
}

// SaveWorkspaceSize stands in for a save, which is where this store has a workspace's size.
func (s lone) SaveWorkspaceSize(ctx context.Context, key domain.Key, bytes int64, _ time.Time) error {
	return s.db.exec(ctx, "INSERT INTO saves (conversation, workspace, root, bytes, session_id, dir, behind) VALUES ($1, '', '', $2, '', '', false)", s.key(key.Owner, key.ContextID), bytes)
}

func (s lone) keys(ctx context.Context) ([]domain.Key, error) {
	return collect(ctx, s.db, "SELECT DISTINCT owner, context_id FROM tasks", nil, func(row pgx.CollectableRow, key *domain.Key) error {
		return row.Scan(asText{&key.Owner}, asText{&key.ContextID})
	})
}

func (s lone) SaveTranscriptSoon(write domain.TranscriptWrite) {
	s.claim(write.Key)
	s.Store.SaveTranscriptSoon(write)
}

func (s lone) OpenEntries(ctx context.Context) (map[domain.Key][]domain.Entry, error) {
	open := map[domain.Key][]domain.Entry{}
	keys, err := s.keys(ctx)
	for _, key := range keys {
		if err == nil {
			open[key], err = s.OpenEntriesIn(ctx, key)
		}
	}
	return open, err
}

func (s lone) OnChange(changed func(domain.Key)) {
	followFeed(s.db, func(group int, _ uint64) {
		keys, _ := s.keys(context.Background())
		keys = append(slices.DeleteFunc(keys, func(key domain.Key) bool { return groupOf(s.key(key.Owner, key.ContextID)) != group }), domain.Key{})
		changed(keys[0])
	})
}

// followFeed returns once db listens, and leaves out the announcements until then.
func followFeed(db *DB, changed func(group int, version uint64)) {
	const probe = 0xfff // no conversation's
	heard, listens := make(chan struct{}, 1), false
	db.OnChange(func(group int, version uint64) {
		if group == probe {
			listens = true
			signal(heard)
		} else if listens {
			changed(group, version)
		}
	})
	for db.exec(context.Background(), "NOTIFY "+channel+", 'ffff0'") == nil {
		select {
		case <-heard:
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func unmasked(text string) string { return text }

// holdAndAsk gives a conversation to a replica, with a task at work.
func holdAndAsk(t *testing.T, db *DB, contextID, prompt string) domain.Ref {
	t.Helper()
	ref := domain.Ref{Agent: "claude", Key: domain.Key{ContextID: contextID}}
	_, err := db.Claim(ref)
	must(t, err)
	must(t, db.Store("claude").Create(t.Context(), "", &a2a.Task{
		ID: a2a.TaskID(contextID), ContextID: contextID, Status: a2a.TaskStatus{State: a2a.TaskStateWorking},
		History: []*a2a.Message{a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(prompt))},
	}))
	return ref
}

func say(s *Store, ref domain.Ref, text string) error {
	done := make(chan error, 1)
	s.SaveTranscriptSoon(domain.TranscriptWrite{
		Key: ref.Key, Done: func(_ []int64, err error) { done <- err },
		Take: func() domain.TranscriptChange { return domain.TranscriptChange{Entries: []domain.Entry{{Text: text}}} },
	})
	return <-done
}

func said(t *testing.T, s *Store, ref domain.Ref) (text string) {
	t.Helper()
	page, _, err := s.Transcript(t.Context(), ref.Key, domain.TranscriptQuery{})
	must(t, err)
	for _, entry := range page.Entries {
		text += fmt.Sprint(entry.Seq, entry.Text, " ")
	}
	return text
}

func TestAFormerHolderAddsNothingToATranscriptAndItsRequestsAreGone(t *testing.T) {
	url := newDatabase(t)
	first, id := join(t, url, time.Hour)
	second, _ := join(t, url, time.Hour)
	ref := holdAndAsk(t, first, "c", "do it")
	first.PostApproval(ref, domain.Approval{ID: "1", Brief: []byte("brief"), Whole: []byte("whole")})
	must(t, say(first.Store("claude"), ref, "a"))
	if a, _, err := second.Approval(t.Context(), "1"); string(a.Whole) != "whole" {
		t.Errorf("the other replica has the request as %+v, %v", a, err)
	}

	must(t, second.exec(t.Context(), "DELETE FROM replicas WHERE id = $1", id))
	_, err := second.Claim(ref)
	must(t, err)
	if err := say(first.Store("claude"), ref, "late"); !errors.Is(err, domain.ErrNotHolder) {
		t.Errorf("the former holder's write: %v", err)
	}
	must(t, say(second.Store("claude"), ref, "b"))
	if got := said(t, first.Store("claude"), ref); got != "1a 2b " {
		t.Errorf("the transcript is %q", got)
	}
	if waiting, err := second.Approvals(t.Context()); len(waiting) > 0 || err != nil {
		t.Errorf("still waiting: %v, %v", waiting, err)
	}
}

func TestReplicasTranscribeAnEarlierTaskOnce(t *testing.T) {
	url := newDatabase(t)
	holder, _ := join(t, url, time.Hour)
	other, _ := join(t, url, time.Hour)
	ref := holdAndAsk(t, holder, "c", "do it")
	must(t, holder.exec(t.Context(), "UPDATE tasks SET untranscribed = true"))
	must(t, say(holder.Store("claude"), ref, "c"))
	var readers sync.WaitGroup
	for _, db := range []*DB{holder, other, other} {
		readers.Go(func() {
			if err := db.Store("claude").Transcribe(t.Context(), ref.Key, "c", []domain.Entry{{Text: "a"}, {Text: "b"}}); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
	must(t, say(holder.Store("claude"), ref, "d"))
	if got := said(t, other.Store("claude"), ref); got != "-2a -1b 1c 2d " {
		t.Errorf("the transcript is %q", got)
	}
}

func TestReplicasThatKeepTheListAtOnceAgreeOnItAndOnItsVersions(t *testing.T) {
	url := newDatabase(t)
	holder, _ := join(t, url, time.Hour)
	other, _ := join(t, url, time.Hour)
	const tasks = 30
	var versions [2]chan uint64
	var keepers sync.WaitGroup
	working, stop := context.WithCancel(t.Context())
	defer keepers.Wait()
	defer stop()
	followFeed(other, func(int, uint64) {}) // its first announcement is over before either follows
	for i, db := range []*DB{holder, other} {
		versions[i] = make(chan uint64, 2*tasks)
		followFeed(db, func(_ int, version uint64) { versions[i] <- version })
		keepers.Go(func() {
			for working.Err() == nil {
				if _, err := db.Store("claude").UpdateList(t.Context(), unmasked); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for i := range tasks {
		id := fmt.Sprint(i)
		holdAndAsk(t, holder, id, "do it")
		must(t, holder.Store("claude").Apply(t.Context(), "", a2a.TaskID(id), taskstore.Update{Status: &a2a.TaskStatus{
			State: a2a.TaskStateCompleted, Message: a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("finished")),
		}}))
	}
	stop()
	keepers.Wait()

	s := other.Store("claude")
	_, err := s.UpdateList(t.Context(), unmasked)
	must(t, err)
	for _, search := range []string{"", "finished"} {
		page, err := s.Summaries(t.Context(), domain.SummaryQuery{Search: search, Limit: 100})
		if want := []domain.SummaryCount{{State: domain.Completed, N: tasks}}; len(page.Ended) != tasks || !slices.Equal(page.Counts, want) || err != nil {
			t.Errorf("%q finds %d rows, counted as %v, %v", search, len(page.Ended), page.Counts, err)
		}
	}
	seen := map[uint64]bool{}
	for range 2 * tasks {
		here, there := <-versions[0], <-versions[1]
		if here != there || seen[here] {
			t.Fatalf("the versions are %x and %x; seen before: %t", here, there, seen[here])
		}
		seen[here] = true
	}
}

// BenchmarkList reads the first page of the list, and searches for a word that one task has.
func BenchmarkList(b *testing.B) {
	for _, tasks := range []int{1000, 100_000} {
		db, _ := join(b, newDatabase(b), time.Hour)
		s := db.Store("claude")
		_, err := db.pool.Exec(b.Context(), fmt.Sprintf(`INSERT INTO tasks (id, conversation, caller, agent, owner, context_id, state, updated, status)
				SELECT n, sha256(n::text::bytea), (n %% 5)::text::bytea, 'claude', (n %% 5)::text::bytea, n::text::bytea, 'TASK_STATE_COMPLETED', n, '{}' FROM generate_series(1, %d) n;
			INSERT INTO pieces (task, kind, body) SELECT id, 1, '{"role":"ROLE_USER","parts":[{"text":"mend the test ' || md5(id) || '"}]}' FROM tasks; ANALYZE`, tasks))
		for left := 1; left > 0 && err == nil; {
			left, err = s.UpdateList(b.Context(), unmasked)
		}
		must(b, err)
		_, err = db.pool.Exec(b.Context(), "VACUUM ANALYZE")
		must(b, err)
		for name, search := range map[string]string{"page": "", "rare": "c4ca4238a0b9", "common": "mend test"} {
			b.Run(fmt.Sprint(name, "/", tasks), func(b *testing.B) {
				for b.Loop() {
					_, err := s.UpdateList(b.Context(), unmasked)
					must(b, err)
					_, err = s.Summaries(b.Context(), domain.SummaryQuery{Search: search, Limit: 51})
					must(b, err)
				}
			})
		}
	}
}
