package tasks

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// steerTimeout is how long the executor has to take a message.
const steerTimeout = 30 * time.Second

// Steerer is a2aserver.Steerer.
type Steerer interface {
	Steer(context.Context, *a2asrv.ExecutorContext) error
}

// followers are the senders of steering messages and of repeats, while they wait with the sender of the open execution.
type followers struct {
	answered chan struct{} // nil while nobody waits on it
	streams  []*stream.Stream
}

func (f *followers) answer() {
	if f.answered != nil {
		close(f.answered)
		f.answered = nil
	}
}

func (f *followers) release() {
	f.answer()
	for _, s := range f.streams {
		s.Close(nil)
	}
	f.streams = nil
}

// steerOrReply takes a message for a task whose executor can steer. It reports whether an execution has begun.
func (t *task) steerOrReply(ctx context.Context, e *execution, steerer Steerer) (begun bool, err error) {
	if err := t.steering.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer t.steering.Release(1)
	stored, err := t.manager.get(ctx, t.owner, t.id, taskstore.View{OmitArtifacts: true})
	if err != nil {
		return false, err
	}
	open, err := t.steerable(ctx, e, stored)
	if err != nil {
		return false, err
	} else if open == nil {
		err = t.reply(ctx, e)
		return err == nil, err
	} else if err := t.steer(e, open, steerer); err != nil {
		return false, err
	}
	return false, t.join(ctx, e)
}

// steerable returns the execution that is at work. With none, the message is for reply to take or refuse.
func (t *task) steerable(ctx context.Context, e *execution, stored *a2a.Task) (*execution, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil || t.decision != nil || taskstore.Parked(t.status.State) || t.leaving.Err() != nil {
		return nil, nil
	}
	if err := cmp.Or(e.checkFit(t.status), checkHistory(stored)); err != nil {
		return nil, err
	}
	return t.open, t.addPush(ctx, e.push)
}

// steer gives a message to the executor and, if it is taken, to the history.
// A sender that hangs up does not stop that halfway.
func (t *task) steer(e, open *execution, steerer Steerer) error {
	ctx, cancel := context.WithTimeout(e.ctx, steerTimeout)
	defer cancel()
	defer context.AfterFunc(open.ctx, cancel)()
	e.request.TaskID, e.request.ContextID = t.id, t.contextID
	err := func() (err error) {
		defer t.recover(&err)
		return steerer.Steer(ctx, e.request)
	}()
	if _, coded := errors.AsType[*a2a.Error](err); coded {
		return err
	} else if err != nil {
		return a2aerr.New(a2a.ErrUnsupportedOperation, "task %s did not take the message: %v", t.id, err)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over { // a cancel or a shutdown could not wait
		return errNotLive(t.id, t.status.State)
	}
	if err := t.apply(taskstore.Update{History: []*a2a.Message{e.request.Message}, Receipt: e.receipt()}); err != nil {
		open.stop(err)
		t.finish(unstored(err))
		return t.manager.storeError(t.id, err)
	}
	return nil
}

// join gives a sender the task as it is now, and has it follow a task that is at work.
func (t *task) join(ctx context.Context, e *execution) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	stored, err := t.read(ctx)
	if err != nil {
		return err
	}
	switch {
	case t.over || taskstore.Parked(t.status.State):
		return e.answerWith(stored)
	case e.stream != nil:
		e.sendSnapshot(stored)
		t.addStream(e.stream)
		t.followers.streams = append(slices.DeleteFunc(t.followers.streams, (*stream.Stream).Closed), e.stream)
	case e.immediate:
		e.sendSnapshot(stored)
	default:
		if t.followers.answered == nil {
			t.followers.answered = make(chan struct{})
		}
		e.request.TaskID, e.answered = t.id, t.followers.answered
	}
	return nil
}

// awaitSteering keeps a task from ending or parking between the delivery of a message and its entry in the history.
func (t *task) awaitSteering() (done func()) {
	_ = t.steering.Acquire(context.Background(), 1) // each holder has a deadline
	return func() { t.steering.Release(1) }
}

// endsExecution reports whether an event may end or park its task.
func endsExecution(event a2a.Event) bool {
	switch event := event.(type) {
	case *a2a.TaskArtifactUpdateEvent:
		return false
	case *a2a.TaskStatusUpdateEvent:
		return event.Status.State.Terminal() || taskstore.Parked(event.Status.State)
	}
	return true
}
