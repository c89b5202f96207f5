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

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// newReplica joins a database, and holds every conversation in which it makes a task.
func newReplica(t *testing.T, url string) lone {
	t.Helper()
	db, id := join(t, url, time.Hour)
	return lone{db.Store("claude"), id}
}

// deliverWith runs a replica's jobs. post is given each notification, and says whether the webhook has taken it.
func (s lone) deliverWith(t *testing.T, post func(ctx context.Context, id string, attempt int) bool, periodic ...Periodic) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		s.db.RunJobs(t.Context(), Jobs{
			Periodic: periodic, Report: func(err error) { t.Log(err) },
			Deliver: func(ctx context.Context, _ string, w taskstore.Webhook, attempt int) (time.Duration, error) {
				first, _, err := s.NextNotification(ctx, w.Config.TaskID, w.Config.ID)
				if err != nil {
					return 0, err
				} else if !post(ctx, first.ID, attempt) {
					return time.Millisecond, ctx.Err()
				}
				return 0, s.Dequeue(ctx, w.Config.TaskID, first, false)
			},
		})
	})
}

func (s lone) startWithWebhook(t *testing.T, id a2a.TaskID) {
	t.Helper()
	config := &taskstore.PushConfig{PushConfig: a2a.PushConfig{TaskID: id, ID: "hook", URL: "http://" + string(id) + ".test/"}}
	must(t, s.CreateWith(t.Context(), "alice", &a2a.Task{ID: id, ContextID: string(id), Status: a2a.TaskStatus{State: a2a.TaskStateWorking}}, taskstore.Opening{PushConfig: config}))
}

func (s lone) notify(t *testing.T, task a2a.TaskID, id string) {
	t.Helper()
	n := taskstore.Notification{ConfigID: "hook", ID: id, Kind: taskstore.KindState, Created: time.Now(), Body: []byte("{}")}
	must(t, s.Apply(t.Context(), "alice", task, taskstore.Update{Notifications: []taskstore.Notification{n}}))
	must(t, s.db.flush(t.Context()))
}

func expectNext(t *testing.T, posts <-chan string, want string) {
	t.Helper()
	select {
	case got := <-posts:
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	case <-time.After(30 * time.Second):
		t.Fatalf("%q has not come", want)
	}
}

func TestReplicasDeliverEachQueueInOrderPastOneThatHangs(t *testing.T) {
	t.Parallel()
	url, posts := newDatabase(t), make(chan string, 200)
	a, b := newReplica(t, url), newReplica(t, url)
	for _, s := range []lone{a, b} {
		s.deliverWith(t, func(ctx context.Context, id string, attempt int) bool {
			if id == "hangs" {
				<-ctx.Done()
				return false
			}
			posts <- fmt.Sprint(id, " try ", attempt)
			return id != "3" || attempt == 2
		})
	}
	a.startWithWebhook(t, "slow")
	a.notify(t, "slow", "hangs")
	a.startWithWebhook(t, "quick")
	for i := range 60 { // many arrive just as a job finds its queue empty
		a.notify(t, "quick", fmt.Sprint(i))
	}
	for i := range 60 {
		if expectNext(t, posts, fmt.Sprint(i, " try 1")); i == 3 {
			expectNext(t, posts, "3 try 2")
		}
	}
	if atHost, inAll, err := b.WaitingWebhooks(t.Context(), "alice", "slow.test"); atHost != 1 || inAll < 1 || err != nil {
		t.Errorf("waiting: %d at the host and %d in all, %v", atHost, inAll, err)
	}
}

func TestAnotherReplicaTakesTheJobOfAFrozenOne(t *testing.T) {
	t.Parallel()
	url, posts := newDatabase(t), make(chan string, 10)
	frozen, other := newReplica(t, url), newReplica(t, url)
	frozen.deliverWith(t, func(context.Context, string, int) bool {
		posts <- "begun"
		<-t.Context().Done()
		return false
	})
	other.startWithWebhook(t, "t")
	other.notify(t, "t", "first")
	other.notify(t, "t", "second")
	expectNext(t, posts, "begun")
	other.deliverWith(t, func(_ context.Context, id string, _ int) bool { posts <- id; return true })
	frozen.db.Abandon() // it asks for no further job
	must(t, other.db.exec(t.Context(), "DELETE FROM replicas WHERE id = $1", frozen.id))
	expectNext(t, posts, "first")
	expectNext(t, posts, "second")
}

func TestAStartDeliversWhatWasCopiedInAndRunsPeriodicWork(t *testing.T) {
	t.Parallel()
	s, posts, runs := newReplica(t, newDatabase(t)), make(chan string, 10), make(chan string, 10)
	s.startWithWebhook(t, "t")
	must(t, s.db.exec(t.Context(), "INSERT INTO notifications (config, id, kind, created, body) SELECT seq, 'copied', 3, 0, '' FROM push_configs"))
	s.deliverWith(t, func(_ context.Context, id string, _ int) bool { posts <- id; return true },
		Periodic{"test", time.Hour, func(context.Context) error { runs <- "ran"; return nil }})
	expectNext(t, posts, "copied")
	expectNext(t, runs, "ran")
}

func TestTidyingKeepsRecentEvents(t *testing.T) {
	s := newReplica(t, newDatabase(t))
	s.startWithWebhook(t, "t")
	for _, event := range []string{"old", "new"} {
		must(t, s.Apply(t.Context(), "alice", "t", taskstore.Update{Events: [][]byte{[]byte(event)}}))
		must(t, s.db.flush(t.Context()))
	}
	must(t, s.db.exec(t.Context(), "UPDATE events SET created = now() - interval '1 hour' WHERE position = 1"))
	must(t, s.db.tidy(t.Context()))
	if _, _, err := s.EventsAfter(t.Context(), "t", 0); !errors.Is(err, taskstore.ErrBehind) {
		t.Errorf("a subscriber that is an hour behind got %v", err)
	}
	if events, _, err := s.EventsAfter(t.Context(), "t", 1); len(events) != 1 {
		t.Errorf("one that keeps up got %q, %v", events, err)
	}
}

func TestEachReservationCountsAllEarlierOnes(t *testing.T) {
	url := newDatabase(t)
	replicas, counts := []lone{newReplica(t, url), newReplica(t, url)}, make([]int, 8)
	for i := range counts {
		replicas[i%2].startWithWebhook(t, a2a.TaskID(fmt.Sprint(i)))
	}
	var reserving sync.WaitGroup
	for i := range counts {
		reserving.Go(func() {
			others, err := replicas[i%2].ReserveParked(t.Context(), a2a.TaskID(fmt.Sprint(i)))
			if counts[i] = others["alice"]; err != nil {
				t.Error(err)
			}
		})
	}
	reserving.Wait()
	if slices.Sort(counts); !slices.Equal(counts, []int{0, 1, 2, 3, 4, 5, 6, 7}) {
		t.Errorf("the reservations found %v others", counts)
	}
	must(t, replicas[0].Apply(t.Context(), "alice", "0", taskstore.Update{Status: &a2a.TaskStatus{State: a2a.TaskStateInputRequired}}))
	must(t, replicas[0].Apply(t.Context(), "alice", "2", taskstore.Update{Status: &a2a.TaskStatus{State: a2a.TaskStateWorking}}))
	if others, err := replicas[0].ReserveParked(t.Context(), "4"); others["alice"] != 6 {
		t.Errorf("with one parked and one back at work there are %v others, %v", others, err)
	}
}

func TestSpendAddsUpOverReplicasAndOutlastsTheLease(t *testing.T) {
	const day = "2026-01-31"
	url := newDatabase(t)
	a, b := newReplica(t, url), newReplica(t, url)
	a.SaveSpentSoon(t.Context(), "", day, domain.Budget{CostUSD: 1})
	b.SaveSpentSoon(t.Context(), "", day, domain.Budget{CostUSD: 2})
	b.db.Store("codex").SaveSpentSoon(t.Context(), "", day, domain.Budget{CostUSD: 8})
	b.AddReportedSoon(t.Context(), "", day, domain.Budget{CostUSD: 100})
	must(t, b.db.flush(t.Context()))
	b.db.Abandon()
	b.SaveSpentSoon(t.Context(), "", day, domain.Budget{CostUSD: 4})
	must(t, b.db.saveSums(t.Context()))

	if usd, err := a.db.SpentElsewhere(t.Context(), "", day); usd != 12 {
		t.Errorf("the other replica has spent $%v, %v", usd, err)
	}
	if spent, err := a.Spent(t.Context(), "", day); spent.CostUSD != 5 {
		t.Errorf("both have spent $%v with one agent, %v", spent.CostUSD, err)
	}
}
