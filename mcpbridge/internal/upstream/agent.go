package upstream

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/singleflight"
)

// Agent is one configured A2A agent. Its methods end with their context.
type Agent struct {
	Alias string

	target   Target
	opts     Options
	lifetime context.Context
	grpc     grpcChannel

	endpoint  atomic.Pointer[Endpoint]
	discovery singleflight.Group
	learnt    lessons
}

// Subscribe passes on the further events of a task, until handle returns false.
// For an agent that does not stream, the error is one that Unsupported knows.
func (a *Agent) Subscribe(ctx context.Context, id a2a.TaskID, handle func(a2a.Event) bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	unanswered := time.AfterFunc(a.opts.RequestTimeout, func() { cancel(TimeoutError(a.opts.RequestTimeout)) })
	defer unanswered.Stop()
	err := a.call(ctx, func(e *Endpoint) error {
		if !a.Streams() {
			return a2a.ErrUnsupportedOperation
		}
		if err := e.checkID(id); err != nil {
			return err
		}
		return consume(e.client.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}), func(event a2a.Event) bool {
			unanswered.Stop()
			return handle(event)
		})
	})
	if errors.Is(err, errNotServed) {
		return &faultError{Refused, err.Error(), a2a.ErrUnsupportedOperation}
	}
	return err
}

// lateError came after an event, so whatever it says, the request was acted on.
type lateError struct{ error }

func (e lateError) Unwrap() error { return e.error }

func consume(stream iter.Seq2[a2a.Event, error], handle func(a2a.Event) bool) error {
	begun := false
	for event, err := range stream {
		if err != nil && begun {
			return lateError{err}
		} else if err != nil || !handle(event) {
			return err
		}
		begun = true
	}
	return nil
}

// Get reads a task with its artifacts and the last message of its history.
func (a *Agent) Get(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	return a.callForTask(ctx, id, func(ctx context.Context, e *Endpoint) (*a2a.Task, error) {
		return e.client.GetTask(ctx, &a2a.GetTaskRequest{ID: id, HistoryLength: new(1)})
	})
}

// Cancel asks the agent to cancel a task.
func (a *Agent) Cancel(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	return a.callForTask(ctx, id, func(ctx context.Context, e *Endpoint) (*a2a.Task, error) {
		return e.client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id})
	})
}

func (a *Agent) callForTask(ctx context.Context, id a2a.TaskID, request func(context.Context, *Endpoint) (*a2a.Task, error)) (task *a2a.Task, err error) {
	err = a.callWithTimeout(ctx, func(ctx context.Context, e *Endpoint) error {
		if err := e.checkID(id); err != nil {
			return err
		}
		answer, err := request(ctx, e)
		if err != nil {
			return err
		}
		if answer == nil || answer.ID != id {
			return errors.New("the agent answered with something other than that task")
		}
		task = answer
		return nil
	})
	return task, err
}

// callWithTimeout starts its clock after discovery, which has a bound of its own.
func (a *Agent) callWithTimeout(ctx context.Context, request func(context.Context, *Endpoint) error) error {
	if _, err := a.Endpoint(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, a.opts.RequestTimeout, TimeoutError(a.opts.RequestTimeout))
	defer cancel()
	return a.call(ctx, func(e *Endpoint) error { return request(ctx, e) })
}

// call makes a request of the current endpoint, and has the card fetched anew
// after a failure that may be the card's fault. Only a request that never left
// is made again, once and at once: a restarted agent may have moved to another port.
func (a *Agent) call(ctx context.Context, request func(*Endpoint) error) error {
	for second := false; ; second = true {
		endpoint, err := a.Endpoint(ctx)
		if err != nil {
			return err
		}
		switch err = a.tryEach(ctx, endpoint, request); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return a.failed(ctx, context.Cause(ctx))
		case errors.As(err, new(*busyError)):
		case !errors.Is(err, a2a.ErrTaskNotFound) && !errors.Is(err, a2a.ErrTaskNotCancelable) && !errors.Is(err, a2a.ErrUnsupportedOperation):
			a.endpoint.CompareAndSwap(endpoint, nil)
		}
		if second || FaultOf(err) != Unreachable {
			return a.failed(ctx, err)
		}
	}
}

// checkID stops a caller's task id from steering a REST request, token and
// all, to another path. Escaping is not enough, since servers and proxies undo it.
func (e *Endpoint) checkID(id a2a.TaskID) error {
	if e.Interface.ProtocolBinding == a2a.TransportProtocolHTTPJSON &&
		(strings.ContainsAny(string(id), `/\?#%`) || strings.Trim(string(id), ".") == "") {
		return fmt.Errorf("%w: %.80q cannot be a task id on the REST binding", a2a.ErrTaskNotFound, id)
	}
	return nil
}
