package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/cenkalti/backoff/v5"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	// A task takes no further message once its history has reached either limit.
	maxHistory      = 1000
	maxHistoryBytes = 64 << 20

	saveRetry = 5 * time.Second
)

// A task is a live task. Two rules keep it right:
//
//   - One goroutine, run, makes every call to the executor but Steer. Requests
//     leave it an execution to start, or a decision to carry out.
//   - One lock covers each change from the store to the streams, so all
//     streams see one order, and a new stream's snapshot fits exactly in it.
type task struct {
	manager   *Manager
	owner     string
	id        a2a.TaskID
	contextID string
	origin    trace.SpanContext // of the request that made the task

	// leaving ends when the server shuts down, or lets go of the task's context.
	leaving context.Context
	leave   context.CancelFunc
	waits   atomic.Bool // it is parked

	wake      chan struct{} // there is something for run to do
	ended     chan struct{} // closed once callers know the ending
	forgotten chan struct{} // closed once run has returned

	// steering is held for one message at a time, and is taken before mu.
	steering *semaphore.Weighted

	mu        sync.Mutex
	ctx       context.Context // never ends; has the values of the latest message or cancel request
	status    a2a.TaskStatus  // zero until the first event makes the task
	open      *execution      // the execution whose events are taken, if any
	sender    *execution      // the execution that is over, while its sender waits for the decision
	next      *execution      // the execution that run has yet to start, if any
	decision  *decision       // how the server has decided that the task ends
	over      bool            // finished, never made, or left unfinished at shutdown
	unsaved   bool            // the status is a failure that the store has not taken
	counted   bool            // among the manager's parked tasks
	streams   []*stream.Stream
	webhooks  []taskstore.PushConfig // fixed once the task is over
	followers followers
	deadline  *time.Timer // for the executor to heed the decision
}

// A decision is an ending that the server writes, unless the executor gets
// there first with one of its own.
type decision struct {
	state  a2a.TaskState
	reason string
}

var (
	canceledByCaller = decision{a2a.TaskStateCanceled, "The caller canceled the task."}
	stoppedByExit    = decision{a2a.TaskStateFailed, "The agent shut down before the task finished. Its output so far is kept; send the message again, with a new messageId."}
	lostInCrash      = decision{a2a.TaskStateFailed, "The agent was restarted while the task was running. Its saved output is kept; send the message again, with a new messageId."}
)

func failure(format string, args ...any) decision {
	return decision{a2a.TaskStateFailed, fmt.Sprintf(format, args...)}
}

func (m *Manager) newTask(ctx context.Context, owner string, id a2a.TaskID, contextID string) *task {
	leaving, leave := context.WithCancel(m.closing)
	return &task{
		leaving: leaving, leave: leave,
		manager: m, ctx: context.WithoutCancel(ctx), owner: owner, id: id, contextID: contextID, origin: trace.SpanContextFromContext(ctx),
		wake: make(chan struct{}, 1), ended: make(chan struct{}), forgotten: make(chan struct{}), steering: semaphore.NewWeighted(1),
	}
}

// TaskInfo implements [a2a.TaskInfoProvider].
func (t *task) TaskInfo() a2a.TaskInfo { return a2a.TaskInfo{TaskID: t.id, ContextID: t.contextID} }

func (t *task) read(ctx context.Context) (*a2a.Task, error) {
	return t.manager.get(ctx, t.owner, t.id, taskstore.View{})
}

func (t *task) exists() bool { return t.status.State != a2a.TaskStateUnspecified }

// run is the task's goroutine.
func (t *task) run() {
	defer t.manager.forget(t)
	for {
		t.mu.Lock()
		ctx, next, decided, over, status := t.ctx, t.next, t.decision, t.over, t.status
		t.next = nil
		if next == nil && decided == nil && !over && t.leaving.Err() != nil {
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
		case decided != nil:
			t.endParked(ctx, *decided)
		default:
			t.waitParked(status)
		}
	}
}

// waitParked returns when there may be something to do.
func (t *task) waitParked(status a2a.TaskStatus) {
	expiry := time.NewTimer(time.Until(status.Timestamp.Add(t.manager.ParkedTimeout)))
	defer expiry.Stop()
	select {
	case <-t.wake:
	case <-t.leaving.Done():
	case <-expiry.C:
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.next == nil {
			t.decide(decision{a2a.TaskStateCanceled, fmt.Sprintf("Nobody replied within %v%s, so the task was canceled. Start a new one.",
				t.manager.ParkedTimeout, inBrackets(t.manager.ParkedTimeoutSetting))})
		}
	}
}

// saveEnding offers the store a failure that it has refused, until it takes
// it. If the process ends first, the next one finds the task unfinished.
func (t *task) saveEnding() {
	if !t.unsaved { // nothing else writes to a task that is over
		return
	}
	save := func() (any, error) {
		err := t.apply(taskstore.Update{Status: &t.status})
		// A write that timed out may have been stored after all.
		if t.unsaved = err != nil && !errors.Is(err, taskstore.ErrFinished); t.unsaved {
			return nil, err
		}
		return nil, nil
	}
	_, err := backoff.Retry(t.leaving, save, backoff.WithBackOff(backoff.NewConstantBackOff(saveRetry)), backoff.WithMaxElapsedTime(0))
	if err != nil {
		_, _ = save() // the last chance before the shutdown
	}
}

// restore takes up a task from the store.
func (t *task) restore(ctx context.Context, status a2a.TaskStatus) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status = status
	if err := t.restorePush(ctx); err != nil {
		return err
	}
	if taskstore.Parked(status.State) {
		t.uncount()
		t.counted = true
		t.waits.Store(true)
		t.manager.parked.Take(t.owner, 1) // a lower limit does not turn out those who wait
	} else if !t.manager.resumes() {
		t.finish(lostInCrash)
	}
	return nil
}

// reply continues a parked task with the execution's message. It does not wait for
// the previous call to Execute to return, so a caller may reply the instant
// that it sees the question.
func (t *task) reply(ctx context.Context, next *execution) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := next.checkFit(t.status); err != nil {
		return err
	}
	switch {
	case t.status.State.Terminal() || t.leaving.Err() != nil:
		return errNotLive(t.id, t.status.State)
	case t.decision != nil:
		return a2aerr.New(a2a.ErrUnsupportedOperation, "task %s is being ended and takes no message; send one with no taskId", t.id)
	case !taskstore.Parked(t.status.State):
		return a2aerr.New(a2a.ErrUnsupportedOperation,
			"task %s is at work and takes no message now; wait until it asks, or send one with no taskId", t.id)
	}
	parked, err := t.read(ctx)
	if err != nil {
		return err
	}
	if err := checkHistory(parked); err != nil {
		return err
	}
	message := next.request.Message
	if err := t.addPush(ctx, next.push); err != nil {
		return err
	}
	t.ctx = context.WithoutCancel(ctx)
	update := t.statusUpdate(a2a.TaskStateWorking, nil)
	update.History, update.Receipt = append(update.History, message), next.receipt()
	if err := t.apply(update); err != nil {
		return t.manager.storeError(t.id, err)
	}
	t.endExecution() // one that went on after AUTH_REQUIRED
	t.announce(*update.Status, nil)

	now := *parked
	now.Status, now.History = t.status, slices.Concat(parked.History, update.History)
	parked.History = append(parked.History, message)
	next.request.StoredTask = parked
	t.begin(next)
	next.sendSnapshot(&now)
	return nil
}

func checkHistory(stored *a2a.Task) error {
	if len(stored.History) >= maxHistory || parts.MessageMemory(stored.History...) >= maxHistoryBytes {
		return a2aerr.New(a2a.ErrUnsupportedOperation, "the history of task %s is full; cancel it, and send a message with no taskId", stored.ID)
	}
	return nil
}

// begin leaves an execution for run to start.
func (t *task) begin(next *execution) {
	next.request.TaskID, next.request.ContextID = t.id, t.contextID
	t.open, t.next = next, next
	if next.stream != nil {
		t.addStream(next.stream)
	}
	t.wakeUp()
}

// subscribe adds a stream that starts with a snapshot and follows the task to its end.
func (t *task) subscribe(ctx context.Context, s *stream.Stream) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		return errNotLive(t.id, t.status.State)
	}
	stored, err := t.read(ctx)
	if err != nil {
		return err
	}
	s.Push(stream.Snapshot(stored)...)
	t.addStream(s)
	return nil
}

// addStream also clears out the streams whose readers have left, which would
// pile up on a task that has no events. It does so only when the list is full, so
// that a subscriber's cost does not grow with their number.
func (t *task) addStream(s *stream.Stream) {
	if len(t.streams) == cap(t.streams) {
		t.streams = slices.DeleteFunc(t.streams, (*stream.Stream).Closed)
		t.streams = slices.Grow(t.streams, len(t.streams))
	}
	t.streams = append(t.streams, s)
}

// cancel asks for the task to end as CANCELED. The ended channel is closed
// within CancelTimeout.
func (t *task) cancel(ctx context.Context, d decision, cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.over && t.decision == nil {
		t.ctx = context.WithoutCancel(ctx)
		t.decide(d)
	}
	if t.open != nil {
		t.open.stop(cause)
	}
}

// interrupt tells the execution, if there is one, that the server is shutting down.
func (t *task) interrupt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open != nil {
		t.open.stop(ErrShutdown)
	}
}

// decide says how the task ends. The first decision stands.
func (t *task) decide(d decision) {
	if t.over || t.decision != nil {
		return
	}
	t.decision = &d
	t.deadline = time.AfterFunc(t.manager.CancelTimeout, func() { t.forceEnd() })
	t.wakeUp()
}

// forceEnd stops waiting for the executor, and reports whether that cut any work short.
func (t *task) forceEnd() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.over:
		return false
	case !t.exists():
		t.endWithoutTask(nil, errClosing())
	case t.decision != nil:
		t.finish(*t.decision)
	case taskstore.Parked(t.status.State):
		t.leaveParked()
		return false
	default:
		t.endAtShutdown()
	}
	return true
}

// endParked carries out a decision on a task that has no execution, after letting the
// executor release what it holds for it.
func (t *task) endParked(ctx context.Context, d decision) {
	ctx, cancel := context.WithTimeout(ctx, t.manager.CancelTimeout)
	defer cancel()
	defer context.AfterFunc(t.manager.overdue, cancel)()
	stored, err := t.read(ctx)
	if err != nil {
		stored = &a2a.Task{ID: t.id, ContextID: t.contextID}
	}
	request := &a2asrv.ExecutorContext{TaskID: t.id, ContextID: t.contextID, StoredTask: stored, User: t.manager.user(t.owner)}

	err = t.call(ctx, t.manager.Executor.Cancel, request, func(event a2a.Event) bool {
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
		t.manager.Report(fmt.Errorf("task %s: the executor's Cancel failed: %w", t.id, err))
	}
	t.mu.Lock()
	t.finish(d)
	t.mu.Unlock()
	t.cleanUp(ctx, request, nil, err)
}

func inBrackets(setting string) string {
	if setting == "" {
		return ""
	}
	return " (" + setting + ")"
}

func (t *task) wakeUp() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}
