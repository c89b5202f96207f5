package harness

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/localtoken"
)

// HTTPClient gives a client with connections of its own, no proxy and no
// timeout. It sends the token, unless that is empty.
func HTTPClient(token string) *http.Client {
	// It lets go of an idle connection before a server would, or a POST could meet that close.
	return &http.Client{Transport: bearer{&http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 4 * time.Second}, token}}
}

type bearer struct {
	*http.Transport
	token string
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	// A request with a Response follows a redirect, which may lead anywhere.
	if b.token != "" && request.Response == nil {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+b.token)
	}
	return b.Transport.RoundTrip(request)
}

// A2A is the stock A2A 1.0 client, whose own methods are for any goroutine.
type A2A struct {
	*a2aclient.Client
	HTTP *http.Client
	t    T
}

// A2A connects to the service, with its [Service.Token].
func (s *Service) A2A() *A2A {
	s.t.Helper()
	return DialA2A(s.t, s.URL, s.Token())
}

// Token gives what a caller of the service sends. It may be empty.
func (s *Service) Token() string {
	s.t.Helper()
	token, _ := FindToken(s.t, s.Env, s.URL)
	return token
}

// FindToken does as a user's program with these settings would: it takes
// A2A_TOKEN, or else finds the token that acpbridge made. It also gives the URL
// to which that may go.
func FindToken(t T, env Env, agentURL string) (token, at string) {
	t.Helper()
	if set := env["A2A_TOKEN"]; set != "" {
		return localtoken.Given(config.Secret(set)), agentURL
	}
	var common config.Common
	_, _ = config.NewEnv(env.List()...).Load(&common) // with no STATE_DIR, nothing is found
	u, err := url.Parse(agentURL)
	Check(t, err)
	token, address := localtoken.Folder(common.StateDir).Find(u)
	u.Host = cmp.Or(address, u.Host)
	return token, u.String()
}

// DialA2A connects to JSON-RPC at exactly this URL. The token may be empty.
func DialA2A(t T, url, token string) *A2A {
	t.Helper()
	web := HTTPClient(token)
	t.Cleanup(web.CloseIdleConnections)
	endpoints := []*a2a.AgentInterface{a2a.NewAgentInterface(url, a2a.TransportProtocolJSONRPC)}
	client, err := a2aclient.NewFromEndpoints(Context(t), endpoints, a2aclient.WithDefaultsDisabled(), a2aclient.WithJSONRPCTransport(web))
	Check(t, err)
	return &A2A{client, web, t}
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
	turn := &Turn{t: c.t, next: next}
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
	Check(c.t, err)
	turn := TurnOf(task)
	turn.t = c.t
	return turn
}
