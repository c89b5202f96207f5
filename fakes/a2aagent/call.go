package a2aagent

import (
	"context"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A call is one request's script. The script runs in a goroutine of its own, so
// that it can outlive the request, and queues what the request is to send.
type call struct {
	agent  *Agent
	req    Request
	ids    a2a.TaskInfo
	wire   *wire
	before *a2a.Task          // the task that a reply continues, as the reply found it
	stop   context.CancelFunc // stops the script
	gone   chan struct{}      // closed when the request is over
	wake   chan struct{}      // the queue has grown
	halted chan struct{}      // another call has halted the task

	// Guarded by the agent's lock.
	queue     []output
	detached  bool // nobody reads the queue any more
	inHistory bool // the caller's message is in the task's history
}

// An output is an event, or else a step that acts on the response.
type output struct {
	event a2a.Event
	step  spec
}

// begin records a request and starts its script.
func (a *Agent) begin(ctx context.Context, edit func(*Request)) *call {
	w := ctx.Value(wireKey{}).(*wire)
	req, nth := w.record(edit)
	steps := a.script.stepsFor(req, nth)
	c := &call{
		agent: a, req: req, wire: w,
		gone: make(chan struct{}), wake: make(chan struct{}, 1), halted: make(chan struct{}, 1),
	}
	scriptCtx, stop := context.WithCancel(a.ctx)
	c.stop = stop

	a.mu.Lock()
	defer a.mu.Unlock()
	stored := a.tasks.byID[req.TaskID]
	switch {
	case stored != nil:
		c.ids = stored.TaskInfo()
		if req.Method == Send {
			c.before = copyTask(stored)
		}
	case req.Message != nil && req.TaskID == "":
		c.ids = a.tasks.newIDs(req.Message.ContextID)
	default:
		c.ids = a2a.TaskInfo{TaskID: req.TaskID, ContextID: "context-of-" + string(req.TaskID)}
	}
	if refusal := a.refusal(req); refusal != nil {
		steps = refusal
	} else if steps == nil {
		steps = unscripted(req, stored)
	}
	if req.Method == Send {
		a.watchers[c] = true
	}
	if a.ctx.Err() == nil {
		a.wg.Go(func() { c.play(scriptCtx, steps) })
	}
	return c
}

// refusal holds the agent to its card, whatever the script says.
func (a *Agent) refusal(req Request) []Step {
	version := a2a.ProtocolVersion(req.Header.Get(a2a.SvcParamVersion))
	switch {
	case req.Method != Card && version != "" && version != a.script.Version:
		return []Step{Error(a2a.ErrVersionNotSupported, "this agent speaks A2A "+string(a.script.Version))}
	case req.Streaming && a.script.NoStreaming:
		return []Step{Error(a2a.ErrUnsupportedOperation, "this agent does not stream")}
	case req.Method == Send && req.Message == nil:
		return []Step{Error(a2a.ErrInvalidParams, "the message is missing")}
	}
	return nil
}

// unscripted is what a well-behaved agent does.
func unscripted(req Request, stored *a2a.Task) []Step {
	over := stored != nil && stored.Status.State.Terminal()
	switch {
	case req.Method == Card, req.Method == List:
		return nil
	case stored == nil && (req.Method != Send || req.TaskID != ""):
		return []Step{Error(a2a.ErrTaskNotFound, "task not found")}
	case req.Method == Get:
		return nil
	case req.Method == Cancel && over:
		return []Step{Error(a2a.ErrTaskNotCancelable, "the task is over")}
	case req.Method == Cancel:
		return []Step{Status(a2a.TaskStateCanceled, "")}
	case over:
		return []Step{Error(a2a.ErrUnsupportedOperation, "the task is over")}
	case req.Method == Subscribe:
		return []Step{Follow()}
	}
	var steps []Step
	if stored == nil {
		steps = append(steps, Task())
	}
	if strings.TrimSpace(req.Text()) == "" {
		return append(steps, Status(a2a.TaskStateInputRequired, "What shall I echo?"))
	}
	return append(steps, Working(""), Artifact("echo", req.Text()), Completed())
}

func (c *call) play(ctx context.Context, steps []Step) {
	defer c.locked(func() {
		c.stop()
		delete(c.agent.watchers, c)
		c.push(output{step: End().spec})
	})
	for _, step := range steps {
		if ctx.Err() != nil {
			return
		}
		c.do(ctx, step.spec)
	}
}

func (c *call) do(ctx context.Context, step spec) {
	if event := step.event(); event != nil {
		c.locked(func() { c.publish(ctx, event) })
		return
	}
	switch step.Do {
	case "task":
		c.locked(func() { c.push(output{event: copyTask(c.task())}) })
	case "flood":
		for i := 0; i < step.Count && ctx.Err() == nil; i++ {
			chunk := Append(step.ID, step.Text+strconv.Itoa(i)+"\n").spec
			if i == 0 {
				chunk.Do = "artifact"
			}
			c.do(ctx, chunk)
		}
	case "follow":
		c.follow(ctx)
	case "wait":
		_ = c.agent.Opened(ctx, step.Gate) // fails only when the script is stopped
	case "open":
		c.agent.Open(step.Gate)
	case "sleep":
		select {
		case <-time.After(time.Duration(step.MS * float64(time.Millisecond))):
		case <-ctx.Done():
		}
	case "stall":
		select {
		case <-c.gone:
		case <-ctx.Done():
		}
	default:
		c.locked(func() { c.push(output{step: step}) })
	}
}

func (c *call) follow(ctx context.Context) {
	var state a2a.TaskState
	c.locked(func() {
		task := copyTask(c.task())
		state = task.Status.State
		c.push(output{event: task})
		c.agent.watchers[c] = true
	})
	if halted(state) {
		return
	}
	select {
	case <-c.halted:
	case <-c.gone:
	case <-ctx.Done():
	}
}

func (c *call) locked(f func()) {
	c.agent.mu.Lock()
	defer c.agent.mu.Unlock()
	f()
}

// task gives the call's stored task, which the first event creates.
func (c *call) task() *a2a.Task {
	task := c.agent.tasks.findOrMake(c.ids)
	if c.req.Message != nil && !c.inHistory {
		task.History, c.inHistory = append(task.History, messageWithIDs(c.req.Message, c.ids)), true
	}
	return task
}

// publish stores an event and queues it for every call that follows the task.
func (c *call) publish(ctx context.Context, event a2a.Event) {
	if ctx.Err() != nil {
		return
	}
	event = withIDs(event, c.ids)
	c.push(output{event: event})
	if _, direct := event.(*a2a.Message); direct {
		return
	}
	c.task()
	c.agent.tasks.apply(event.TaskInfo(), event)
	for other := range c.agent.watchers {
		if other == c || other.ids.TaskID != event.TaskInfo().TaskID {
			continue
		}
		other.push(output{event: event})
		if halted(stateOf(event)) {
			signal(other.halted)
		}
		// A cancel that ends the task also ends the work on it.
		if c.req.Method == Cancel && stateOf(event).Terminal() {
			other.stop()
		}
	}
}

func (c *call) push(out output) {
	if !c.detached {
		c.queue = append(c.queue, out)
		signal(c.wake)
	}
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// events gives the request its events, and carries out the steps that act on
// the response in their order among them.
func (c *call) events(ctx context.Context) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		defer close(c.gone)
		defer c.locked(func() { c.queue, c.detached = nil, true })
		for {
			select {
			case <-c.wake:
			case <-ctx.Done():
				yield(nil, ctx.Err())
				return
			}
			var batch []output
			c.locked(func() { batch, c.queue = c.queue, nil })
			for _, out := range batch {
				if !c.deliver(ctx, out, yield) {
					return
				}
			}
		}
	}
}

// deliver reports whether the request goes on.
func (c *call) deliver(ctx context.Context, out output, yield func(a2a.Event, error) bool) bool {
	switch {
	case out.event != nil:
		return yield(out.event, nil) && (!c.req.Streaming || c.wire.awaitFlush(ctx))
	case out.step.Do == "end":
	case out.step.Do == "error":
		yield(nil, out.step.err())
	case c.wire.misbehave(out.step, c.req.Streaming):
		return true
	default:
		yield(nil, errBroken)
	}
	return false
}
