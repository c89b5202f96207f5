package harness

import (
	"context"
	"iter"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/ambassy/ambassy/e2e/internal/rig"
)

// A2A is a client of an A2A agent.
type A2A struct {
	*a2aclient.Client
	t testing.TB
}

// A2A connects to the service, with its A2A_TOKEN if it has one.
func (s *Service) A2A() *A2A {
	s.t.Helper()
	return DialA2A(s.t, s.URL, s.Env["A2A_TOKEN"])
}

// DialA2A connects to JSON-RPC at a URL. The token may be empty.
func DialA2A(t testing.TB, url, token string) *A2A {
	t.Helper()
	web := rig.HTTPClient(token)
	t.Cleanup(web.CloseIdleConnections)
	client, err := rig.DialA2A(Context(t), url, web)
	check(t, err)
	return &A2A{client, t}
}

// An Option changes a message before it is sent.
type Option func(*a2a.Message)

// InContext sends the message in a context.
func InContext(id string) Option { return func(m *a2a.Message) { m.ContextID = id } }

// ReplyTo makes the message continue a task.
func ReplyTo(turn *Turn) Option {
	return func(m *a2a.Message) { m.TaskID, m.ContextID = turn.TaskID, turn.ContextID }
}

// WithParts adds parts to the message. They take the place of empty text.
func WithParts(parts ...*a2a.Part) Option {
	return func(m *a2a.Message) {
		if len(m.Parts) == 1 && m.Parts[0].Content == a2a.Text("") {
			m.Parts = nil
		}
		m.Parts = append(m.Parts, parts...)
	}
}

// Message builds the request that Send would make.
func Message(text string, options ...Option) *a2a.SendMessageRequest {
	message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))
	for _, option := range options {
		option(message)
	}
	return &a2a.SendMessageRequest{Message: message}
}

// Send sends a message and reads its stream to the end.
func (c *A2A) Send(text string, options ...Option) *Turn {
	c.t.Helper()
	return c.Begin(text, options...).Finish()
}

// Begin sends a message and reads only the first event, which has the ids.
func (c *A2A) Begin(text string, options ...Option) *Turn {
	c.t.Helper()
	ctx, cancel := context.WithCancel(Context(c.t))
	return c.follow(c.SendStreamingMessage(ctx, Message(text, options...)), cancel)
}

// Subscribe subscribes to a task and reads the first event.
func (c *A2A) Subscribe(id a2a.TaskID) *Turn {
	c.t.Helper()
	ctx, cancel := context.WithCancel(Context(c.t))
	return c.follow(c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}), cancel)
}

func (c *A2A) follow(stream iter.Seq2[a2a.Event, error], cancel func()) *Turn {
	c.t.Helper()
	next, stop := iter.Pull2(stream)
	turn := &Turn{Turn: &rig.Turn{}, t: c.t, next: next}
	c.t.Cleanup(func() { cancel(); stop() })
	return turn.Until("its first event", func() bool { return len(turn.Events) > 0 })
}

// Get reads a stored task. It is the turn's only event, and its Task.
func (c *A2A) Get(id a2a.TaskID) *Turn {
	c.t.Helper()
	return c.snapshot(c.GetTask(Context(c.t), &a2a.GetTaskRequest{ID: id}))
}

// Cancel cancels a task, and gives the answer as Get would.
func (c *A2A) Cancel(id a2a.TaskID) *Turn {
	c.t.Helper()
	return c.snapshot(c.CancelTask(Context(c.t), &a2a.CancelTaskRequest{ID: id}))
}

func (c *A2A) snapshot(task *a2a.Task, err error) *Turn {
	c.t.Helper()
	check(c.t, err)
	turn := &Turn{Turn: &rig.Turn{}, Task: task, t: c.t}
	turn.next = func() (a2a.Event, error, bool) { return nil, nil, false }
	turn.Add(task)
	return turn
}

// Turn is what a test has read of a task. Its stream is read only on demand.
type Turn struct {
	*rig.Turn
	// Task is set when the turn comes from Get or Cancel.
	Task *a2a.Task

	t    testing.TB
	next func() (a2a.Event, error, bool)
}

// read takes in one event, and reports false at the stream's end.
func (t *Turn) read() bool {
	t.t.Helper()
	event, err, ok := t.next()
	if err != nil {
		t.t.Fatalf("the stream failed after %q: %v", t.Course(), err)
	}
	if ok {
		t.Add(event)
	}
	return ok
}

// Until reads events until a condition holds.
func (t *Turn) Until(what string, holds func() bool) *Turn {
	t.t.Helper()
	for !holds() {
		if !t.read() {
			t.t.Fatalf("the stream ended before %s: %q, status %q", what, t.Course(), t.StatusText())
		}
	}
	return t
}

// UntilState reads events until the task is in a state.
func (t *Turn) UntilState(state a2a.TaskState) *Turn {
	t.t.Helper()
	return t.Until(rig.ShortState(state), func() bool { return t.State() == state })
}

// UntilAnswer reads events until acp-answer holds the text.
func (t *Turn) UntilAnswer(text string) *Turn {
	t.t.Helper()
	return t.Until("the answer "+text, func() bool { return strings.Contains(t.Answer(), text) })
}

// Finish reads the stream to its end.
func (t *Turn) Finish() *Turn {
	t.t.Helper()
	for more := true; more; {
		more = t.read()
	}
	return t
}

// Want requires a state, and that the status text holds each of the phrases.
func (t *Turn) Want(state a2a.TaskState, phrases ...string) *Turn {
	t.t.Helper()
	if t.State() != state {
		t.t.Fatalf("the task went %q with the status %q, want %s", t.Course(), t.StatusText(), rig.ShortState(state))
	}
	for _, phrase := range phrases {
		if !strings.Contains(t.StatusText(), phrase) {
			t.t.Fatalf("the status %q lacks %q", t.StatusText(), phrase)
		}
	}
	return t
}

// Session gives acp-answer's "session": new, live, resumed or restarted.
func (t *Turn) Session() string {
	t.t.Helper()
	var data struct{ Session string }
	check(t.t, t.AnswerData(&data))
	return data.Session
}
