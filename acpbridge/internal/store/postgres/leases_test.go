//go:build cluster

package postgres

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

var conversation = domain.Ref{Agent: "claude", Key: domain.Key{Owner: "alice", ContextID: "a\x00b"}}

func status(state a2a.TaskState) *a2a.TaskStatus {
	return &a2a.TaskStatus{State: state, Timestamp: new(time.Now().Truncate(time.Millisecond))}
}

// begin has a replica claim the conversation and start the task "t" in it.
func begin(t *testing.T, db *DB) (*Store, int64) {
	t.Helper()
	epoch, err := db.Claim(conversation)
	must(t, err)
	s := db.Store(conversation.Agent)
	must(t, s.Create(t.Context(), "alice", &a2a.Task{ID: "t", ContextID: conversation.ContextID, Status: *status(a2a.TaskStateWorking)}))
	return s, epoch
}

func TestAReplicaThatWakesAfterItsLeaseWritesNothing(t *testing.T) {
	url := newDatabase(t)
	frozen, _ := join(t, url, -time.Second)
	other, otherID := join(t, url, time.Hour)
	s, first := begin(t, frozen)
	if _, err := other.Claim(conversation); !errors.Is(err, domain.ErrNotHolder) {
		t.Fatalf("a second claim gave %v", err)
	}

	// It froze inside a transaction, with its row locked.
	inside, wake := make(chan struct{}), make(chan struct{})
	held, _ := frozen.leaseOf(keyOf(conversation))
	stuck := &op{lease: held, queue: func(t *tx) error {
		t.Queue("UPDATE tasks SET state = 'TASK_STATE_COMPLETED'")
		t.then = append(t.then, func(context.Context, pgx.Tx) error { close(inside); <-wake; return nil })
		return nil
	}}
	must(t, held.writer.add(stuck))
	<-inside
	for gone := []string(nil); len(gone) == 0; {
		var err error
		gone, err = other.Expire(t.Context())
		must(t, err)
	}
	unheld, err := other.Unheld(t.Context(), []string{"claude"}, 10)
	if err != nil || !slices.Equal(unheld, []domain.Ref{conversation}) {
		t.Fatalf("left to take up: %v, %v", unheld, err)
	}
	second, err := other.Claim(conversation)
	if holder, _ := other.Holder(t.Context(), conversation); err != nil || second <= first || holder != otherID {
		t.Fatalf("after epoch %d, %q holds epoch %d: %v", first, holder, second, err)
	}

	close(wake)
	for what, err := range map[string]error{
		"the open transaction": held.writer.wait(stuck),
		"an ending":            s.Apply(t.Context(), "alice", "t", taskstore.Update{Status: status(a2a.TaskStateFailed)}),
		"a checkpoint":         s.SaveCheckpoint(t.Context(), "t", domain.Checkpoint{Canceled: true}),
		"the conversation":     s.SaveConversation(t.Context(), domain.Conversation{Key: conversation.Key}),
		"a push config":        s.DeletePushConfig(t.Context(), "alice", "t", "c"),
	} {
		if !errors.Is(err, domain.ErrNotHolder) {
			t.Errorf("%s: %v", what, err)
		}
	}
	if task, err := other.Store("claude").Get(t.Context(), "alice", "t", taskstore.View{}); err != nil || task.Status.State != a2a.TaskStateWorking {
		t.Errorf("the task is %+v: %v", task, err)
	}
}

func TestALongCommitHoldsUpNoRenewal(t *testing.T) {
	db, id := join(t, newDatabase(t), time.Hour)
	must(t, db.writer.Load().do(&op{queue: func(t *tx) error {
		t.then = append(t.then, func(ctx context.Context, _ pgx.Tx) error {
			if err := db.Renew(ctx, domain.Replica{ID: id}, time.Hour); err != nil {
				return errors.New(err.Error()) // an outage would be tried again
			}
			return nil
		})
		return nil
	}}))
}

func TestARefusedLoginNamesTheHostOnlyToTheOperator(t *testing.T) {
	db, err := New(strings.Replace(newDatabase(t), "ambassy:", "ambassy:wrong", 1))
	must(t, err)
	defer db.Close()
	err = db.Ping(t.Context())
	if err == nil || strings.Contains(err.Error(), "127.0.0.1") || !strings.Contains(Detailed(err).Error(), "127.0.0.1") {
		t.Errorf("a caller is told %v, and the operator %v", err, Detailed(err))
	}
}

func TestAWriteUnderAnEarlierEpochIsRefused(t *testing.T) {
	db, _ := join(t, newDatabase(t), time.Hour)
	begin(t, db)
	earlier, _ := db.leaseOf(keyOf(conversation))
	must(t, db.Release(conversation))
	_, err := db.Claim(conversation)
	must(t, err)
	if err := earlier.writer.do(&op{lease: earlier, queue: func(*tx) error { return nil }}); !errors.Is(err, domain.ErrNotHolder) {
		t.Errorf("got %v", err)
	}
}

func TestACommitWhoseAnswerIsLostTakesPlaceOnce(t *testing.T) {
	db, _ := join(t, newDatabase(t), time.Hour)
	s, _ := begin(t, db)
	held, _ := db.leaseOf(keyOf(conversation))
	must(t, held.writer.do(&op{lease: held, queue: func(t *tx) error {
		t.Queue("UPDATE tasks SET position = position + 1")
		t.then = append(t.then, func(ctx context.Context, open pgx.Tx) error { return cmp.Or(open.Commit(ctx), io.ErrUnexpectedEOF) })
		return nil
	}}))
	if _, position, err := s.Snapshot(t.Context(), "alice", "t", taskstore.View{}); position != 1 || err != nil {
		t.Errorf("it took place %d times: %v", position, err)
	}
}

func TestAReplicaThatCannotWriteStopsRenewing(t *testing.T) {
	db, id := join(t, newDatabase(t), time.Hour)
	attempts := make(chan error)
	write := &op{queue: func(*tx) error { return <-attempts }}
	w := db.writer.Load()
	must(t, w.add(write))
	attempts <- io.ErrUnexpectedEOF
	attempts <- io.ErrUnexpectedEOF // so the first has been noted
	briefly, tooLong := db.Renew(t.Context(), domain.Replica{ID: id}, time.Hour), db.Renew(t.Context(), domain.Replica{ID: id}, time.Millisecond)
	close(attempts)
	if briefly != nil || !errors.Is(tooLong, taskstore.ErrUnavailable) {
		t.Errorf("a renewal within the term gave %v, and one past it %v", briefly, tooLong)
	}
	must(t, w.wait(write))
	must(t, db.Renew(t.Context(), domain.Replica{ID: id}, time.Millisecond))
}

func TestAnotherReplicaFollowsEachEventOnceThroughARestart(t *testing.T) {
	url := newDatabase(t)
	holder, _ := join(t, url, time.Hour)
	other, _ := join(t, url, time.Hour)
	s, _ := begin(t, holder)
	const events = 200
	written := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < events && err == nil; i++ {
			if i == events/2 {
				server.Stop()
				defer func() { written <- err }()
				go func() { written <- server.Start() }()
			}
			update := taskstore.Update{Events: [][]byte{{byte(i)}}}
			if i%10 == 9 {
				update.Status = status(a2a.TaskStateInputRequired) // which is waited for
			}
			err = s.Apply(t.Context(), "alice", "t", update)
		}
	}()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for seen, position := 0, taskstore.Position(0); seen < events; {
		bodies, next, err := other.Store("claude").EventsAfter(ctx, "t", position)
		if errors.Is(err, taskstore.ErrUnavailable) && pause(ctx) {
			continue
		}
		must(t, err)
		for _, body := range bodies {
			if int(body[0]) != seen {
				t.Fatalf("event %d came as number %d", body[0], seen)
			}
			seen++
		}
		position = next
	}
	must(t, errors.Join(<-written, <-written))

	holder.pool.Reset() // it may still have a connection from before the restart
	must(t, holder.exec(ctx, "DELETE FROM events WHERE position = 1"))
	if _, _, err := s.EventsAfter(ctx, "t", 0); !errors.Is(err, taskstore.ErrBehind) {
		t.Errorf("a gap gave %v", err)
	}
}

func TestACallReachesItsReplicaOrSaysThatItHasGone(t *testing.T) {
	url := newDatabase(t)
	source, sourceID := join(t, url, time.Hour)
	target, targetID := join(t, url, time.Hour)
	go target.AnswerCalls(t.Context(), targetID, func(call domain.Call, reply func([]byte)) {
		if call.Kind == "leave" {
			_ = target.Leave(t.Context(), targetID) // or the caller's wait does not end
		} else {
			reply(append(call.Body, call.Ref.ContextID+call.Values["actor"]...))
		}
	})
	reply, err := source.Call(t.Context(), sourceID, targetID, domain.Call{Ref: conversation, Body: []byte{255}, Values: map[string]string{"actor": "me"}})
	if string(reply) != "\xffa\x00bme" || err != nil {
		t.Errorf("got %q, %v", reply, err)
	}
	for range 2 {
		if _, err := source.Call(t.Context(), sourceID, targetID, domain.Call{Kind: "leave"}); !errors.Is(err, domain.ErrNotHolder) {
			t.Errorf("got %v", err)
		}
	}
}
