package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/rpc"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// waitTimeout is a deadline that only a hang reaches.
const waitTimeout = time.Minute

type args = map[string]any

// A bridge is the four tools, called through the MCP server, in front of real
// sockets. The server checks each result against the tool's output schema.
type bridge struct {
	t      *testing.T
	ctx    context.Context
	server *Server
	relay  *relay.Relay
	log    syncBuffer
	nextID atomic.Int64

	client   rpc.Client
	progress chan string // messages, if a call has the token
	sent     chan []byte // all else that is no response
}

type setup struct {
	targets    []upstream.Target
	relay      relay.Options
	requestDir string
	maxWaiting int
	transport  *http.Transport

	questionTimeout, taskAfter time.Duration
}

func target(t *testing.T, alias, address, token string) upstream.Target {
	t.Helper()
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return upstream.Target{Alias: alias, URL: parsed, Token: token, TokenSetting: "A2A_TOKEN"}
}

// start runs a scripted agent and a bridge in front of it.
func start(t *testing.T, script a2aagent.Script, edits ...func(*setup)) (*bridge, *a2aagent.Agent) {
	t.Helper()
	agent := a2aagent.New(t, script)
	return newBridge(t, []upstream.Target{target(t, "default", agent.URL, script.Token)}, edits...), agent
}

func newBridge(t *testing.T, targets []upstream.Target, edits ...func(*setup)) *bridge {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	t.Cleanup(cancel)
	r := &bridge{t: t, ctx: ctx, progress: make(chan string, 1000), sent: make(chan []byte, 100)}
	s := setup{targets: targets, requestDir: t.TempDir(), maxWaiting: 100, questionTimeout: waitTimeout, relay: relay.Options{
		Log:     zerolog.New(&r.log),
		Silence: waitTimeout, MaxResultBytes: 40000,
		RetryPause: time.Millisecond,
	}}
	for _, edit := range edits {
		edit(&s)
	}
	s.relay.Upstream = upstream.Options{Targets: s.targets, DiscoveryTimeout: waitTimeout, RequestTimeout: waitTimeout, Transport: s.transport}
	s.relay.Requests = state.OpenRequests(s.requestDir, func(err error) { t.Error(err) })
	r.relay = relay.New(s.relay)
	r.server = NewServer(r.relay, Options{
		Name: "test", Version: "1", Heartbeat: waitTimeout, MaxWaiting: s.maxWaiting,
		QuestionTimeout: s.questionTimeout, TaskAfter: s.taskAfter, TaskDir: s.requestDir + "-tasks",
	}, server.WithOutputSchemaValidation())
	t.Cleanup(func() { r.server.Close(t.Context()) })
	return r
}

// answer is a tool's result as a client decodes it.
type answer struct {
	result.Result
	Tasks  []result.Summary
	Agents []result.AgentInfo
	Name   string
	Card   json.RawMessage

	raw     json.RawMessage
	text    string
	blocks  []mcp.Content // after the text
	isError bool
}

func (r *bridge) call(tool string, arguments args) *answer {
	return r.callIn(r.ctx, tool, arguments, nil)
}

func (r *bridge) callIn(ctx context.Context, tool string, arguments, meta args) *answer {
	var called mcp.CallToolResult
	r.request(ctx, "tools/call", args{"name": tool, "arguments": arguments, "_meta": meta}, &called)
	a := &answer{isError: called.IsError, raw: called.RawStructuredContent}
	if len(called.Content) == 0 || json.Unmarshal(a.raw, a) != nil {
		r.t.Errorf("%s gave no text or no structured content: %+v", tool, called)
		return a
	}
	a.text, a.blocks = called.Content[0].(mcp.TextContent).Text, called.Content[1:]

	// Whatever the structured form says, the text must say too.
	facts := []string{a.Agent, string(a.TaskID), a.ContextID, string(a.Outcome), string(a.State), a.StatusText, a.Error, a.Note, a.Next, a.NextCursor}
	for _, artifact := range a.Artifacts {
		facts = append(facts, string(artifact.ID), artifact.Text, artifact.DataText, artifact.Omitted, artifact.Fetch)
		for _, file := range artifact.Files {
			facts = append(facts, file.Name, file.URL, file.Text)
		}
	}
	for _, fact := range facts {
		if !strings.Contains(a.text, fact) {
			r.t.Errorf("the text lacks %q:\n%s", fact, a.text)
		}
	}
	return a
}

func (r *bridge) request(ctx context.Context, method string, params args, into any) {
	request, _ := json.Marshal(args{"jsonrpc": "2.0", "id": r.nextID.Add(1), "method": method, "params": params})
	response := r.exchange(ctx, request)
	if err := json.Unmarshal(response, &struct{ Result any }{into}); err != nil || !bytes.Contains(response, []byte(`"result"`)) {
		r.t.Errorf("%s: %v in %s", method, err, response)
	}
}

// exchange is a transport.
func (r *bridge) exchange(ctx context.Context, request []byte) []byte {
	client := r.client
	client.Send = func(message []byte) error {
		var sent struct {
			Method string
			Params struct{ Message string }
		}
		if err := json.Unmarshal(message, &sent); err != nil || sent.Method != methodProgress {
			r.sent <- message
			return err
		}
		r.progress <- sent.Params.Message
		return nil
	}
	in, _ := rpc.Parse(request, client.Version)
	return r.server.Accept(ctx, client, in, func(ctx context.Context, m *rpc.Message) []byte {
		response, _ := json.Marshal(r.server.MCP.HandleMessage(ctx, m.Raw))
		return response
	})()
}

// begin starts a call with a progress token. It can be hung up on, or awaited.
func (r *bridge) begin(tool string, arguments args) (wait, hangUp func() *answer) {
	ctx, cancel := context.WithCancel(r.ctx)
	done := make(chan *answer, 1)
	go func() { done <- r.callIn(ctx, tool, arguments, args{"progressToken": "p"}) }()
	wait = sync.OnceValue(func() *answer { return <-done })
	hangUp = func() *answer { cancel(); return wait() }
	r.t.Cleanup(func() { hangUp() })
	return wait, hangUp
}

// awaitProgress returns the first notification that mentions part.
func (r *bridge) awaitProgress(part string) string {
	r.t.Helper()
	for {
		select {
		case message := <-r.progress:
			if strings.Contains(message, part) {
				return message
			}
		case <-r.ctx.Done():
			r.t.Fatalf("no progress mentioned %q", part)
		}
	}
}

// follow makes the call that a result spells out, as a model would.
func (r *bridge) follow(a *answer, changes args) *answer {
	r.t.Helper()
	tool, encoded, _ := strings.Cut(a.Next, " ")
	arguments := args{}
	if err := json.Unmarshal([]byte(encoded), &arguments); err != nil {
		r.t.Fatalf("next is %q: %v", a.Next, err)
	}
	maps.Copy(arguments, changes)
	return r.call(tool, arguments)
}

// summary is a result in one line: outcome, state, isError and each artifact's text.
func (a *answer) summary() string {
	line := strings.TrimSpace(fmt.Sprintf("%s %s", a.Outcome, strings.TrimPrefix(string(a.State), "TASK_STATE_")))
	if a.isError {
		line += "!"
	}
	words := []string{line}
	for _, artifact := range a.Artifacts {
		words = append(words, artifact.Name+"="+artifact.Text)
	}
	return strings.Join(words, " ")
}

func (a *answer) is(t *testing.T, summary string, mentions ...string) *answer {
	t.Helper()
	if got := a.summary(); got != summary {
		t.Fatalf("got %q, want %q\n%s", got, summary, a.text)
	}
	for _, mention := range mentions {
		if !strings.Contains(a.text, mention) {
			t.Errorf("the result does not mention %q:\n%s", mention, a.text)
		}
	}
	return a
}

func (a *answer) hasIDs(t *testing.T) *answer {
	t.Helper()
	if a.Agent == "" || a.TaskID != "task-1" || a.ContextID != "context-1" {
		t.Errorf("the ids are %+v", a.IDs)
	}
	return a
}

func sentOnce(t *testing.T, agent *a2aagent.Agent) {
	t.Helper()
	if n := len(agent.Requests(a2aagent.Send)); n != 1 {
		t.Errorf("the message was sent %d times", n)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
