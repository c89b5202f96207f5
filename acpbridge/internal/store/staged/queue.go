package staged

import (
	"sync"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// MaxWaitingBytes of a task's output wait in memory. Beyond that the task waits for the database.
const MaxWaitingBytes = 1 << 20

// A Queue gathers one task's updates into batches, and keeps the promise of [taskstore.Store.Apply]
// for a batch that fails with nobody waiting. W is the back end's handle on a write.
type Queue[W any] struct {
	mu      sync.Mutex
	waiting *Batch[W] // queued, and still taking updates
	latest  *Batch[W] // the newest that is not yet written
	lost    error     // why a batch that nobody waited for was not written
}

// A Batch is a change that the back end's writer has been given.
type Batch[W any] struct {
	Change
	queue   *Queue[W]
	write   W
	awaited bool
	gap     error // the batch before it was lost, so this one must not be written
}

// Add puts an update in the waiting batch. If there is none, submit hands a new one to the writer, which
// calls Seal before it reads the batch and Settle afterwards. The caller must wait for the write if await is true.
func (q *Queue[W]) Add(update taskstore.Update, submit func(*Batch[W]) (W, error)) (write W, await bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err, q.lost = q.lost, nil; err != nil {
		return write, false, err
	}
	b := q.waiting
	if b == nil {
		b = &Batch[W]{queue: q}
		if b.write, err = submit(b); err != nil {
			return write, false, err
		}
		q.waiting, q.latest = b, b
	}
	b.Add(update)
	b.awaited = update.Durable() || b.artifactBytes+b.copiedBytes > MaxWaitingBytes
	return b.write, b.awaited, nil
}

// Unwritten returns the last write, if it is not done.
func (q *Queue[W]) Unwritten() (write W, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.latest == nil {
		return write, false
	}
	return q.latest.write, true
}

// Seal closes the batch to further updates. With an error it must not be written.
func (b *Batch[W]) Seal() error {
	b.queue.mu.Lock()
	defer b.queue.mu.Unlock()
	b.seal()
	return b.gap
}

func (b *Batch[W]) seal() {
	if b.queue.waiting == b {
		b.queue.waiting = nil
	}
}

// OnlyEnds reports whether the batch is an ending with no artifact, and so small.
func (b *Batch[W]) OnlyEnds() bool {
	b.queue.mu.Lock()
	defer b.queue.mu.Unlock()
	return b.gap == nil && b.Finishes() && b.artifactBytes == 0
}

// Settle takes the outcome of the write, before any later batch is sealed. It reports whether the task has ended.
func (b *Batch[W]) Settle(err error) (ended bool) {
	q := b.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	b.seal()
	if q.latest == b {
		q.latest = nil
	}
	switch next := q.waiting; {
	case err == nil:
		return b.Finishes()
	case next != nil: // it hands the fault on when its own turn comes
		next.gap = err
	case !b.awaited:
		q.lost = err
	}
	return false
}
