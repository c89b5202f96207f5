package tasks

import (
	"context"
	"errors"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// This file is the side of the server that holds a context, among several that share a store.

// A call is a request that a [Replica] has checked. It may arrive twice. During an upgrade it comes from
// another version, so fields may be added and none may change.
type call struct {
	Task       a2a.TaskID            `json:"task,omitempty"`
	Send       *sending              `json:"send,omitempty"`
	Push       *taskstore.PushConfig `json:"push,omitempty"` // to set: with the message, if there is one
	DeletePush *string               `json:"deletePush,omitempty"`
	Cancel     bool                  `json:"cancel,omitempty"`
}

type sending struct {
	Message       *a2a.Message   `json:"message"`
	Metadata      map[string]any `json:"metadata,omitempty"`
	Digest        string         `json:"digest"`
	ContextID     string         `json:"contextId,omitempty"` // for a new task
	HistoryLength *int           `json:"historyLength,omitempty"`
}

type reply struct {
	Task a2a.TaskID `json:"task,omitempty"`
	// Made is a new task before its first event.
	Made    *a2a.Task    `json:"made,omitempty"`
	Direct  *a2a.Message `json:"direct,omitempty"`
	Refusal *refusal     `json:"refusal,omitempty"`
}

type refusal struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

var errTakenElsewhere = a2aerr.New(a2a.ErrServerError, "a message with this messageId is just being stored; try again")

// refusalKinds are those that a holder can give.
var refusalKinds = []error{
	a2a.ErrInvalidParams, a2a.ErrServerError, a2a.ErrTaskNotFound, a2a.ErrTaskNotCancelable, a2a.ErrUnsupportedOperation,
	a2a.ErrUnsupportedContentType, a2a.ErrInvalidAgentResponse, a2a.ErrInvalidRequest,
}

func (r *refusal) err() error {
	switch {
	case r == nil:
		return nil
	case r.Message == errTakenElsewhere.Error():
		return errTakenElsewhere
	}
	for _, kind := range refusalKinds {
		if a2a.ErrorReason(kind) == r.Reason {
			return a2a.NewError(kind, r.Message)
		}
	}
	return a2a.NewError(a2a.ErrInternalError, r.Message)
}

// Answer is a2aserver.Member.Answer.
func (m *Manager) Answer(ctx context.Context, body []byte) []byte {
	var c call
	var answer reply
	err := parts.Unmarshal(body, &c)
	switch {
	case err != nil:
	case c.Send != nil:
		answer, err = m.takeForwarded(ctx, c.Send, c.Push)
	case c.Push != nil:
		err = m.setPush(ctx, c.Push)
	case c.DeletePush != nil:
		err = m.deletePush(ctx, c.Task, *c.DeletePush)
	case c.Cancel:
		_, err = m.cancel(ctx, c.Task, canceledByCaller, ErrCanceled, outline)
	default:
		err = a2aerr.New(a2a.ErrServerError, "the replica that holds this context is of an older version; try again after its upgrade")
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = errClosing()
	}
	if err != nil {
		answer = reply{Refusal: &refusal{a2a.ErrorReason(err), err.Error()}}
	}
	body, _ = parts.Marshal(answer) // all of it has been encoded before
	return body
}

func (m *Manager) takeForwarded(ctx context.Context, sent *sending, push *taskstore.PushConfig) (reply, error) {
	e := &execution{
		request: &a2asrv.ExecutorContext{Message: sent.Message, Metadata: sent.Metadata, User: m.user(listen.Caller(ctx))},
		digest:  sent.Digest, push: push, contextID: sent.ContextID,
		view: taskstore.View{HistoryLength: sent.HistoryLength}, immediate: true, answered: make(chan struct{}),
	}
	e.ctx, e.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	first := sent.Message.TaskID == ""
	if err := m.deliver(ctx, e); err != nil {
		return reply{}, err
	}
	switch result, err := m.awaitAnswer(ctx, e); result := result.(type) {
	case *a2a.Message:
		return reply{Direct: result}, nil
	case *a2a.Task:
		if first && e.request.Message.TaskID == result.ID { // a repeat gets no id of its own
			return reply{Task: result.ID, Made: result}, nil
		}
		return reply{Task: result.ID}, nil
	default:
		return reply{}, err
	}
}

// TakeUp is a2aserver.Member.TakeUp.
func (m *Manager) TakeUp(ctx context.Context, owner, contextID string) error {
	summaries, err := m.shared().UnfinishedIn(ctx, owner, contextID)
	if err != nil {
		return err
	}
	if m.closing.Err() != nil {
		return ErrShutdown
	}
	err = m.takeUp(ctx, summaries)
	if err == nil || ctx.Err() != nil || errors.Is(err, taskstore.ErrUnavailable) {
		return err
	}
	m.Report(err)
	for _, summary := range summaries { // any other server would meet the same fault
		if m.find(listen.WithCaller(ctx, owner), summary.ID) == nil {
			m.giveUp(ctx, summary, err)
		}
	}
	return nil
}

// giveUp fails a stored task that cannot be taken up.
func (m *Manager) giveUp(ctx context.Context, summary taskstore.Summary, cause error) {
	t := m.newTask(ctx, summary.Owner, summary.ID, summary.ContextID)
	m.running.Take(t.owner, 1)
	t.mu.Lock()
	t.status = summary.Status
	_ = t.restorePush(ctx) // it may be the cause
	t.finish(failure("The task lost its replica, and no other can take it up: %v. Send the message again, with a new messageId.", cause))
	t.mu.Unlock()
	m.adopt(t)
}

// LetGo is a2aserver.Member.LetGo.
func (m *Manager) LetGo(ctx context.Context, owner, contextID string) error {
	return stopTasks(ctx, m.liveIn(owner, contextID))
}

// Live is a2aserver.Member.Live.
func (m *Manager) Live(owner, contextID string) (atWork, parked bool) {
	for _, t := range m.liveIn(owner, contextID) {
		waits := t.waits.Load()
		atWork, parked = atWork || !waits, parked || waits
	}
	return atWork, parked
}

func (m *Manager) liveIn(owner, contextID string) []*task {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.inContext[contextKey{owner, contextID}])
}

// An outage is the caller's error for a store that cannot be reached.
type outage struct{ error }

func (o outage) Unwrap() error      { return o.error }
func (outage) Is(target error) bool { return target == taskstore.ErrUnavailable }

// leftToAnother ends a task here, with no ending, if the store no longer takes this server's writes. The task is locked.
func (t *task) leftToAnother(err error) bool {
	left := t.manager.Forward != nil && errors.Is(err, taskstore.ErrUnavailable)
	if left && !t.over {
		t.end(t.manager.storeError(t.id, err))
	}
	return left
}
