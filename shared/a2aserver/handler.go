package a2aserver

import (
	"cmp"
	"context"
	"io"
	"iter"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	defaultPageSize = 50
	maxPageSize     = 100
)

// A handler answers the operations of A2A, whatever transport brought them.
type handler struct {
	*table
	card atomic.Pointer[card]
}

var _ a2asrv.RequestHandler = (*handler)(nil)

func (h *handler) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	u, err := h.send(ctx, req, nil)
	if err != nil {
		return nil, err
	}
	select {
	case <-u.answered:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if u.result != nil || u.err != nil {
		return u.result, u.err
	}
	task, err := h.get(ctx, listen.Caller(ctx), u.request.TaskID, u.view)
	if err != nil {
		return nil, err
	}
	return task, nil
}

// SendStreamingMessage streams one turn.
func (h *handler) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return h.stream(ctx, func(s *stream) error {
		_, err := h.send(ctx, req, s)
		return err
	})
}

// SubscribeToTask follows a task to its end, through any questions.
func (h *handler) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return h.stream(ctx, func(s *stream) error {
		if err := h.check(ctx, req.ID); err != nil {
			return err
		}
		t, err := h.liveTask(ctx, req.ID)
		if err != nil {
			return err
		}
		return t.subscribe(ctx, s)
	})
}

// send starts a turn, of a new task or of a parked one.
func (h *handler) send(ctx context.Context, req *a2a.SendMessageRequest, s *stream) (*turn, error) {
	u, err := h.newTurn(ctx, req)
	if err != nil {
		return nil, err
	}
	u.stream = s
	if u.release, err = h.hold(parts.MessageSize(req.Message) + parts.MetadataSize(req.Metadata)); err != nil {
		return nil, err
	}
	if err := h.assign(ctx, u); err != nil {
		u.release()
		return nil, err
	}
	return u, nil
}

// assign hands a turn to its task, which it makes if the message names none.
func (h *handler) assign(ctx context.Context, u *turn) error {
	message := u.request.Message
	if message.TaskID == "" {
		if message.ContextID == "" {
			message.ContextID = a2a.NewContextID()
		}
		t := newTask(h.table, listen.Caller(ctx), a2a.NewTaskID(), message.ContextID)
		u.address(t)
		t.begin(u)
		return h.admit(t)
	}

	t, err := h.liveTask(ctx, message.TaskID)
	if err != nil {
		return err
	}
	if message.ContextID != "" && message.ContextID != t.contextID {
		return errorf(a2a.ErrInvalidParams, "message.contextId is not that of task %s; leave it out", t.id)
	}
	u.address(t)
	return t.reply(ctx, u)
}

// newTurn checks a request and turns it into a turn that has no task yet.
func (h *handler) newTurn(ctx context.Context, req *a2a.SendMessageRequest) (*turn, error) {
	if err := h.checkCall(ctx); err != nil {
		return nil, err
	}
	if err := checkMessage(req, h.card.Load()); err != nil {
		return nil, err
	}
	config := cmp.Or(req.Config, &a2a.SendMessageConfig{})
	view, err := viewOf(config.HistoryLength)
	if err != nil {
		return nil, err
	}
	message := *req.Message
	message.Parts = new(normalizer).parts(message.Parts) // no list and no file may go out as null
	u := &turn{
		request:   &a2asrv.ExecutorContext{Message: &message, Metadata: req.Metadata, Tenant: req.Tenant, User: h.user(listen.Caller(ctx))},
		view:      view,
		immediate: config.ReturnImmediately,
		answered:  make(chan struct{}),
	}
	if config.PushConfig != nil {
		if u.push, err = h.pusher.accept(ctx, config.PushConfig); err != nil {
			return nil, err
		}
	}
	if call, ok := a2asrv.CallContextFrom(ctx); ok {
		call.User, u.request.ServiceParams = u.request.User, call.ServiceParams()
	}
	u.ctx, u.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	return u, nil
}

// address gives a turn the ids of its task.
func (u *turn) address(t *task) {
	u.request.TaskID, u.request.ContextID = t.id, t.contextID
	u.request.Message.TaskID, u.request.Message.ContextID = t.id, t.contextID
	if u.push != nil {
		u.push.TaskID = t.id
	}
}

// stream yields the events of a stream that open attaches to a task.
func (h *handler) stream(ctx context.Context, open func(*stream) error) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if !h.take(&h.streams, h.maxStreams) {
			yield(nil, errorf(a2a.ErrServerError, "the agent is at its limit of %d open streams; close some, or poll", h.maxStreams))
			return
		}
		defer h.give(&h.streams)
		s := newStream()
		defer s.leave()

		// In 0.3 a question is marked final, so no stream may go on after one.
		legacy := versionIn(ctx) == a2av0.Version
		err := open(s)
		for err == nil {
			var events []a2a.Event
			events, err = s.next(ctx)
			expect(ctx, len(events), s.isClosed())
			for _, event := range events {
				if !yield(event, nil) || legacy && asks(event) {
					return
				}
			}
		}
		if err != io.EOF { //nolint:errorlint // an executor's error may wrap it
			yield(nil, err)
		}
	}
}

func asks(event a2a.Event) bool {
	update, ok := event.(*a2a.TaskStatusUpdateEvent)
	return ok && update.Status.State == a2a.TaskStateInputRequired
}

// liveTask finds the caller's running or parked task, or says why there is none.
func (h *handler) liveTask(ctx context.Context, id a2a.TaskID) (*task, error) {
	if t := h.find(listen.Caller(ctx), id); t != nil {
		return t, nil
	}
	stored, err := h.get(ctx, listen.Caller(ctx), id, taskstore.View{HistoryLength: new(0), OmitArtifacts: true})
	if err != nil {
		return nil, err
	}
	return nil, errNotLive(id, stored.Status.State)
}

func (h *handler) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	view, err := viewOf(req.HistoryLength)
	if err := cmp.Or(h.check(ctx, req.ID), err); err != nil {
		return nil, err
	}
	return h.get(ctx, listen.Caller(ctx), req.ID, view)
}

// CancelTask waits for the task's ending. A second cancel gets the same answer as the first.
func (h *handler) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	if err := h.check(ctx, req.ID); err != nil {
		return nil, err
	}
	if t := h.find(listen.Caller(ctx), req.ID); t != nil {
		t.cancel()
		select {
		case <-t.ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	task, err := h.get(ctx, listen.Caller(ctx), req.ID, taskstore.View{})
	switch {
	case err != nil:
		return nil, err
	case task.Status.State == a2a.TaskStateCanceled:
		return task, nil
	case task.Status.State.Terminal():
		return nil, errorf(a2a.ErrTaskNotCancelable, "task %s has already finished as %s", task.ID, task.Status.State)
	}
	return nil, errClosing()
}

func (h *handler) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	query, err := queryOf(req)
	if err := cmp.Or(h.checkCall(ctx), err); err != nil {
		return nil, err
	}
	unsaved := h.unsavedEndings()
	page, err := h.Store.List(ctx, listen.Caller(ctx), query)
	if err != nil {
		return nil, h.storeError("", err)
	}
	tasks := make([]*a2a.Task, 0, len(page.Tasks)) // an empty list is [], never null
	for _, task := range page.Tasks {
		if status, ok := unsaved[task.ID]; ok {
			task.Status = status
		}
		tasks = append(tasks, task)
	}
	return &a2a.ListTasksResponse{Tasks: tasks, TotalSize: page.Total, PageSize: query.Limit, NextPageToken: page.Next.String()}, nil
}

func (h *handler) GetExtendedAgentCard(ctx context.Context, _ *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, cmp.Or(h.checkCall(ctx), errorf(a2a.ErrUnsupportedOperation, "this agent has no extended card; read %s", a2asrv.WellKnownAgentCardPath))
}

func (tb *table) user(name string) *a2asrv.User {
	return &a2asrv.User{Name: name, Authenticated: tb.Settings.needsToken()}
}

func viewOf(historyLength *int) (taskstore.View, error) {
	if historyLength != nil && *historyLength < 0 {
		return taskstore.View{}, errorf(a2a.ErrInvalidParams, "historyLength is negative; use 0 for no history, or leave it out for all")
	}
	return taskstore.View{HistoryLength: historyLength}, nil
}

func queryOf(req *a2a.ListTasksRequest) (taskstore.Query, error) {
	view, err := viewOf(req.HistoryLength)
	if err != nil {
		return taskstore.Query{}, err
	}
	view.OmitArtifacts = !req.IncludeArtifacts
	query := taskstore.Query{ContextID: req.ContextID, State: req.Status, Limit: cmp.Or(req.PageSize, defaultPageSize), View: view}
	if query.Limit < 1 || query.Limit > maxPageSize {
		return query, errorf(a2a.ErrInvalidParams, "pageSize must be from 1 to %d", maxPageSize)
	}
	if query.After, err = taskstore.ParseCursor(req.PageToken); err != nil {
		return query, errorf(a2a.ErrInvalidParams, "pageToken is not the nextPageToken of an earlier page")
	}
	if since := req.StatusTimestampAfter; since != nil {
		query.Since = since.Add(time.Millisecond - 1).Truncate(time.Millisecond) // timestamps are whole milliseconds
	}
	return query, nil
}
