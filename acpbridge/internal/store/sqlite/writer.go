package sqlite

import (
	"errors"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	// flushDelay is the longest that a write nobody waits for stays in memory.
	flushDelay = 100 * time.Millisecond
	// syncDelay is the longest that a commit stays with the operating system alone.
	syncDelay = time.Second
)

var errClosed = errors.New("the database is closed")

// A job is one caller's share of a transaction.
type job struct {
	// run may be called again after a rollback.
	run func(tx *pool) error
	// urgent says whether the job may use the disk's reserve. It can be nil.
	urgent func() bool
	// settle is told the outcome before any later job runs. It can be nil.
	settle func(error)

	done chan struct{} // closed once err is set
	err  error
}

// writer commits jobs in order, as many at a time as are waiting. There is no hand-off to another goroutine:
// a caller that needs its job written takes the pen itself, and writes everyone's.
type writer struct {
	reserve *reserve

	pen  chan struct{} // a lock that a caller can stop waiting for, once another has written its job
	conn *pool         // one connection, so BEGIN and COMMIT can be plain, prepared statements

	mu     sync.Mutex
	queue  []*job
	last   *job // the latest to be added, until it is done
	closed bool

	queued, committed chan struct{} // wake the background goroutines
	stop              chan struct{}
	background        sync.WaitGroup
}

func openWriter(path string, version int) (*writer, error) {
	conn, err := openPool(path, "rw", 1, "auto_vacuum(incremental)", "synchronous(normal)",
		"temp_store(memory)", "wal_autocheckpoint(4000)", "journal_size_limit(33554432)")
	if err != nil {
		return nil, err
	}
	if _, err = conn.exec("PRAGMA journal_mode = wal"); err == nil {
		err = migrate(conn, version, migrations())
	}
	if err != nil {
		return nil, errors.Join(err, conn.close())
	}
	w := &writer{
		pen: make(chan struct{}, 1), conn: conn, reserve: newReserve(filepath.Dir(path)),
		queued: make(chan struct{}, 1), committed: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	w.background.Go(func() { w.after(w.queued, flushDelay, w.flush) })
	w.background.Go(func() { w.after(w.committed, syncDelay, w.checkpoint) })
	return w, nil
}

// after calls do a while after each wake-up, and sleeps while the bridge is idle.
func (w *writer) after(wake <-chan struct{}, delay time.Duration, do func()) {
	for {
		select {
		case <-wake:
		case <-w.stop:
			return
		}
		select {
		case <-time.After(delay):
			do()
		case <-w.stop:
			return
		}
	}
}

func (w *writer) lock()   { w.pen <- struct{}{} }
func (w *writer) unlock() { <-w.pen }

func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// add queues a job for the next commit.
func (w *writer) add(j *job) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errClosed
	}
	j.done = make(chan struct{})
	w.queue, w.last = append(w.queue, j), j
	nudge(w.queued)
	return nil
}

// wait returns the outcome of a job that has been added.
func (w *writer) wait(j *job) error {
	select {
	case <-j.done:
	case w.pen <- struct{}{}:
		defer w.unlock()
		select {
		case <-j.done:
		default:
			runtime.Gosched() // lets callers that are about to write join this commit
			w.commitQueue()
		}
	}
	return j.err
}

// do commits a job.
func (w *writer) do(j *job) error {
	if err := w.add(j); err != nil {
		return err
	}
	return w.wait(j)
}

// flush returns when every job added so far is done. It does not insist on the pen, so one commit frees all who wait.
func (w *writer) flush() {
	w.mu.Lock()
	last := w.last
	w.mu.Unlock()
	if last != nil {
		_ = w.wait(last) // a fault is for the job's owner
	}
}

func (w *writer) commitQueue() {
	w.mu.Lock()
	jobs := w.queue
	w.queue = nil
	w.mu.Unlock()
	if len(jobs) == 0 {
		return
	}

	// One job's fault must not fail the rest, so after any fault each gets a transaction of its own.
	together := len(jobs) > 1 && w.transact(jobs...) == nil
	for _, j := range jobs {
		if !together {
			j.err = w.alone(j)
		}
		if j.settle != nil {
			j.settle(j.err)
		}
		close(j.done)
	}
	nudge(w.committed)

	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 {
		w.last = nil
	}
}

func (w *writer) alone(j *job) error {
	err := w.transact(j)
	if !errors.Is(err, taskstore.ErrFull) {
		return err
	}
	w.reserve.short.Store(true)
	if j.urgent == nil || !j.urgent() {
		return err
	}
	w.reserve.release()
	return w.transact(j)
}

func (w *writer) transact(jobs ...*job) error {
	_, err := w.conn.exec("BEGIN IMMEDIATE")
	for _, j := range jobs {
		if err == nil {
			err = j.run(w.conn)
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

// checkpoint syncs the WAL and copies it into the database. If that fails the WAL still holds everything.
func (w *writer) checkpoint() {
	w.lock()
	defer w.unlock()
	_, _ = w.conn.exec("PRAGMA wal_checkpoint(passive)")
	_ = w.reserve.refill() // Ping reports it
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
	closed := w.closed
	w.closed = true
	w.mu.Unlock()
	if closed {
		return nil
	}
	close(w.stop)
	w.background.Wait()
	w.lock()
	defer w.unlock()
	w.commitQueue()
	return w.conn.close()
}
