package a2aserver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	// A task takes no further reply once its history has reached either limit.
	maxHistory      = 1000
	maxHistoryBytes = 64 << 20

	saveRetry = 5 * time.Second
)

// A task is a live task. Two rules keep it right:
//
//   - One goroutine, live, makes every call to the executor. Requests leave it
//     orders: a turn to run, or a verdict to carry out.
//   - One lock covers each change from the store to the streams, so all
//     streams see one order, and a new stream's snapshot fits exactly in it.
type task struct {
	table     *table
	owner     string
	id        a2a.TaskID
	contextID string

	wake  chan struct{} // there is a new order
	ended chan struct{} // closed once callers know the ending
	gone  chan struct{} // closed once live has returned

	mu       sync.Mutex
	status   a2a.TaskStatus // zero until the first event makes the task
	open     *turn          // the turn whose events are taken, if any
	sender   *turn          // the turn that is over, while its sender waits for the verdict
	next     *turn          // the turn that live has yet to start, if any
	verdict  *verdict       // how the server has decided that the task ends
	over     bool           // finished, never made, or left parked at shutdown
	unsaved  bool           // the status is a failure that the store has not taken
	counted  bool           // among the table's parked tasks
	streams  []*stream
	deadline *time.Timer // for the executor to heed the verdict
}

// A verdict is an ending that the server writes, unless the executor gets
// there first with one of its own.
type verdict struct {
	state  a2a.TaskState
	reason string
}

var (
	canceledByCaller = verdict{a2a.TaskStateCanceled, "The caller canceled the task."}
	stoppedByExit    = verdict{a2a.TaskStateFailed, "The agent shut down before the task finished. Its output so far is kept; send the message again."}
	lostInCrash      = verdict{a2a.TaskStateFailed, "The agent was restarted while the task was running. Its saved output is kept; send the message again."}
)

func failure(format string, args ...any) verdict {
	return verdict{a2a.TaskStateFailed, fmt.Sprintf(format, args...)}
}

func newTask(tb *table, owner string, id a2a.TaskID, contextID string) *task {
	return &task{
		table: tb, owner: owner, id: id, contextID: contextID,
		wake: make(chan struct{}, 1), ended: make(chan struct{}), gone: make(chan struct{}),
	}
}

// TaskInfo implements [a2a.TaskInfoProvider].
func (t *task) TaskInfo() a2a.TaskInfo { return a2a.TaskInfo{TaskID: t.id, ContextID: t.contextID} }

func (t *task) made() bool { return t.status.State != a2a.TaskStateUnspecified }

// live carries out the task's orders until it is over.
func (t *task) live() {
	defer close(t.gone)
	for {
		t.mu.Lock()
		next, verdict, over, status := t.next, t.verdict, t.over, t.status
		t.next = nil
		if next == nil && verdict == nil && !over && t.table.isClosing() {
			t.leaveParked()
			over = true
		}
		t.mu.Unlock()

		switch {
		case next != nil:
			t.execute(next)
		case over:
			t.saveEnding()
			return
		case verdict != nil:
			t.dismiss(*verdict)
		default:
			t.waitParked(status)
		}
	}
}

// waitParked returns when there may be something to do.
func (t *task) waitParked(status a2a.TaskStatus) {
	expiry := time.NewTimer(time.Until(status.Timestamp.Add(t.table.ParkedTimeout)))
	defer expiry.Stop()
	select {
	case <-t.wake:
	case <-t.table.closing:
	case <-expiry.C:
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.next == nil {
			t.decide(verdict{a2a.TaskStateCanceled, fmt.Sprintf("Nobody replied within %v%s, so the task was canceled. Start a new one.",
				t.table.ParkedTimeout, inBrackets(t.table.ParkedTimeoutSetting))})
		}
	}
}

// saveEnding offers the store a failure that it has refused, until it takes
// it. If the process ends first, the next one finds the task unfinished.
func (t *task) saveEnding() {
	for t.unsaved { // nothing writes to a task that is over
		select {
		case <-time.After(saveRetry):
		case <-t.table.closing:
		}
		// A write that timed out may have landed after all.
		if err := t.apply(taskstore.Update{Status: &t.status}); err == nil || errors.Is(err, taskstore.ErrFinished) {
			t.table.setUnsaved(t.id, nil)
			return
		}
		if t.table.isClosing() {
			return
		}
	}
}

// restore takes up a task from the store.
func (t *task) restore(ctx context.Context, status a2a.TaskStatus) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status = status
	if err := t.table.pusher.restore(ctx, t); err != nil {
		return err
	}
	if taskstore.Parked(status.State) {
		t.counted = t.table.take(&t.table.parked, math.MaxInt) // a lower limit does not turn out those who wait
	} else {
		t.finish(lostInCrash)
	}
	return nil
}

// reply continues a parked task with the turn's message. It does not wait for
// the previous call to Execute to return, so a caller may reply the instant
// that it sees the question.
func (t *task) reply(ctx context.Context, next *turn) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.status.State.Terminal() || t.table.isClosing():
		return errNotLive(t.id, t.status.State)
	case t.verdict != nil:
		return errorf(a2a.ErrUnsupportedOperation, "task %s is being ended and takes no message; send one with no taskId", t.id)
	case !taskstore.Parked(t.status.State):
		return errorf(a2a.ErrUnsupportedOperation,
			"task %s is at work and takes no message now; wait until it asks, or send one with no taskId", t.id)
	}
	parked, err := t.table.get(ctx, t.owner, t.id, taskstore.View{})
	if err != nil {
		return err
	}
	if len(parked.History) >= maxHistory || parts.MessageSize(parked.History...) >= maxHistoryBytes {
		return errorf(a2a.ErrUnsupportedOperation, "the history of task %s is full; cancel it, and send a message with no taskId", t.id)
	}
	message := next.request.Message
	if err := t.table.pusher.attach(t, next.push); err != nil {
		return err
	}
	update := t.statusUpdate(a2a.TaskStateWorking, nil)
	update.History = append(update.History, message)
	if err := t.apply(update); err != nil {
		return t.table.storeError(t.id, err)
	}
	t.endTurn() // one that went on after AUTH_REQUIRED
	t.announce(*update.Status, nil)

	now := *parked
	now.Status, now.History = t.status, slices.Concat(parked.History, update.History)
	parked.History = append(parked.History, message)
	next.request.StoredTask = parked
	t.begin(next)
	t.greet(next, &now)
	return nil
}

// begin orders a turn.
func (t *task) begin(next *turn) {
	t.open, t.next = next, next
	if next.stream != nil {
		t.addStream(next.stream)
	}
	signal(t.wake)
}

// subscribe adds a stream that starts with a snapshot and follows the task to its end.
func (t *task) subscribe(ctx context.Context, s *stream) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		return errNotLive(t.id, t.status.State)
	}
	stored, err := t.table.get(ctx, t.owner, t.id, taskstore.View{})
	if err != nil {
		return err
	}
	s.push(snapshotFrames(stored)...)
	t.addStream(s)
	return nil
}

// addStream also clears out the streams whose readers have left, which would
// pile up on a task that has no events.
func (t *task) addStream(s *stream) {
	t.streams = append(slices.DeleteFunc(t.streams, (*stream).isClosed), s)
}

// cancel asks for the task to end as CANCELED. The ended channel is closed
// within CancelTimeout.
func (t *task) cancel() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.decide(canceledByCaller)
	if t.open != nil {
		t.open.stop(ErrCanceled)
	}
}

// interrupt tells the turn, if there is one, that the server is shutting down.
func (t *task) interrupt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open != nil {
		t.open.stop(ErrShutdown)
	}
}

// decide passes a verdict. The first one stands.
func (t *task) decide(v verdict) {
	if t.over || t.verdict != nil {
		return
	}
	t.verdict = &v
	t.deadline = time.AfterFunc(t.table.CancelTimeout, func() { t.abandon() })
	signal(t.wake)
}

// abandon stops waiting for the executor, and reports whether that cut any work short.
func (t *task) abandon() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.over:
		return false
	case !t.made():
		t.neverMade(nil, errClosing())
	case t.verdict != nil:
		t.finish(*t.verdict)
	case taskstore.Parked(t.status.State):
		t.leaveParked()
		return false
	default:
		t.finish(stoppedByExit)
	}
	return true
}

// dismiss carries out a verdict on a task that has no turn, after letting the
// executor release what it holds for it.
func (t *task) dismiss(v verdict) {
	ctx, cancel := context.WithTimeout(t.table.abandoned, t.table.CancelTimeout)
	defer cancel()
	stored, err := t.table.get(ctx, t.owner, t.id, taskstore.View{})
	if err != nil {
		stored = &a2a.Task{ID: t.id, ContextID: t.contextID}
	}
	request := &a2asrv.ExecutorContext{TaskID: t.id, ContextID: t.contextID, StoredTask: stored, User: t.table.user(t.owner)}

	err = t.call(ctx, t.table.Executor.Cancel, request, func(event a2a.Event) bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		if update, ok := event.(*a2a.TaskArtifactUpdateEvent); ok && !t.over {
			if err := t.addArtifact(update); err != nil {
				t.fail(err)
			}
		}
		return !t.over
	})
	if err != nil {
		t.table.Report(fmt.Errorf("task %s: the executor's Cancel failed: %w", t.id, err))
	}
	t.mu.Lock()
	t.finish(v)
	t.mu.Unlock()
	t.cleanUp(ctx, request, nil, err)
}

func inBrackets(setting string) string {
	if setting == "" {
		return ""
	}
	return " (" + setting + ")"
}

// signal leaves one token in a channel that has room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
