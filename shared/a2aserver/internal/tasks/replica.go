package tasks

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// A Replica is the request handler of a server that shares its store with others. A request takes the same way
// at each of them. What changes a task goes as a call to the server that holds its context (holder.go), which
// may be this one. What reads or follows a task (follower.go) comes from the store. So no caller sees anything
// that a crash could take back, and a stream goes on when its task changes hands.
type Replica struct{ *Manager }

// Forward is a2aserver.Options.Forward.
type Forward func(ctx context.Context, caller, contextID string, call []byte) (reply []byte, err error)

var outline = taskstore.View{HistoryLength: new(0), OmitArtifacts: true}

// SendMessage waits until the task ends or parks, unless the caller says otherwise.
func (r Replica) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	e, f, err := r.send(ctx, req, nil)
	if err != nil {
		return nil, err
	} else if e.result != nil {
		return e.result, nil
	}
	if err := f.run(ctx, awaitsCaller); err != nil && r.closing.Err() == nil { // a shutdown returns the task as it is
		return nil, err
	}
	task, err := r.get(ctx, listen.Caller(ctx), f.task, e.view)
	if err != nil {
		return nil, err
	}
	return task, nil
}

// SendStreamingMessage streams one execution.
func (r Replica) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return r.followStored(ctx, asks, func(s *stream.Stream) (*follower, error) {
		_, f, err := r.send(ctx, req, s)
		return f, err
	})
}

// SubscribeToTask follows a task to its end, through any questions.
func (r Replica) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return r.followStored(ctx, func(a2a.Event) bool { return false }, func(s *stream.Stream) (*follower, error) {
		if err := cmp.Or(r.checkCall(ctx), checkID(req.ID)); err != nil {
			return nil, err
		}
		stored, position, err := r.shared().Snapshot(ctx, listen.Caller(ctx), req.ID, taskstore.View{})
		if err != nil {
			return nil, r.storeError(req.ID, err)
		} else if stored.Status.State.Terminal() {
			return nil, errNotLive(req.ID, stored.Status.State)
		}
		s.Push(stream.Snapshot(stored)...)
		return &follower{r.Manager, req.ID, position, s}, nil
	})
}

// send has the holder take a message, and gives the sender the task as it then is. The follower is nil if that was all.
func (r Replica) send(ctx context.Context, req *a2a.SendMessageRequest, s *stream.Stream) (*execution, *follower, error) {
	e, err := r.newExecution(ctx, req, s)
	if err != nil {
		return nil, nil, err
	}
	taken, err := r.forwardMessage(ctx, e)
	if errors.Is(err, errTakenElsewhere) { // the same message has come to two servers at once, and now has a receipt
		taken, err = r.forwardMessage(ctx, e)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case taken.Direct != nil:
		if e.answer(taken.Direct, nil); s != nil {
			s.Push(stream.Direct(taken.Direct))
		}
		return e, nil, nil
	}
	f, task := &follower{r.Manager, taken.Task, 0, s}, taken.Made
	if task == nil {
		if task, f.position, err = r.shared().Snapshot(ctx, listen.Caller(ctx), f.task, taskstore.View{}); err != nil {
			return nil, nil, r.storeError(f.task, err)
		} else if state := task.Status.State; state.Terminal() || taskstore.Parked(state) {
			return e, nil, e.answerWith(task)
		}
	}
	e.sendSnapshot(task)
	return e, f, nil
}

func (r Replica) forwardMessage(ctx context.Context, e *execution) (reply, error) {
	message := e.request.Message
	first, err := r.firstTask(ctx, e)
	if err != nil {
		return reply{}, err
	}
	c := call{Send: &sending{Message: message, Metadata: e.request.Metadata, Digest: e.digest, HistoryLength: e.view.HistoryLength}, Push: e.push}
	if e.stream == nil && !e.immediate {
		c.Send.HistoryLength = new(0) // the answer is read at the end
	}
	if c.Task = cmp.Or(first, message.TaskID); c.Task != "" {
		return r.forwardFor(ctx, c)
	}
	c.Send.ContextID = cmp.Or(message.ContextID, a2a.NewContextID())
	return r.forward(ctx, c.Send.ContextID, c)
}

// CancelTask waits for the task's ending.
func (r Replica) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	if err := cmp.Or(r.checkCall(ctx), checkID(req.ID)); err != nil {
		return nil, err
	}
	if _, err := r.forwardFor(ctx, call{Task: req.ID, Cancel: true}); err != nil {
		return nil, err
	}
	return r.get(taskstore.WithReserve(ctx, func(int) error { return nil }), listen.Caller(ctx), req.ID, taskstore.View{})
}

// CreateTaskPushConfig goes to the holder, which makes the notifications.
func (r Replica) CreateTaskPushConfig(ctx context.Context, req *a2a.PushConfig) (*a2a.PushConfig, error) {
	if err := r.checkPush(ctx, req.TaskID); err != nil {
		return nil, err
	}
	config, err := r.Push.Accept(ctx, req)
	if err == nil {
		_, err = r.forwardFor(ctx, call{Task: req.TaskID, Push: config})
	}
	if err != nil {
		return nil, err
	}
	return &config.PushConfig, nil
}

// DeleteTaskPushConfig goes there too.
func (r Replica) DeleteTaskPushConfig(ctx context.Context, req *a2a.DeleteTaskPushConfigRequest) error {
	if err := r.checkPush(ctx, req.TaskID); err != nil {
		return err
	}
	_, err := r.forwardFor(ctx, call{Task: req.TaskID, DeletePush: &req.ID})
	return err
}

// forwardFor makes a call that concerns a stored task.
func (r Replica) forwardFor(ctx context.Context, c call) (reply, error) {
	stored, err := r.get(ctx, listen.Caller(ctx), c.Task, outline)
	if err != nil {
		return reply{}, err
	}
	return r.forward(ctx, stored.ContextID, c)
}

func (r Replica) forward(ctx context.Context, contextID string, c call) (answer reply, err error) {
	body, err := parts.Marshal(c)
	if err == nil {
		body, err = r.Forward(ctx, listen.Caller(ctx), contextID, body)
	}
	if err == nil {
		err = parts.Unmarshal(body, &answer)
	}
	if err != nil {
		return reply{}, cmp.Or(ctx.Err(), a2aerr.New(a2a.ErrServerError, "%v; try again, with the same messageId if this was a message", err))
	}
	return answer, answer.Refusal.err()
}
