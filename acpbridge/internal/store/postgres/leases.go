package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// writerName and a replica's id are the application_name of its writer.
const writerName = "acpbridge writer "

// errNotHolder is also an outage to the A2A server, which then leaves the task to the next holder.
var errNotHolder = fmt.Errorf("%w: %w", taskstore.ErrUnavailable, domain.ErrNotHolder)

// A lease is the right to write to one conversation. Each claim has a greater epoch than any before it.
type lease struct {
	writer *writer
	key    []byte
	epoch  int64
}

func keyOf(ref domain.Ref) []byte { return digest(ref.Agent, ref.Owner, ref.ContextID) }

// leaseOf returns the lease that this replica believes it holds. The database has the last word, at each write.
func (db *DB) leaseOf(key []byte) (*lease, error) {
	if w := db.writer.Load(); w != nil && w.ctx.Err() == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		if held := w.leases[string(key)]; held != nil {
			return held, nil
		}
	}
	return nil, errNotHolder
}

// Join adds a replica, whose leases last for term unless it renews them. Times are the database's, so clocks need not agree.
func (db *DB) Join(ctx context.Context, r domain.Replica, term time.Duration) error {
	db.Abandon()
	if err := db.Prepare(ctx); err != nil {
		return Detailed(err)
	}
	err := db.exec(ctx, `WITH joined AS (INSERT INTO replicas (id, name, version, agents, slots, draining, expires)
			VALUES ($1, $2, $3, coalesce($4, '{}'::text[]), $5, $6, now() + $7) RETURNING id)
		INSERT INTO writers SELECT id FROM joined`,
		r.ID, r.Name, r.Version, r.Agents, r.Slots, r.Draining, term)
	if err == nil {
		db.writer.Store(startWriter(r.ID, db.pool.Config().ConnConfig))
	}
	return Detailed(err)
}

// Renew extends all of a replica's leases with one write. After they have been taken it returns [domain.ErrNotHolder].
func (db *DB) Renew(ctx context.Context, r domain.Replica, term time.Duration) error {
	// Renewals have a connection of their own. They must not keep conversations at a replica that cannot write to them.
	if err := db.writer.Load().stalledFor(term); err != nil {
		return fmt.Errorf("its writes fail: %w", Detailed(err))
	}
	bounded, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	renewed, err := db.renewals.Exec(bounded, "UPDATE replicas SET agents = coalesce($2, '{}'::text[]), draining = $3, expires = now() + $4 WHERE id = $1",
		r.ID, r.Agents, r.Draining, term)
	if err == nil && renewed.RowsAffected() == 0 {
		return errNotHolder
	}
	return Detailed(explain(ctx, err))
}

// Abandon fails every write that is waiting, and all later ones until the next Join. It needs no database.
func (db *DB) Abandon() {
	if w := db.writer.Load(); w != nil {
		w.stop()
		<-w.stopped
		db.open.Clear()
	}
}

// Leave writes what is waiting, and gives up all leases at once.
func (db *DB) Leave(ctx context.Context, replica string) error {
	flushed := db.flush(ctx)
	db.Abandon()
	return errors.Join(flushed, db.exec(ctx, "DELETE FROM replicas WHERE id = $1", replica))
}

// Expire removes the replicas that have not renewed in time, and so their leases. It returns their names.
func (db *DB) Expire(ctx context.Context) ([]string, error) {
	// One that froze in the middle of a commit still locks its row.
	if err := db.exec(ctx, `SELECT pg_terminate_backend(a.pid) FROM replicas r JOIN pg_stat_activity a
		ON a.application_name = $1 || r.id AND a.usename = current_user WHERE r.expires < now()`, writerName); err != nil {
		return nil, err
	}
	return collect(ctx, db, "DELETE FROM replicas WHERE id IN (SELECT id FROM replicas WHERE expires < now() FOR UPDATE SKIP LOCKED) RETURNING name", nil,
		func(row pgx.CollectableRow, name *string) error { return row.Scan(name) })
}

// Replicas returns those whose leases have not run out, the oldest first.
func (db *DB) Replicas(ctx context.Context) ([]domain.Replica, error) {
	return collect(ctx, db, `SELECT r.id, r.name, r.version, r.agents, r.slots, r.draining, r.joined, count(l.conversation),
			count(*) FILTER (WHERE EXISTS (SELECT 1 FROM tasks t WHERE t.conversation = l.conversation AND NOT t.finished AND NOT t.parked))
		FROM replicas r LEFT JOIN leases l ON l.replica = r.id WHERE r.expires > now() GROUP BY r.id ORDER BY r.joined`, nil,
		func(row pgx.CollectableRow, r *domain.Replica) error {
			return row.Scan(&r.ID, &r.Name, &r.Version, &r.Agents, &r.Slots, &r.Draining, &r.Joined, &r.Held, &r.Busy)
		})
}

// Inspect is Replicas for a database that may have no schema yet. It checks what a start would refuse, and changes nothing.
func (db *DB) Inspect(ctx context.Context) ([]domain.Replica, error) {
	if err := checkEncoding(ctx, db.pool); err != nil {
		return nil, err
	}
	var prepared, mayCreate bool
	switch err := db.one(ctx, "SELECT to_regclass('replicas') IS NOT NULL, coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)", nil, &prepared, &mayCreate); {
	case err != nil:
		return nil, err
	case prepared:
		return db.Replicas(ctx)
	case !mayCreate:
		return nil, errors.New("its user may not create tables; make that user the database's owner")
	}
	return nil, nil
}

// Holder returns the id of the replica that holds a conversation, or "".
func (db *DB) Holder(ctx context.Context, ref domain.Ref) (replica string, err error) {
	err = db.one(ctx, "SELECT coalesce((SELECT replica FROM leases WHERE conversation = $1), '')", []any{keyOf(ref)}, &replica)
	return replica, err
}

// Unheld returns up to limit conversations of these agents that have an unfinished task and no holder.
// They are in no order, so that replicas which look at the same moment take different ones.
func (db *DB) Unheld(ctx context.Context, agents []string, limit int) ([]domain.Ref, error) {
	return collect(ctx, db, `SELECT agent, owner, context_id FROM tasks t
		WHERE NOT finished AND agent = ANY ($1) AND NOT EXISTS (SELECT 1 FROM leases l WHERE l.conversation = t.conversation)
		GROUP BY agent, owner, context_id ORDER BY random() LIMIT $2`, []any{agents, limit},
		func(row pgx.CollectableRow, ref *domain.Ref) error {
			return row.Scan(&ref.Agent, asText{&ref.Owner}, asText{&ref.ContextID})
		})
}

// Claim takes a conversation, and returns the lease's epoch. If another replica has it, the error is [domain.ErrNotHolder].
func (db *DB) Claim(ref domain.Ref) (epoch int64, err error) {
	claimed := &lease{writer: db.writer.Load(), key: keyOf(ref)}
	w := claimed.writer
	err = w.do(&op{queue: func(t *tx) error {
		t.Queue("INSERT INTO leases (conversation, replica) VALUES ($1, $2) ON CONFLICT DO NOTHING", claimed.key, w.replica)
		t.Queue("SELECT coalesce((SELECT epoch FROM leases WHERE conversation = $1 AND replica = $2), 0)", claimed.key, w.replica).
			QueryRow(func(row pgx.Row) error { return row.Scan(&claimed.epoch) })
		return nil
	}})
	if err != nil {
		return 0, err
	} else if claimed.epoch == 0 {
		return 0, errNotHolder
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leases[string(claimed.key)] = claimed
	return claimed.epoch, nil
}

// Release gives up a conversation, after the writes that are waiting.
func (db *DB) Release(ref domain.Ref) error {
	held, err := db.leaseOf(keyOf(ref))
	if err != nil {
		return err
	}
	w := held.writer
	w.mu.Lock()
	delete(w.leases, string(held.key))
	w.mu.Unlock()
	db.forgetTasksOf(held)
	return w.do(&op{lease: held, queue: func(t *tx) error {
		t.Queue("DELETE FROM leases WHERE conversation = $1 AND epoch = $2", held.key, held.epoch)
		return nil
	}})
}

// whileHeld repeats a read through an outage, for as long as the leases last. So a short one fails no task.
func (db *DB) whileHeld(ctx context.Context, read func() error) error {
	for w := db.writer.Load(); ; {
		err := db.flush(ctx)
		if err == nil {
			err = read()
		}
		if !errors.Is(err, taskstore.ErrUnavailable) || w == nil || !pause(w.ctx) {
			return err
		}
	}
}
