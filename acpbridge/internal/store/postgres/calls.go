package postgres

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Replicas reach each other through the database alone, so they need no address for each other and no further secret.

// callPoll is how soon a caller notices that the other replica has gone.
const callPoll = 250 * time.Millisecond

const callsAtOnce = 16

func callsTopic(replica string) topic { return topicOf('c', digest(replica)) }
func replyTopic(call string) topic    { return topicOf('r', digest(call)) }

// Call hands work to another replica, and waits for its reply. If either replica has gone
// meanwhile, the error is [domain.ErrNotHolder], and the work may have been done or not.
func (db *DB) Call(ctx context.Context, source, target string, call domain.Call) (reply []byte, err error) {
	id, body := rand.Text(), call.Body
	call.Body = nil
	header, _ := json.Marshal(call) // cannot fail
	woken, stop := db.wakes.watch(replyTopic(id))
	defer stop()
	defer func() {
		if err != nil { // if this fails too, the row goes with either replica
			_ = db.exec(context.WithoutCancel(ctx), "DELETE FROM calls WHERE id = $1", id)
		}
	}()
	err = db.exec(ctx, `WITH made AS (INSERT INTO calls (id, source, target, header, body)
			SELECT $1, s.id, t.id, $4, coalesce($5, ''::bytea) FROM replicas s, replicas t WHERE s.id = $2 AND t.id = $3 FOR KEY SHARE)
		SELECT pg_notify($6, $7)`, id, source, target, header, body, channel, string(callsTopic(target)))
	for err == nil && reply == nil {
		select {
		case <-woken:
		case <-time.After(callPoll):
		case <-ctx.Done():
		}
		err = db.one(ctx, "WITH done AS (DELETE FROM calls WHERE id = $1 AND reply IS NOT NULL) SELECT reply FROM calls WHERE id = $1", []any{id}, &reply)
	}
	if errors.Is(err, taskstore.ErrNotFound) {
		return nil, errNotHolder
	}
	return reply, err
}

// AnswerCalls gives each call for a replica to take, until ctx ends. take must not block, and has reply called once.
func (db *DB) AnswerCalls(ctx context.Context, replica string, take func(call domain.Call, reply func([]byte))) {
	woken, stop := db.wakes.watch(callsTopic(replica))
	defer stop()
	type taken struct {
		id   string
		call domain.Call
	}
	for ctx.Err() == nil {
		calls, err := collect(ctx, db, `UPDATE calls SET taken = true WHERE id IN (SELECT id FROM calls WHERE target = $1 AND NOT taken LIMIT $2)
			RETURNING id, header, body`, []any{replica, callsAtOnce}, func(row pgx.CollectableRow, t *taken) error {
			return row.Scan(&t.id, asJSON{&t.call}, &t.call.Body)
		})
		for _, t := range calls {
			take(t.call, func(reply []byte) {
				persist(ctx, func() error {
					return db.exec(context.WithoutCancel(ctx), "WITH answered AS (UPDATE calls SET reply = coalesce($2, ''::bytea), body = '' WHERE id = $1) SELECT pg_notify($3, $4)",
						t.id, reply, channel, string(replyTopic(t.id)))
				})
			})
		}
		if err != nil && pause(ctx) { // some may be marked as taken that never got here
			persist(ctx, func() error {
				return db.exec(ctx, "UPDATE calls SET taken = false WHERE target = $1 AND reply IS NULL", replica)
			})
		} else if len(calls) < callsAtOnce {
			select {
			case <-woken:
			case <-ctx.Done():
			}
		}
	}
}

// persist repeats a write through an outage, until ctx ends. A caller that it leaves without a reply calls again.
func persist(ctx context.Context, write func() error) {
	for errors.Is(write(), taskstore.ErrUnavailable) && pause(ctx) {
	}
}
