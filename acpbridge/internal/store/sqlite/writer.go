package sqlite

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// flushDelay is the longest that a write nobody waits for stays in memory.
const flushDelay = 100 * time.Millisecond

var errClosed = errors.New("the database is closed")

// An op is an operation: one caller's share of a transaction.
type op struct {
	// run may be called again after a rollback.
	run func(tx *pool) error
	// urgent says whether the operation may use the disk's reserve. It can be nil.
	urgent func() bool
	// settle is told the outcome before any later operation runs. It can be nil.
	settle func(error)
	// about is the conversation whose change is announced after the commit: nil for none, and the zero key for any.
	about *domain.Key

	done chan struct{} // closed once err is set
	err  error
}

// writer commits operations in order, as many at a time as are waiting. There is no hand-off to another
// goroutine: a caller that needs its operation written takes the lock itself, and writes everyone's.
type writer struct {
	walPath    string
	reserve    *reserve
	flushTimer *time.Timer

	writing   chan struct{}    // a lock that a caller can stop waiting for, once another has written its operation
	conn      *pool            // one connection, so BEGIN and COMMIT can be plain, prepared statements
	syncTimer *time.Timer      // nil unless a commit awaits its sync
	unsynced  int              // operations
	announce  func(domain.Key) // may be nil

	mu     sync.Mutex
	queue  []*op
	last   *op // the latest to be added, until it is done
	closed bool
}

func openWriter(ctx context.Context, path string, version int, agent string) (*writer, error) {
	conn, err := openPool(path, "rw", 1, "auto_vacuum(incremental)", "synchronous(normal)",
		"temp_store(memory)", "wal_autocheckpoint(8000)", "journal_size_limit(33554432)")
	if err != nil {
		return nil, err
	}
	if _, err = conn.exec("PRAGMA journal_mode = wal"); err == nil {
		err = migrate(ctx, conn.db, migrations, version, agent)
	}
	if err != nil {
		return nil, errors.Join(err, conn.close())
	}
	w := &writer{walPath: path + "-wal", writing: make(chan struct{}, 1), conn: conn, reserve: newReserve(filepath.Dir(path))}
	w.flushTimer = time.AfterFunc(flushDelay, w.flush)
	return w, nil
}

func (w *writer) lock()   { w.writing <- struct{}{} }
func (w *writer) unlock() { <-w.writing }

// add queues an operation for the next commit.
func (w *writer) add(o *op) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errClosed
	}
	o.done = make(chan struct{})
	if len(w.queue) == 0 {
		w.flushTimer.Reset(flushDelay)
	}
	w.queue, w.last = append(w.queue, o), o
	return nil
}

// wait returns the outcome of an operation that has been added.
func (w *writer) wait(o *op) error {
	select {
	case <-o.done:
	case w.writing <- struct{}{}:
		defer w.unlock()
		select {
		case <-o.done:
		default:
			runtime.Gosched() // lets callers that are about to write join this commit
			w.commitQueue()
		}
	}
	return o.err
}

// do commits an operation.
func (w *writer) do(o *op) error {
	if err := w.add(o); err != nil {
		return err
	}
	return w.wait(o)
}

// flush returns when every operation added so far is done. It does not insist on the lock, so one commit frees all who wait.
func (w *writer) flush() {
	w.mu.Lock()
	last := w.last
	w.mu.Unlock()
	if last != nil {
		_ = w.wait(last) // a fault is for the operation's owner
	}
}

func (w *writer) commitQueue() {
	w.mu.Lock()
	ops := w.queue
	w.queue = nil
	w.mu.Unlock()
	if len(ops) == 0 {
		return
	}

	// One operation's fault must not fail the rest, so after any fault each gets a transaction of its own.
	together := len(ops) > 1 && w.transact(ops...) == nil
	for _, o := range ops {
		if !together {
			o.err = w.alone(o)
		}
		if o.settle != nil {
			o.settle(o.err)
		}
		if o.err == nil && o.about != nil && w.announce != nil {
			w.announce(*o.about)
		}
		close(o.done)
	}
	w.syncSoon(len(ops))

	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 {
		w.last = nil
	}
}

func (w *writer) alone(o *op) error {
	err := w.transact(o)
	if !errors.Is(err, taskstore.ErrFull) {
		return err
	}
	w.reserve.short.Store(true)
	if o.urgent == nil || !o.urgent() {
		return err
	}
	w.reserve.release()
	return w.transact(o)
}

func (w *writer) transact(ops ...*op) error {
	_, err := w.conn.exec("BEGIN IMMEDIATE")
	for _, o := range ops {
		if err == nil {
			err = o.run(w.conn)
		}
	}
	if err == nil {
		_, err = w.conn.exec("COMMIT")
	}
	if err != nil {
		_, _ = w.conn.exec("ROLLBACK") // after some faults SQLite has rolled back by itself
	}
	return explain(err)
}

// emptyWAL cuts the WAL to nothing. It does not wait for a reader that still needs it, since every write would wait too.
func (w *writer) emptyWAL() error {
	w.lock()
	defer w.unlock()
	_, err := w.conn.db.Exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(truncate)")
	_, restoreErr := w.conn.db.Exec("PRAGMA " + busyTimeout)
	return explain(errors.Join(err, restoreErr))
}

func (w *writer) checkRoom() error {
	if !w.reserve.short.Load() {
		return nil
	}
	w.lock()
	defer w.unlock()
	return explain(w.reserve.refill())
}

func (w *writer) close() error {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.lock()
	defer w.unlock()
	w.commitQueue()
	if w.syncTimer != nil {
		w.syncTimer.Stop()
	}
	return w.conn.close()
}
