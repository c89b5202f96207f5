package acpagent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/acp-go-sdk"
	"go.uber.org/goleak"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) {
	fake.RunIfAsked()
	goleak.VerifyTestMain(m)
}

// client drives a real agent process through the ACP SDK, whose types so check
// the lines that the agent writes by hand.
type client struct {
	t       *testing.T
	ctx     context.Context
	cmd     *exec.Cmd
	stdin   io.Closer
	stderr  bytes.Buffer
	conn    *acp.Connection
	wait    func() int
	cwd     string
	session acp.SessionId

	mu      sync.Mutex
	answer  acp.MethodHandler
	updates []acp.SessionUpdate
}

func spawn(t *testing.T, argv []string) *client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	c := &client{t: t, ctx: ctx, cwd: t.TempDir(), cmd: exec.CommandContext(ctx, argv[0], argv[1:]...)}
	c.cmd.Env, c.cmd.Dir, c.cmd.Stderr = []string{"PATH=/usr/bin:/bin", "COLOUR=blue"}, c.cwd, &c.stderr
	stdin, err := c.cmd.StdinPipe()
	check(t, err)
	stdout, err := c.cmd.StdoutPipe()
	check(t, err)
	check(t, c.cmd.Start())
	c.stdin, c.conn = stdin, acp.NewConnection(c.handle, stdin, stdout)
	c.conn.SetLogger(slog.New(slog.DiscardHandler))
	c.wait = sync.OnceValue(func() int {
		<-c.conn.Done()
		_ = c.cmd.Wait()
		return c.cmd.ProcessState.ExitCode()
	})
	t.Cleanup(func() { c.wait() })
	return c
}

// start gives a client with a session in the mode that asks.
func start(t *testing.T, script fake.Script) (*client, *fake.Agent) {
	t.Helper()
	agent := fake.New(t, script)
	c := spawn(t, agent.Argv())
	c.newSession()
	check(t, c.call("session/set_mode", object{"modeId": "default"}, nil))
	return c, agent
}

type object = map[string]any

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s\n got %#v\nwant %#v", what, got, want)
	}
}

func (c *client) handle(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	c.mu.Lock()
	answer := c.answer
	if method == "session/update" {
		defer c.mu.Unlock()
		var n acp.SessionNotification
		if err := json.Unmarshal(params, &n); err != nil {
			c.t.Errorf("the SDK cannot read %s: %v", params, err)
		}
		c.updates = append(c.updates, n.Update)
		return nil, nil
	}
	c.mu.Unlock()
	if answer == nil {
		return nil, acp.NewMethodNotFound(method)
	}
	return answer(ctx, method, params)
}

func (c *client) answerWith(answer func(method string, params json.RawMessage) any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answer = func(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
		return answer(method, params), nil
	}
}

func (c *client) call(method string, params object, result any) error {
	if c.session != "" {
		params["sessionId"] = c.session
	}
	raw, err := acp.SendRequest[json.RawMessage](c.conn, c.ctx, method, params)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(raw, result)
}

func (c *client) sessionParams() object { return object{"cwd": c.cwd, "mcpServers": []any{}} }

func (c *client) newSession() (session acp.NewSessionResponse) {
	c.t.Helper()
	check(c.t, c.call("initialize", object{"protocolVersion": 1}, &acp.InitializeResponse{}))
	check(c.t, c.call("session/new", c.sessionParams(), &session))
	c.session = session.SessionId
	return session
}

func (c *client) prompt(text string) (response acp.PromptResponse, err error) {
	err = c.call("session/prompt", object{"prompt": []acp.ContentBlock{acp.TextBlock(text)}}, &response)
	return response, err
}

// ask runs a turn and gives its answer.
func (c *client) ask(text string) string {
	c.t.Helper()
	_, err := c.prompt(text)
	check(c.t, err)
	return c.said()
}

func (c *client) play(steps ...fake.Step) string {
	c.t.Helper()
	return c.ask(fake.Prompt(steps...))
}

// take gives the updates since it was last called.
func (c *client) take() []acp.SessionUpdate {
	c.mu.Lock()
	defer c.mu.Unlock()
	updates := c.updates
	c.updates = nil
	return updates
}

func (c *client) said() string {
	var text strings.Builder
	for _, update := range c.take() {
		if chunk := update.AgentMessageChunk; chunk != nil {
			text.WriteString(chunk.Content.Text.Text)
		}
	}
	return text.String()
}

func record(t *testing.T, agent *fake.Agent) fake.Record {
	t.Helper()
	r, err := agent.Record()
	check(t, err)
	return r
}
