package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

const retryPause = 10 * time.Millisecond

// A caller holds one conversation after another. Whatever fails, it sends the same request again.
type caller struct {
	*trial
	number int
	random *rand.Rand
	mcp    *harness.MCP // nil if it speaks A2A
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

// round queues a few jobs, and follows each to its end. A question has its round to itself, since it turns away what is queued.
func (c *caller) round(ctx context.Context, contextID string) error {
	newJob := func(k kind) *job { return c.newJob(contextID, k, time.Duration(c.random.IntN(120))*time.Millisecond) }
	if c.mcp != nil {
		return c.ask(ctx, newJob(throughMCP))
	}
	kinds := [][]kind{{plain}, {asks}, {plain, plain}, {plain, plain, plain}, {canceled, plain}, {plain, canceled, plain}}[c.random.IntN(6)]
	var follows []func() error
	for _, kind := range kinds {
		j := newJob(kind)
		request := harness.Message(j.prompt(), harness.InContext(contextID))
		request.Config = &a2a.SendMessageConfig{ReturnImmediately: true, PushConfig: &a2a.PushConfig{URL: c.webhook.URL + "/" + j.name}}
		var id a2a.TaskID
		if err := retry(ctx, j, func() error {
			result, err := c.a2a.SendMessage(ctx, request)
			if err == nil {
				id = result.TaskInfo().TaskID
				j.ids[id] = true
			}
			return err
		}); err != nil {
			return err
		}
		follows = append(follows, func() error { return c.follow(ctx, j, id, request) })
	}
	for _, follow := range follows {
		if err := follow(); err != nil {
			return err
		}
	}
	return nil
}

// follow streams an acknowledged task by sending its message again, and answers its question or cancels it.
func (c *caller) follow(ctx context.Context, j *job, id a2a.TaskID, request *a2a.SendMessageRequest) error {
	reply := harness.Message(j.reply(), harness.ReplyTo(&harness.Turn{TaskID: id}))
	cancelAfter := time.Duration(c.random.IntN(50)) * time.Millisecond
	return retry(ctx, j, func() error {
		if j.kind == canceled {
			time.Sleep(cancelAfter)
			if _, err := c.a2a.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id}); err != nil && !errors.Is(err, a2a.ErrTaskNotCancelable) {
				return err
			}
		}
		var seen harness.Turn
		for event, err := range c.a2a.SendStreamingMessage(ctx, request) {
			if err != nil {
				return err
			}
			c.countEvent()
			seen.Add(event)
			if j.ids[seen.TaskID] = true; seen.State().Terminal() && !isSnapshot(event) {
				j.endings = append(j.endings, endingOf(&seen))
			}
		}
		if seen.State() == a2a.TaskStateInputRequired {
			request = reply
		}
		if len(j.endings) == 0 {
			return fmt.Errorf("its stream went %q", seen.Course())
		}
		return nil
	})
}

// isSnapshot tells the task that opens a stream from the updates that follow it.
func isSnapshot(event a2a.Event) bool {
	_, ok := event.(*a2a.Task)
	return ok
}

// ask repeats a tool call, with one requestId, until it has the task's ending.
func (c *caller) ask(ctx context.Context, j *job) error {
	args := harness.Args{"text": j.prompt(), "contextId": j.contextID, "requestId": j.name}
	return retry(ctx, j, func() error {
		result, err := c.mcp.Try(ctx, "a2a_ask", args, func(string) { c.countEvent() })
		if err != nil {
			return err
		}
		if result.TaskID != "" {
			j.ids[a2a.TaskID(result.TaskID)] = true
		}
		state := a2a.TaskState(result.State)
		if !state.Terminal() {
			return errors.New(result.Text)
		}
		j.endings = append(j.endings, ending{state, result.StatusText, result.Artifact("acp-answer").Text})
		return nil
	})
}

// retry gives up only when ctx ends, or when a task that was acknowledged is not found.
func retry(ctx context.Context, j *job, try func() error) error {
	var last error
	for ; ctx.Err() == nil; time.Sleep(retryPause) {
		switch err := try(); {
		case err == nil:
			return nil
		case errors.Is(err, a2a.ErrTaskNotFound):
			return fmt.Errorf("%s is lost: %w", j.name, err)
		case ctx.Err() == nil:
			last = err
		}
	}
	return fmt.Errorf("%s did not end: %w", j.name, errors.Join(context.Cause(ctx), last))
}
