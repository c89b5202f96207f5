package postgres

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

// flushDelay is the longest that a write nobody waits for stays in memory. Subscribers see it only afterwards.
const flushDelay = 10 * time.Millisecond

// An op is an operation: one caller's share of a transaction.
type op struct {
	// lease must still be this replica's. It is nil for a write that concerns no conversation.
	lease *lease
	// queue adds the statements. It is called again for each attempt.
	queue func(*tx) error
	// settle is told the outcome before any later operation runs. It can be nil.
	settle func(error)

	done chan struct{} // closed once err is set
	err  error
}

// A tx gathers a transaction's statements, which then travel together.
type tx struct {
	pgx.Batch
	topics map[topic]bool
	// then runs after the statements, for a library that sends its own.
	then []func(context.Context, pgx.Tx) error
}

// wake tells every replica of a topic, if the transaction commits.
func (t *tx) wake(name topic) { t.topics[name] = true }

// writer commits one replica's operations in order, as many at a time as are waiting. Through an
// outage it keeps trying, for as long as the replica keeps its leases.
type writer struct {
	replica string
	config  *pgx.ConnConfig
	ctx     context.Context // ends when the leases are lost
	stop    context.CancelFunc
	stopped chan struct{}

	queued, hurry chan struct{}
	stall         atomic.Pointer[stall] // nil unless a commit is being tried again

	// These belong to run.
	conn    *pgx.Conn
	commits int64

	mu     sync.Mutex
	queue  []*op
	last   *op
	leases map[string]*lease // by conversation
}

// A stall is a commit's first fault, and when that came.
type stall struct {
	fault error
	since time.Time
}

// stalledFor returns the fault of a commit that has been tried again for longer than d.
func (w *writer) stalledFor(d time.Duration) error {
	if w == nil {
		return nil
	}
	if s := w.stall.Load(); s != nil && time.Since(s.since) > d {
		return s.fault
	}
	return nil
}

func startWriter(replica string, config *pgx.ConnConfig) *writer {
	config.RuntimeParams["application_name"] = writerName + replica
	w := &writer{
		replica: replica, config: config, leases: map[string]*lease{},
		stopped: make(chan struct{}), queued: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
	}
	w.ctx, w.stop = context.WithCancel(context.Background())
	go w.run()
	return w
}

// add queues an operation for the next commit.
func (w *writer) add(o *op) error {
	if w == nil {
		return errNotHolder
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return errNotHolder
	}
	o.done = make(chan struct{})
	w.queue, w.last = append(w.queue, o), o
	signal(w.queued)
	return nil
}

// do commits an operation. It takes no context, since a write that is given up may still take place.
func (w *writer) do(o *op) error {
	if err := w.add(o); err != nil {
		return err
	}
	return w.wait(o)
}

func (w *writer) wait(o *op) error {
	signal(w.hurry)
	<-o.done
	return o.err
}

// await is for a read that must see an operation. A fault is for the operation's owner.
func (w *writer) await(ctx context.Context, o *op) error {
	select {
	case <-o.done:
		return nil
	default:
	}
	signal(w.hurry)
	select {
	case <-o.done:
		return nil
	case <-time.After(shortTimeout):
		return outage{errors.New("a write has not been answered")}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// flush returns when every operation added so far is done.
func (db *DB) flush(ctx context.Context) error {
	w := db.writer.Load()
	if w == nil {
		return nil
	}
	w.mu.Lock()
	last := w.last
	w.mu.Unlock()
	if last == nil {
		return nil
	}
	return w.await(ctx, last)
}

func (w *writer) run() {
	defer close(w.stopped)
	defer w.disconnect()
	for over := false; !over; {
		select {
		case <-w.queued:
		case <-w.ctx.Done():
		}
		select {
		case <-w.hurry:
		case <-time.After(flushDelay):
		case <-w.ctx.Done():
		}
		w.mu.Lock()
		ops := w.queue
		w.queue, over = nil, w.ctx.Err() != nil
		w.mu.Unlock()

		// One operation's fault must not fail the rest, so after any fault each gets a transaction of its own.
		together := len(ops) > 1 && w.commit(ops...) == nil
		for _, o := range ops {
			if !together {
				o.err = w.commit(o)
			}
			if o.settle != nil {
				o.settle(o.err)
			}
			o.queue, o.settle = nil, nil // w.last must not keep their content
			close(o.done)
		}
	}
}

// commit makes a transaction take place once, however often the connection breaks.
func (w *writer) commit(ops ...*op) error {
	w.commits++
	defer w.stall.Store(nil)
	for w.ctx.Err() == nil {
		err := w.attempt(ops)
		if errors.Is(err, errCommitted) {
			return nil
		}
		if err = explain(w.ctx, err); err == nil || w.ctx.Err() == nil && !errors.As(err, new(outage)) {
			return err
		}
		w.stall.CompareAndSwap(nil, &stall{err, time.Now()})
		w.disconnect()
		pause(w.ctx)
	}
	return errNotHolder
}

var errCommitted = errors.New("an earlier attempt has committed")

func (w *writer) attempt(ops []*op) (err error) {
	t := &tx{topics: map[topic]bool{}}
	w.fence(t, ops)
	for _, o := range ops {
		if err := o.queue(t); err != nil {
			return err
		}
		if o.lease != nil {
			t.wake(changeTopic(o.lease.key))
		}
	}
	for names := range slices.Chunk(slices.Collect(maps.Keys(t.topics)), topicsInPayload) {
		var payload strings.Builder
		for _, name := range names {
			payload.WriteString(string(name) + " ")
		}
		t.Queue("SELECT pg_notify($1, $2)", channel, payload.String())
	}

	ctx, cancel := context.WithTimeout(w.ctx, longTimeout)
	defer cancel()
	if w.conn == nil {
		if w.conn, err = pgx.ConnectConfig(ctx, w.config); err != nil {
			return outage{err} // a changed password too: the leases end if it lasts
		}
	}
	return pgx.BeginFunc(ctx, w.conn, func(open pgx.Tx) error {
		err := open.SendBatch(ctx, &t.Batch).Close()
		for _, run := range t.then {
			if err == nil {
				err = run(ctx, open)
			}
		}
		return err
	})
}

// fence begins each transaction. It keeps the replica's row from being deleted, which whoever takes its conversations must do
// first. So a transaction commits either before they change hands or not at all.
func (w *writer) fence(t *tx, ops []*op) {
	var keys [][]byte
	var epochs []int64
	for _, o := range ops {
		if o.lease != nil {
			keys, epochs = append(keys, o.lease.key), append(epochs, o.lease.epoch)
		}
	}
	t.Queue(`SELECT commits, (SELECT count(*) FROM unnest($2::bytea[], $3::bigint[]) AS needed (conversation, epoch)
			JOIN leases l USING (conversation, epoch) WHERE l.replica = $1)
		FROM replicas r JOIN writers w ON w.replica = r.id WHERE r.id = $1 FOR KEY SHARE OF r FOR NO KEY UPDATE OF w`, w.replica, keys, epochs).QueryRow(func(row pgx.Row) error {
		var commits, held int64
		switch err := row.Scan(&commits, &held); {
		case errors.Is(err, pgx.ErrNoRows):
			w.stop()
			return errNotHolder
		case err != nil:
			return err
		case commits >= w.commits:
			return errCommitted
		case int(held) < len(keys):
			return errNotHolder
		}
		return nil
	})
	t.Queue("UPDATE writers SET commits = $2 WHERE replica = $1", w.replica, w.commits)
}

func (w *writer) disconnect() {
	if w.conn != nil {
		hangUp(w.conn)
		w.conn = nil
	}
}
