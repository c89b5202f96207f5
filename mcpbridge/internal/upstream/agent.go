package upstream

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Agent is one configured A2A agent. Its methods end with their context and
// have no deadline of their own, discovery aside.
type Agent struct {
	target    Target
	directory *Directory
	grpc      grpcChannel

	mu        sync.Mutex
	discovery *discovery
}

// Alias returns the name that callers use.
func (a *Agent) Alias() string { return a.target.Alias }

// Send sends a message and yields what the agent says to it. An agent that
// does not stream yields one event, and is asked to do so without waiting.
func (a *Agent) Send(ctx context.Context, message *a2a.Message) iter.Seq2[a2a.Event, error] {
	return a.stream(ctx, func(link *Link) iter.Seq2[a2a.Event, error] {
		if link.Card.Streaming {
			return link.client.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: message})
		}
		return func(yield func(a2a.Event, error) bool) {
			yield(link.client.SendMessage(ctx, &a2a.SendMessageRequest{
				Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: true},
			}))
		}
	})
}

// Subscribe yields the further events of a task. For an agent that does not
// stream, the error is one that Unsupported knows.
func (a *Agent) Subscribe(ctx context.Context, id a2a.TaskID) iter.Seq2[a2a.Event, error] {
	return a.stream(ctx, func(link *Link) iter.Seq2[a2a.Event, error] {
		err := link.checkID(id)
		if !link.Card.Streaming {
			err = a2a.ErrUnsupportedOperation
		}
		if err != nil {
			return func(yield func(a2a.Event, error) bool) { yield(nil, err) }
		}
		return link.client.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id})
	})
}

// Get reads a task with its artifacts and the last message of its history.
func (a *Agent) Get(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	return a.task(ctx, id, func(link *Link) (*a2a.Task, error) {
		return link.client.GetTask(ctx, &a2a.GetTaskRequest{ID: id, HistoryLength: new(1)})
	})
}

// Cancel asks the agent to cancel a task.
func (a *Agent) Cancel(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	return a.task(ctx, id, func(link *Link) (*a2a.Task, error) {
		return link.client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id})
	})
}

// List returns the agent's latest tasks, without their artifacts.
func (a *Agent) List(ctx context.Context, limit int) (tasks []*a2a.Task, err error) {
	err = a.call(ctx, func(link *Link) error {
		page, err := link.client.ListTasks(ctx, &a2a.ListTasksRequest{PageSize: limit, HistoryLength: new(0)})
		if err == nil && page != nil {
			tasks = page.Tasks
		}
		return err
	})
	return tasks, err
}

func (a *Agent) task(ctx context.Context, id a2a.TaskID, request func(*Link) (*a2a.Task, error)) (task *a2a.Task, err error) {
	err = a.call(ctx, func(link *Link) (err error) {
		if err := link.checkID(id); err != nil {
			return err
		}
		if task, err = request(link); err == nil && (task == nil || task.ID != id) {
			return errors.New("the agent answered with something other than that task")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return task, nil
}

func (a *Agent) stream(ctx context.Context, open func(*Link) iter.Seq2[a2a.Event, error]) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		err := a.call(ctx, func(link *Link) error {
			for event, err := range open(link) {
				if err != nil || !yield(event, nil) {
					return err
				}
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// call makes a request over the current link, and has the card fetched anew
// after a failure that may be the card's fault. Only a request that never left
// is made again, once: a restarted agent may have moved to another port.
func (a *Agent) call(ctx context.Context, request func(*Link) error) error {
	for second := false; ; second = true {
		link, err := a.Link(ctx)
		if err != nil {
			return err
		}
		if err = request(link); err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		routine := errors.Is(err, a2a.ErrTaskNotFound) || errors.Is(err, a2a.ErrTaskNotCancelable) ||
			errors.Is(err, a2a.ErrUnsupportedOperation)
		if !routine {
			a.forget(link)
		}
		if second || FaultOf(err) != Unreachable {
			return a.target.mask(plain(err))
		}
	}
}

// checkID stops a caller's task id from steering a REST request, token and
// all, to another path: the SDK puts it into the URL unescaped.
func (l *Link) checkID(id a2a.TaskID) error {
	if l.Interface.ProtocolBinding == a2a.TransportProtocolHTTPJSON &&
		(strings.ContainsAny(string(id), `/\?#%`) || strings.Trim(string(id), ".") == "") {
		return fmt.Errorf("%w: %.80q cannot be a task id on the REST binding", a2a.ErrTaskNotFound, id)
	}
	return nil
}
