package upstream

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Send sends a message and passes on its events, until handle returns false. An
// agent that does not stream is asked to answer without waiting.
// Send has no timeout, since a late answer may hold the only task id.
func (a *Agent) Send(ctx context.Context, message *a2a.Message, handle func(a2a.Event) bool) error {
	return a.call(ctx, func(e *Endpoint) error {
		streamed := a.Streams()
		err := a.sendOnce(ctx, e, message, streamed, handle)
		if streamed && a.refusesStreams(ctx, message, err) {
			err = a.sendOnce(ctx, e, message, false, handle)
		}
		if wrongEndpoint(err) {
			a.learnt.setEndpoint(nil) // every agent takes messages, so this one has changed
		}
		return a.target.adviseExtensions(e, message, err)
	})
}

// Streams reports whether the agent streams, as far as is known. A Send may find that it does not.
func (a *Agent) Streams() bool { return a.learnt.streams() }

func (a *Agent) sendOnce(ctx context.Context, e *Endpoint, message *a2a.Message, streamed bool, handle func(a2a.Event) bool) error {
	request := &a2a.SendMessageRequest{Message: message}
	if !streamed {
		request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	}
	learn := sync.OnceFunc(func() { a.learnt.sent(e, streamed) })
	return consume(e.client.send(ctx, request, streamed), func(event a2a.Event) bool {
		learn()
		return handle(event)
	})
}

// refusesStreams reports whether a streamed send started nothing, and a plain one may do better.
func (a *Agent) refusesStreams(ctx context.Context, message *a2a.Message, err error) bool {
	switch {
	case errors.As(err, new(lateError)):
		return false
	case !errors.Is(err, a2a.ErrUnsupportedOperation):
		return errors.Is(err, a2a.ErrMethodNotFound) || errors.Is(err, errNotServed)
	case a.learnt.hasStreamed():
		return false
	case message.TaskID == "" || strings.Contains(strings.ToLower(err.Error()), "stream"):
		return true
	}
	// "Unsupported" is also how a task declines a further message, unless it has asked for one.
	task, err := a.Get(ctx, message.TaskID)
	return err == nil && (task.Status.State == a2a.TaskStateInputRequired || task.Status.State == a2a.TaskStateAuthRequired)
}
