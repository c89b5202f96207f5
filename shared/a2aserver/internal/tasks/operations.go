package tasks

import (
	"cmp"
	"context"
	"io"
	"iter"
	"maps"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/check"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	defaultPageSize = 50
	maxPageSize     = 100
	// A page ends with the task that brings it to this size, whatever the store.
	maxPageBytes = 4 << 20
)

// SendMessage waits until the task ends or parks, unless the caller says otherwise.
func (m *Manager) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	e, err := m.send(ctx, req, nil)
	if err != nil {
		return nil, err
	}
	return m.awaitAnswer(ctx, e)
}

func (m *Manager) awaitAnswer(ctx context.Context, e *execution) (a2a.SendMessageResult, error) {
	select {
	case <-e.answered:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if e.result != nil || e.err != nil {
		return e.result, e.err
	}
	task, err := m.get(ctx, listen.Caller(ctx), e.request.TaskID, e.view)
	if err != nil {
		return nil, err
	}
	return task, nil
}

// SendStreamingMessage streams one execution.
func (m *Manager) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return m.follow(ctx, func(s *stream.Stream) error {
		_, err := m.send(ctx, req, s)
		return err
	})
}

// SubscribeToTask follows a task to its end, through any questions.
func (m *Manager) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return m.follow(ctx, func(s *stream.Stream) error {
		if err := cmp.Or(m.checkCall(ctx), checkID(req.ID)); err != nil {
			return err
		}
		t, err := m.liveTask(ctx, req.ID)
		if err != nil {
			return err
		}
		return t.subscribe(ctx, s)
	})
}

// send takes a request. s is nil unless the sender streams.
func (m *Manager) send(ctx context.Context, req *a2a.SendMessageRequest, s *stream.Stream) (*execution, error) {
	e, err := m.newExecution(ctx, req, s)
	if err != nil {
		return nil, err
	}
	return e, m.deliver(ctx, e)
}

// deliver starts an execution, of a new task or of a parked one, or else steers or joins one.
func (m *Manager) deliver(ctx context.Context, e *execution) (err error) {
	if e.settle, err = m.arrivals.await(ctx, arrival{e.request.User.Name, e.request.Message.ID}); err != nil {
		return err
	}
	newTask, begun := e.request.Message.TaskID == "", false
	defer func() {
		if !newTask || !begun { // a new task is stored at its first event
			e.settle()
		}
	}()
	if first, err := m.firstTask(ctx, e); err != nil {
		return err
	} else if first != "" {
		return m.repeat(ctx, e, first)
	}
	begun, err = m.assign(ctx, e)
	return err
}

// newExecution checks a request and turns it into an execution that has no task yet.
func (m *Manager) newExecution(ctx context.Context, req *a2a.SendMessageRequest, s *stream.Stream) (*execution, error) {
	config := cmp.Or(req.Config, &a2a.SendMessageConfig{})
	message, messageErr := check.Message(req, m.Card.Current().InputModes)
	view, err := viewOf(config.HistoryLength)
	if err := cmp.Or(m.checkCall(ctx), messageErr, err); err != nil {
		return nil, err
	}
	e := &execution{
		request:   &a2asrv.ExecutorContext{Message: message, Metadata: req.Metadata, Tenant: req.Tenant, User: m.user(listen.Caller(ctx))},
		digest:    digest(*message),
		view:      view,
		stream:    s,
		immediate: config.ReturnImmediately,
		answered:  make(chan struct{}),
	}
	if config.PushConfig != nil {
		if e.push, err = m.Push.Accept(ctx, config.PushConfig); err != nil {
			return nil, err
		}
	}
	if call, ok := a2asrv.CallContextFrom(ctx); ok {
		e.request.ServiceParams = call.ServiceParams()
	}
	if resumer, ok := m.Executor.(Resumer); ok {
		resumer.Prepare(e.request)
	}
	e.ctx, e.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	return e, nil
}

// assign hands an execution to its task, which it makes if the message names none.
// It reports whether the execution has begun, as that of a steering message never does.
func (m *Manager) assign(ctx context.Context, e *execution) (begun bool, err error) {
	message := e.request.Message
	if message.TaskID != "" {
		t, err := m.liveTask(ctx, message.TaskID)
		if err != nil {
			return false, err
		}
		if message.ContextID != "" && message.ContextID != t.contextID {
			return false, a2aerr.New(a2a.ErrInvalidParams, "message.contextId is not that of task %s; leave it out", t.id)
		}
		message.ContextID = t.contextID
		if steerer, steers := m.Executor.(Steerer); steers {
			return t.steerOrReply(ctx, e, steerer)
		}
		err = t.reply(ctx, e)
		return err == nil, err
	}
	if message.TaskID = a2a.NewTaskID(); message.ContextID == "" {
		message.ContextID = cmp.Or(e.contextID, a2a.NewContextID())
	}
	t := m.newTask(ctx, listen.Caller(ctx), message.TaskID, message.ContextID)
	t.begin(e)
	err = m.start(t)
	return err == nil, err
}

// follow yields the events of a stream that open attaches to a task.
func (m *Manager) follow(ctx context.Context, open func(*stream.Stream) error) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		caller := listen.Caller(ctx)
		if !m.streams.TryTake(caller, 1) {
			yield(nil, a2aerr.New(a2a.ErrServerError, "the agent is at its limit of %d open streams%s; close some, or poll", m.MaxStreams, m.shareOf(m.streams, caller)))
			return
		}
		defer m.streams.Release(caller, 1)
		s := stream.New()
		defer s.Leave()

		// In 0.3 a question is marked final, so no stream may go on after one.
		legacy := check.VersionIn(ctx) == a2av0.Version
		err := open(s)
		for err == nil {
			var events []a2a.Event
			events, err = s.Next(ctx)
			stream.Expect(ctx, len(events), s.Closed())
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

func asks(event a2a.Event) bool { return stateOf(event) == a2a.TaskStateInputRequired }

// liveTask finds the caller's running or parked task, or says why there is none.
func (m *Manager) liveTask(ctx context.Context, id a2a.TaskID) (*task, error) {
	if t := m.find(ctx, id); t != nil {
		return t, nil
	}
	stored, err := m.get(ctx, listen.Caller(ctx), id, taskstore.View{HistoryLength: new(0), OmitArtifacts: true})
	if err != nil {
		return nil, err
	}
	return nil, errNotLive(id, stored.Status.State)
}

// GetTask reads a task, live or finished.
func (m *Manager) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	view, err := viewOf(req.HistoryLength)
	if err := cmp.Or(m.checkCall(ctx), checkID(req.ID), err); err != nil {
		return nil, err
	}
	return m.get(ctx, listen.Caller(ctx), req.ID, view)
}

// CancelTask waits for the task's ending. A second cancel gets the same answer as the first.
func (m *Manager) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	if err := cmp.Or(m.checkCall(ctx), checkID(req.ID)); err != nil {
		return nil, err
	}
	return m.cancel(ctx, req.ID, canceledByCaller, ErrCanceled, taskstore.View{})
}

func (m *Manager) cancel(ctx context.Context, id a2a.TaskID, d decision, cause error, view taskstore.View) (*a2a.Task, error) {
	if t := m.find(ctx, id); t != nil {
		ctx = taskstore.WithReserve(ctx, func(int) error { return nil }) // the answer to a cancel that acts is never refused
		t.cancel(ctx, d, cause)
		select {
		case <-t.ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	task, err := m.get(ctx, listen.Caller(ctx), id, view)
	switch {
	case err != nil:
		return nil, err
	case task.Status.State == a2a.TaskStateCanceled:
		return task, nil
	case task.Status.State.Terminal():
		return nil, a2aerr.New(a2a.ErrTaskNotCancelable, "task %s has already finished as %s", task.ID, task.Status.State)
	}
	return nil, errClosing()
}

// ListTasks gives a page of the caller's tasks.
func (m *Manager) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	query, err := queryOf(req)
	if err := cmp.Or(m.checkCall(ctx), err); err != nil {
		return nil, err
	}
	m.mu.Lock()
	unsaved := maps.Clone(m.unsaved) // before the store is read, as in get
	m.mu.Unlock()
	page, err := m.Store.List(ctx, listen.Caller(ctx), query)
	if err != nil {
		return nil, m.storeError("", err)
	}
	tasks := make([]*a2a.Task, 0, len(page.Tasks)) // an empty list is [], never null
	size := 0
	for i, task := range page.Tasks {
		if size >= maxPageBytes {
			break
		} else if size += parts.TaskMemory(task); size >= maxPageBytes && i+1 < len(page.Tasks) {
			page.Next = taskstore.Cursor{UnixMilli: task.Status.Timestamp.UnixMilli(), ID: task.ID}
		}
		if status, ok := unsaved[task.ID]; ok {
			task.Status = status
		}
		tasks = append(tasks, task)
	}
	return &a2a.ListTasksResponse{Tasks: tasks, TotalSize: page.Total, PageSize: query.Limit, NextPageToken: page.Next.String()}, nil
}

// GetExtendedAgentCard is always refused.
func (m *Manager) GetExtendedAgentCard(ctx context.Context, _ *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, cmp.Or(m.checkCall(ctx), a2aerr.New(a2a.ErrUnsupportedOperation, "this agent has no extended card; read %s", a2asrv.WellKnownAgentCardPath))
}

// checkCall checks the service parameters, and tells the SDK's view of the call who made it.
func (m *Manager) checkCall(ctx context.Context) error {
	call, ok := a2asrv.CallContextFrom(ctx)
	if !ok {
		return nil
	}
	call.User = m.user(listen.Caller(ctx))
	served := m.Card.Current()
	for _, uri := range served.Activated(call.Extensions().RequestedURIs()) {
		call.Extensions().Activate(&a2a.AgentExtension{URI: uri})
	}
	return check.Call(call, served.RequiredExtensions)
}

func checkID(id a2a.TaskID) error {
	if id == "" {
		return a2aerr.New(a2a.ErrInvalidParams, "the task's id is missing")
	}
	return nil
}

func (m *Manager) user(name string) *a2asrv.User {
	return &a2asrv.User{Name: name, Authenticated: m.Authenticated}
}

func viewOf(historyLength *int) (taskstore.View, error) {
	if historyLength != nil && *historyLength < 0 {
		return taskstore.View{}, a2aerr.New(a2a.ErrInvalidParams, "historyLength is negative; use 0 for no history, or leave it out for all")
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
		return query, a2aerr.New(a2a.ErrInvalidParams, "pageSize must be from 1 to %d", maxPageSize)
	}
	if query.After, err = taskstore.ParseCursor(req.PageToken); err != nil {
		return query, a2aerr.New(a2a.ErrInvalidParams, "pageToken is not the nextPageToken of an earlier page")
	}
	if since := req.StatusTimestampAfter; since != nil {
		query.Since = since.Add(time.Millisecond - 1).Truncate(time.Millisecond) // timestamps are whole milliseconds
	}
	return query, nil
}
