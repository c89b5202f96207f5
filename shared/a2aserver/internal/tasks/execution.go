package tasks

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/check"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// An execution is one message, and the call to Execute that answers it.
type execution struct {
	ctx     context.Context
	stop    context.CancelCauseFunc
	request *a2asrv.ExecutorContext
	digest  string // of the message as it was sent
	settle  func() // lets a repeat of the message go on: this one is stored, or never will be
	view    taskstore.View
	push    *taskstore.PushConfig // to set with the message, if any
	stream  *stream.Stream        // the sender's, if it streams

	contextID string                     // for a new task whose message names none, if a [Replica] has chosen it
	fits      func(a2a.TaskStatus) error // the operator's condition on the task, if any

	// answered is closed when a sender that does not stream may have its
	// answer: result or err if either is set, else the task as stored.
	answered  chan struct{}
	immediate bool // the sender asked not to wait
	result    a2a.SendMessageResult
	err       error
}

// size is the memory that the execution's request takes.
func (e *execution) size() int {
	size := parts.MessageMemory(e.request.Message) + parts.MetadataMemory(e.request.Metadata)
	if stored := e.request.StoredTask; stored != nil {
		size = max(size, parts.TaskMemory(stored)) // its history has the message
	}
	return size
}

// answer lets the sender go, unless it has gone already. The task is locked.
func (e *execution) answer(result a2a.SendMessageResult, err error) {
	select {
	case <-e.answered:
	default:
		e.result, e.err = result, err
		close(e.answered)
	}
}

// execute runs an execution, and makes sure that it ends.
func (t *task) execute(e *execution) {
	held := t.manager.Memory.ForRequest(t.owner)
	held.Force(e.size())
	defer held.Release()
	err := t.call(e.ctx, t.manager.Executor.Execute, e.request, func(event a2a.Event) bool {
		taken, behind := t.offer(e, event)
		stream.Pace(e.ctx, behind)
		return taken
	})

	done := t.awaitSteering()
	t.mu.Lock()
	if t.open == e {
		t.conclude(err, context.Cause(e.ctx))
	}
	direct, _ := e.result.(*a2a.Message)
	t.mu.Unlock()
	done()
	t.cleanUp(context.WithoutCancel(e.ctx), e.request, direct, err)
}

// conclude ends an execution that the executor left with no ending.
func (t *task) conclude(err, cause error) {
	stopped := cause != nil
	switch {
	case !t.exists() && stopped:
		t.endWithoutTask(nil, errClosing())
	case !t.exists() && err != nil:
		t.endWithoutTask(nil, err)
	case !t.exists():
		t.endWithoutTask(nil, a2aerr.New(a2a.ErrInvalidAgentResponse, "the agent gave no answer"))
	case taskstore.Parked(t.status.State) && (err == nil || stopped):
		t.endExecution()
	case t.decision != nil:
		t.finish(*t.decision)
	case stopped:
		t.endAtShutdown()
	case err != nil:
		t.finish(failure("The agent failed: %v", err))
	default:
		t.finish(failure("The agent stopped without finishing the task."))
	}
}

// offer takes an event if its execution is still open. It returns the streams that
// the executor should wait for before it goes on.
func (t *task) offer(e *execution, event a2a.Event) (taken bool, behind []*stream.Stream) {
	if endsExecution(event) {
		defer t.awaitSteering()()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open != e {
		return false, nil
	}
	if err := t.take(event); err != nil {
		e.stop(err)
		t.fail(err)
		return false, nil
	}
	for _, s := range t.streams {
		if s.Behind() {
			behind = append(behind, s)
		}
	}
	return true, behind
}

// take applies one event of the open execution.
func (t *task) take(event a2a.Event) error {
	if !t.exists() {
		switch event := event.(type) {
		case *a2a.Message:
			answer := *event
			answer.TaskID, answer.ContextID = "", t.contextID
			t.endWithoutTask(&answer, nil)
			return nil
		case *a2a.Task:
			return t.create(event)
		}
		if err := t.create(&a2a.Task{}); err != nil {
			return err
		}
	}
	switch event := event.(type) {
	case *a2a.TaskArtifactUpdateEvent:
		return t.addArtifact(event)
	case *a2a.TaskStatusUpdateEvent:
		return t.setStatus(event.Status, event.Metadata)
	case *a2a.Message: // a stream that has begun with a task may not carry one
		return t.setStatus(a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: event}, nil)
	case *a2a.Task:
		return t.merge(event)
	}
	return nil
}

// create makes the task from the executor's draft. An ending in the draft
// becomes an update of its own, which is how streams and 0.3 clients know it.
func (t *task) create(draft *a2a.Task) error {
	e := t.open
	made := *draft
	made.ID, made.ContextID = t.id, t.contextID
	if !slices.ContainsFunc(made.History, func(m *a2a.Message) bool { return m.ID == e.request.Message.ID }) {
		made.History = slices.Concat(made.History, []*a2a.Message{e.request.Message})
	}
	ends := draft.Status.State.Terminal() || taskstore.Parked(draft.Status.State)
	if ends || draft.Status.State == a2a.TaskStateUnspecified {
		made.Status = a2a.TaskStatus{State: a2a.TaskStateSubmitted}
	}
	made.Status.Timestamp = t.now()

	if err := t.store(&made, e); err != nil {
		return err
	}
	t.status = made.Status
	e.settle()
	e.sendSnapshot(&made)
	if ends {
		return t.setStatus(draft.Status, nil)
	}
	return nil
}

// merge takes a snapshot of a task that exists as the updates that lead to it.
func (t *task) merge(snapshot *a2a.Task) error {
	for _, artifact := range snapshot.Artifacts {
		if err := t.addArtifact(&a2a.TaskArtifactUpdateEvent{TaskID: t.id, ContextID: t.contextID, Artifact: artifact}); err != nil {
			return err
		}
	}
	if len(snapshot.Metadata) > 0 {
		if err := t.apply(taskstore.Update{Metadata: snapshot.Metadata}); err != nil {
			return err
		}
	}
	if state := snapshot.Status.State; state == a2a.TaskStateSubmitted || state == a2a.TaskStateUnspecified {
		return nil // an executor that opens every execution with a new task
	}
	return t.setStatus(snapshot.Status, nil)
}

// sendSnapshot gives an execution's sender the task as the execution begins.
func (e *execution) sendSnapshot(snapshot *a2a.Task) {
	shown := *snapshot
	if n := e.view.HistoryLength; n != nil && *n < len(shown.History) {
		shown.History = shown.History[len(shown.History)-*n:]
	}
	if e.stream != nil {
		e.stream.Push(stream.Snapshot(&shown)...)
	} else if e.immediate {
		e.answer(&shown, nil)
	}
}

// errPanic is all that a caller learns of a panic.
var errPanic = errors.New("it met an internal error, which its operator has been told of")

type executorMethod = func(context.Context, *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error]

// call runs a method of the executor and hands take each event, checked and
// completed. It returns the executor's error, if it had one.
func (t *task) call(ctx context.Context, method executorMethod, request *a2asrv.ExecutorContext, take func(a2a.Event) bool) (err error) {
	defer t.recover(&err)
	// Not a range loop, which panics if the executor yields again after false.
	method(ctx, request)(func(event a2a.Event, yielded error) bool {
		if err == nil {
			err = yielded
		}
		if err == nil {
			event, err = check.Event(event, t.TaskInfo())
		}
		return err == nil && take(event)
	})
	return err
}

// cleanUp serves executors that are an [a2asrv.AgentExecutionCleaner].
func (t *task) cleanUp(ctx context.Context, request *a2asrv.ExecutorContext, direct *a2a.Message, err error) {
	cleaner, ok := t.manager.Executor.(a2asrv.AgentExecutionCleaner)
	if !ok {
		return
	}
	defer t.recover(&err)
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	var result a2a.SendMessageResult
	if direct != nil {
		result = direct
	} else if stored, readErr := t.read(ctx); readErr == nil {
		result = stored
	}
	cleaner.Cleanup(ctx, request, result, err)
}

// recover is deferred round the executor's code.
func (t *task) recover(err *error) {
	if value := recover(); value != nil {
		t.manager.Report(fmt.Errorf("task %s: the executor panicked: %v\n%s", t.id, value, debug.Stack()))
		*err = errPanic
	}
}
