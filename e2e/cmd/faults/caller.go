package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/history"
)

const retryPause = 50 * time.Millisecond

// rounds are what a caller queues at once. A question has its round to itself, since it turns away what is queued.
var rounds = [][]kind{{plain}, {plain}, {asks}, {plain, plain}, {plain, plain, plain}, {fails, plain}, {long, plain}}

// A caller holds one conversation after another. Whatever fails, it sends the same request again.
type caller struct {
	*trial
	number int
	random *rand.Rand
}

// A job is a [history.Job] under way. The trial's lock guards what is recorded in it.
type job struct {
	*history.Job
	id      a2a.TaskID
	request *a2a.SendMessageRequest
}

func (c *caller) run(ctx context.Context) error {
	for conversation := 0; !c.stopping.Load(); {
		if c.random.IntN(6) == 0 {
			conversation++
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		err := c.round(ctx, fmt.Sprint("caller-", c.number, "-", conversation))
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

// round queues a few jobs. Its sender follows each to its end, and so does a subscriber who comes a little later.
func (c *caller) round(ctx context.Context, conversation string) error {
	group, ctx := errgroup.WithContext(ctx)
	later := func(most time.Duration, do func(context.Context, *job) error, j *job) {
		delay := time.Duration(c.random.Int64N(int64(most)))
		group.Go(func() error {
			time.Sleep(delay)
			return do(ctx, j)
		})
	}
	for _, k := range rounds[c.random.IntN(len(rounds))] {
		j := &job{Job: c.newJob(conversation, k == long)}
		j.request = harness.Message(prompt(j.Name, k, time.Duration(10+c.random.IntN(80))*time.Millisecond), harness.InContext(conversation))
		j.request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
		if err := c.send(ctx, j); err != nil {
			return errors.Join(group.Wait(), err)
		}
		group.Go(func() error { return c.follow(ctx, j) })
		later(400*time.Millisecond, c.subscribe, j)
		if k == long {
			later(4*c.lease, c.cancel, j)
		}
	}
	return group.Wait()
}

func (c *caller) send(ctx context.Context, j *job) error {
	return c.retry(ctx, j, func() error {
		result, err := c.client.SendMessage(ctx, j.request)
		if err == nil {
			j.id = result.TaskInfo().TaskID
			c.acknowledge(j, j.id)
		}
		return err
	})
}

var errUnfinished = errors.New("its stream stopped before its ending")

// follow streams a task by sending its message again, and answers its question.
func (c *caller) follow(ctx context.Context, j *job) error {
	request, asked := j.request, history.Status{}
	return c.retry(ctx, j, func() error {
		status, err := c.record(j, c.client.SendStreamingMessage(ctx, request))
		if status.State == a2a.TaskStateInputRequired && status != asked {
			request, asked = harness.Message("yes, "+j.Name+" .", harness.ReplyTo(&harness.Turn{TaskID: j.id})), status
		}
		return err
	})
}

func (c *caller) subscribe(ctx context.Context, j *job) error {
	return c.retry(ctx, j, func() error {
		_, err := c.record(j, c.client.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: j.id}))
		if errors.Is(err, a2a.ErrUnsupportedOperation) { // it has ended
			return nil
		}
		return err
	})
}

func (c *caller) cancel(ctx context.Context, j *job) error {
	return c.retry(ctx, j, func() error {
		task, err := c.client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: j.id})
		if err == nil {
			_, err = c.record(j, func(yield func(a2a.Event, error) bool) { yield(task, nil) })
		}
		if errors.Is(err, a2a.ErrTaskNotCancelable) {
			return nil
		}
		return err
	})
}

// record puts a stream in the history, and gives its last status. The error is nil only after an ending.
func (c *caller) record(j *job, events iter.Seq2[a2a.Event, error]) (_ history.Status, err error) {
	var stream history.Stream
	for event, fault := range events {
		if err = fault; err != nil {
			break
		}
		stream.Events = append(stream.Events, history.EventOf(event))
		c.acknowledge(j, event.TaskInfo().TaskID)
		c.countEvent()
	}
	if stream.Broken = err != nil; len(stream.Events) > 0 {
		c.mu.Lock()
		j.Streams = append(j.Streams, stream)
		c.mu.Unlock()
	}
	status := stream.Task().Status
	if err == nil && !status.State.Terminal() {
		err = errUnfinished
	}
	return status, err
}

func (c *caller) acknowledge(j *job, id a2a.TaskID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(j.Acknowledged, id) {
		j.Acknowledged = append(j.Acknowledged, id)
	}
}

// retry gives up only when ctx ends.
func (c *caller) retry(ctx context.Context, j *job, try func() error) error {
	var last error
	for ; ctx.Err() == nil; time.Sleep(retryPause) {
		err := try()
		if err == nil {
			return nil
		} else if ctx.Err() == nil {
			last = err
		}
		if refusal, ok := errors.AsType[*a2a.Error](err); ok {
			c.mu.Lock()
			j.Refusals = slices.Compact(append(j.Refusals, refusal.Error()))
			c.mu.Unlock()
		}
	}
	return fmt.Errorf("%s did not end: %w", j.Name, errors.Join(context.Cause(ctx), last))
}
