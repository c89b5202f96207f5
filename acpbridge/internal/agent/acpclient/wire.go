package acpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/dialect"
)

// maxRequests bounds the agent's requests whose answers are not yet written.
// At the bound nothing more is read.
const maxRequests = 256

// wire is the JSON-RPC connection to an adapter. It stands between the pipes and
// the SDK's Connection and hands over one message at a time, because the SDK
// left to itself:
//
//   - closes the connection when 1,024 notifications are queued. Here they are
//     handled as they are read, so a flood slows the agent instead.
//   - may report a response that is followed at once by the end of input as a
//     disconnect. Here nothing more is read until the response has been taken.
//   - waits for ever on a child that has stopped reading.
//
// One at a time also makes it exact which turn a message belongs to.
type wire struct {
	peer
	conn *acp.Connection
	open chan struct{} // holds back the SDK's first read, which starts before its logger can be set

	stdin        *os.File
	writeTimeout time.Duration

	// Only the SDK's reading goroutine touches these.
	stdout *dialect.Reader
	unread []byte
	taken  <-chan struct{} // closed, or sent on, when the last message has been taken

	accepted chan struct{}
	requests chan struct{} // filled by next, and emptied by Write
	serving  sync.WaitGroup

	mu    sync.Mutex
	calls map[string]*call // by method: at most one of each is in flight
}

// peer is what a wire reports to.
type peer struct {
	notified func(method string, params json.RawMessage)
	// accept runs before the next message is read. What it returns does the work.
	accept func(method string, params json.RawMessage) handler
	// stray takes a frame that has junk, or that came twice.
	stray  func(dialect.Frame)
	broken func(error)
}

type handler func(ctx context.Context, params json.RawMessage) (any, error)

// call is one request to the agent. Its hooks may be nil.
type call struct {
	method string
	params any
	// sending runs when no other message can be written ahead of this one.
	sending func()
	// ended runs before anything that the agent sent after its response is read.
	ended func()

	id       string
	answered bool
	refusal  string // the bridge's error for a request of the agent's with the same id
	taken    chan struct{}
	// undelivered says that the agent's input closed before the end of the message.
	undelivered atomic.Bool
}

var errUnanswered = errors.New("no response")

func newWire(stdin *os.File, stdout io.Reader, writeTimeout time.Duration, p peer) *wire {
	w := &wire{
		peer: p, stdin: stdin, writeTimeout: writeTimeout, stdout: dialect.NewReader(stdout),
		open: make(chan struct{}), accepted: make(chan struct{}, 1), requests: make(chan struct{}, maxRequests), calls: map[string]*call{},
	}
	w.conn = acp.NewConnection(w.serve, w, w)
	w.conn.SetLogger(slog.New(slog.DiscardHandler))
	close(w.open)
	return w
}

// wait returns when the agent's output has ended and its requests are dealt with.
func (w *wire) wait() {
	<-w.conn.Done()
	w.serving.Wait()
}

// request makes a call. If no response comes the error is errUnanswered, where
// the SDK would make up one that looks like the agent's.
func request[T any](ctx context.Context, w *wire, c *call) (T, error) {
	c.taken = make(chan struct{})
	defer close(c.taken)
	w.mu.Lock()
	w.calls[c.method] = c
	w.mu.Unlock()

	params := c.params
	if _, isPrompt := params.(acp.PromptRequest); isPrompt {
		params = nil // see encode.go
	}
	result, err := acp.SendRequest[T](w.conn, ctx, c.method, params)

	w.mu.Lock()
	delete(w.calls, c.method)
	if err != nil && (!c.answered || ctx.Err() != nil) {
		err = errUnanswered
	}
	w.mu.Unlock()
	if c.ended != nil {
		c.ended()
	}
	return result, err
}

// Write takes one whole message from the SDK.
func (w *wire) Write(message []byte) (int, error) {
	var sent struct {
		ID     json.RawMessage          `json:"id"`
		Error  struct{ Message string } `json:"error"`
		Method string                   `json:"method"`
	}
	_ = json.Unmarshal(message, &sent)
	if sent.Method == "" { // an answer, of which the SDK writes exactly one for each request
		<-w.requests
		defer w.serving.Done()
	}
	w.mu.Lock()
	if prompt := w.calls[acp.AgentMethodSessionPrompt]; prompt != nil && prompt.id == string(sent.ID) {
		prompt.refusal = sent.Error.Message
	}
	c := w.calls[sent.Method]
	if c != nil {
		c.id = string(sent.ID)
	}
	w.mu.Unlock()
	if c == nil {
		return w.send(nil, message)
	}
	if c.sending != nil {
		c.sending()
	}
	if prompt, ok := c.params.(acp.PromptRequest); ok {
		return len(message), writePrompt(writerFunc(func(piece []byte) (int, error) { return w.send(c, piece) }), sent.ID, sent.Method, prompt)
	}
	return w.send(c, message)
}

// send writes to the agent a message of the call, if any, or a piece of one.
func (w *wire) send(c *call, message []byte) (int, error) {
	for done := 0; ; {
		_ = w.stdin.SetWriteDeadline(time.Now().Add(w.writeTimeout))
		n, err := w.stdin.Write(message[done:])
		if done += n; err == nil {
			return done, nil
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			if n > 0 {
				continue
			}
			err = fmt.Errorf("the agent stopped reading its input for %v", w.writeTimeout)
			w.broken(err)
			return done, err
		}
		// The agent has closed its input, most likely by exiting. Its last output and
		// its exit say more than this error would, so the call goes on to wait for them.
		if c != nil {
			c.undelivered.Store(true)
		}
		return len(message), nil
	}
}

// Read gives the SDK the next request or response.
func (w *wire) Read(b []byte) (int, error) {
	<-w.open
	for len(w.unread) == 0 {
		if w.taken != nil {
			<-w.taken
			w.taken = nil
		}
		if err := w.next(); err != nil {
			w.broken(err)
			return 0, err
		}
	}
	n := copy(b, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

func (w *wire) next() error {
	frame, err := w.stdout.Next()
	if err != nil {
		return err
	}
	if frame.Junk != "" || frame.Twice {
		w.stray(frame)
	}
	message := frame.Message
	if message == nil || frame.Copy || w.isQuote(frame) {
		return nil
	}
	if unattributed(frame) {
		if message.ID == nil {
			return nil
		}
		message = &dialect.Message{ID: message.ID, Method: "unreadable"} // refused, in case the agent waits
	}
	if message.Method == acp.ClientMethodSessionUpdate || message.ID == nil && message.Method != acp.ProtocolMethodCancelRequest {
		if w.notified(message.Method, message.Params); message.ID == nil {
			return nil
		}
	}
	line := message.Line()
	switch {
	case len(line) > dialect.MaxMessageBytes:
		return dialect.ErrTooLong
	case message.ID == nil:
		w.unread = line
	case message.Method == "":
		w.unread, w.taken = line, w.awaiting(string(message.ID))
	default:
		select {
		case w.requests <- struct{}{}:
			w.serving.Add(1)
			w.unread, w.taken = line, w.accepted
		case <-time.After(w.writeTimeout):
			return fmt.Errorf("the agent had more than %d requests open for %v", maxRequests, w.writeTimeout)
		}
	}
	return nil
}

// awaiting returns the channel of the call that a response answers, if there is one.
func (w *wire) awaiting(id string) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.calls {
		if c.id == id {
			c.answered = true
			return c.taken
		}
	}
	return nil
}

// serve answers one request from the agent, on a goroutine of the SDK's.
func (w *wire) serve(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	handle := w.accept(method, params)
	w.accepted <- struct{}{}
	if handle == nil {
		return nil, acp.NewMethodNotFound(method)
	}
	result, err := handle(ctx, params)
	if err == nil {
		return result, nil
	}
	if known, ok := errors.AsType[*acp.RequestError](err); ok {
		return nil, known
	}
	return nil, acp.NewRequestError(acp.NewInternalError(nil).Code, err.Error(), nil)
}
