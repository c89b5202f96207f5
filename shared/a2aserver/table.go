package a2aserver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// storeTimeout bounds each call that a task makes to the store. Those calls
// belong to no request: a caller that hangs up must not abort a write.
const storeTimeout = 30 * time.Second

// A table holds the live tasks: those that are running or parked. Finished
// tasks are only in the store.
//
// A task may lock the table, but the table never locks a task.
type table struct {
	Options
	pusher *pusher

	// closing is closed when the shutdown begins, and abandoned ends when its time is up.
	closing   chan struct{}
	abandoned context.Context
	abandon   context.CancelFunc
	owners    sync.WaitGroup // one goroutine for each live task

	mu      sync.Mutex
	live    map[a2a.TaskID]*task
	parked  int
	streams int
	held    int // bytes; see hold
	// unsaved holds the failures that the store has not taken yet.
	unsaved map[a2a.TaskID]a2a.TaskStatus
}

func newTable(options Options) *table {
	tb := &table{
		Options: options.withDefaults(),
		closing: make(chan struct{}),
		live:    map[a2a.TaskID]*task{},
		unsaved: map[a2a.TaskID]a2a.TaskStatus{},
	}
	tb.abandoned, tb.abandon = context.WithCancel(context.Background())
	tb.pusher = newPusher(tb)
	return tb
}

// restore takes over what the store's last server left unfinished. A parked
// task goes on waiting. A running one has lost its executor, and fails.
func (tb *table) restore(ctx context.Context) error {
	summaries, err := tb.Store.Unfinished(ctx)
	if err != nil {
		return fmt.Errorf("read the unfinished tasks: %w", err)
	}
	for _, summary := range summaries {
		t := newTask(tb, summary.Owner, summary.ID, summary.ContextID)
		if err := t.restore(ctx, summary.Status); err != nil {
			return fmt.Errorf("restore task %s: %w", summary.ID, err)
		}
		tb.mu.Lock()
		tb.start(t)
		tb.mu.Unlock()
	}
	return nil
}

// admit starts a new task, if there is room.
func (tb *table) admit(t *task) error {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if tb.isClosing() {
		return errClosing()
	}
	if len(tb.live)-tb.parked >= tb.maxRunning {
		return errorf(a2a.ErrServerError, "the agent is at its limit of %d running tasks; try again later", tb.maxRunning)
	}
	tb.start(t)
	return nil
}

// start gives a task its goroutine. The table is locked.
func (tb *table) start(t *task) {
	tb.live[t.id] = t
	tb.owners.Go(func() {
		defer func() {
			tb.mu.Lock()
			defer tb.mu.Unlock()
			delete(tb.live, t.id)
		}()
		t.live()
	})
}

// find returns the owner's live task, or nil. A task leaves the table only
// after its ending has gone to the store, so after a miss the store knows all.
func (tb *table) find(owner string, id a2a.TaskID) *task {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if t := tb.live[id]; t != nil && t.owner == owner {
		return t
	}
	return nil
}

// get reads a task as its callers must see it.
func (tb *table) get(ctx context.Context, owner string, id a2a.TaskID, view taskstore.View) (*a2a.Task, error) {
	unsaved := tb.unsavedEndings()
	stored, err := tb.Store.Get(ctx, owner, id, view)
	if err != nil {
		return nil, tb.storeError(id, err)
	}
	if status, ok := unsaved[id]; ok {
		stored.Status = status
	}
	return stored, nil
}

// unsavedEndings must be read before the store is: an ending leaves this map
// only once the store has it.
func (tb *table) unsavedEndings() map[a2a.TaskID]a2a.TaskStatus {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if len(tb.unsaved) == 0 {
		return nil
	}
	return maps.Clone(tb.unsaved)
}

func (tb *table) setUnsaved(id a2a.TaskID, status *a2a.TaskStatus) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if status == nil {
		delete(tb.unsaved, id)
	} else {
		tb.unsaved[id] = *status
	}
}

// storeError turns an error of the store into one for the caller.
func (tb *table) storeError(id a2a.TaskID, err error) error {
	switch {
	case errors.Is(err, taskstore.ErrNotFound):
		return errNoTask(id)
	case errors.Is(err, context.Canceled):
		return err
	}
	tb.Report(fmt.Errorf("the task store failed: %w", err))
	return errorf(a2a.ErrInternalError, "the agent's task store failed: %v", err)
}

// take counts one more of something, unless that would pass the limit.
func (tb *table) take(count *int, limit int) bool {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if *count >= limit {
		return false
	}
	*count++
	return true
}

// give undoes take.
func (tb *table) give(count *int) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	*count--
}

// hold makes room for a turn's message until release is called. Small ones are
// bounded by their number, and always pass, so that large ones cannot shut them out.
func (tb *table) hold(size int) (release func(), err error) {
	const small = 128 << 10
	if size <= small {
		return func() {}, nil
	}
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if tb.held > 0 && tb.held+size > tb.maxHeldBytes {
		return nil, errorf(a2a.ErrServerError, "the agent works on at most %d MiB of large messages at once; try again later", tb.maxHeldBytes>>20)
	}
	tb.held += size
	return func() {
		tb.mu.Lock()
		defer tb.mu.Unlock()
		tb.held -= size
	}, nil
}

func (tb *table) isClosing() bool {
	select {
	case <-tb.closing:
		return true
	default:
		return false
	}
}

// close stops every running task and waits for its ending. Parked tasks stay
// parked. If ctx ends first, close writes the missing endings itself and returns
// ctx's error, leaving behind any executor that heeds no context.
func (tb *table) close(ctx context.Context) error {
	defer tb.abandon()
	tb.mu.Lock()
	if !tb.isClosing() {
		close(tb.closing)
	}
	tasks := slices.Collect(maps.Values(tb.live))
	tb.mu.Unlock()

	for _, t := range tasks {
		t.interrupt()
	}
	var err error
	for _, t := range tasks {
		select {
		case <-t.gone:
		case <-ctx.Done():
			if t.abandon() {
				err = ctx.Err()
			}
		}
	}
	if ctx.Err() == nil {
		tb.owners.Wait()
	}
	tb.pusher.close(ctx)
	return err
}
