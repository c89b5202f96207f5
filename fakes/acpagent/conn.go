package acpagent

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
)

// Error is a JSON-RPC error.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%d)", e.Message, e.Code) }

var (
	errAuthRequired = &Error{Code: -32000, Message: "Authentication required"}
	errNoSession    = &Error{Code: -32002, Message: "Resource not found"}
	errNoMethod     = &Error{Code: -32601, Message: "Method not found"}
)

func invalidParams(format string, args ...any) *Error {
	return &Error{Code: -32602, Message: "Invalid params: " + fmt.Sprintf(format, args...)}
}

type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// conn is JSON-RPC, one message a line.
type conn struct {
	in     io.Reader
	record *recorder
	done   <-chan struct{} // the agent has ended
	unread atomic.Bool

	writing sync.Mutex
	out     io.WriteCloser
	holds   int
	held    []byte

	mu      sync.Mutex
	nextID  int
	pending map[string]pendingCall
}

type pendingCall struct {
	method string
	answer chan message
}

// Read drops what it got after a StopReading step. A read is under way by then,
// so one more buffer leaves the pipe.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	if c.unread.Load() {
		pause(c.done, longestStall)
		return 0, io.EOF
	}
	return n, err
}

// serve hands over each request and notification, in order, until the input ends.
func (c *conn) serve(handle func(message)) {
	lines := bufio.NewScanner(c)
	lines.Buffer(nil, 1<<30)
	for lines.Scan() {
		var m message
		if err := json.Unmarshal(lines.Bytes(), &m); err != nil {
			c.record.add(Entry{Kind: KindIn, Text: lines.Text()})
			continue
		}
		if m.Method != "" {
			c.record.message(KindIn, m.Method, m)
			handle(m)
			continue
		}
		c.mu.Lock()
		call, known := c.pending[string(m.ID)]
		delete(c.pending, string(m.ID))
		c.mu.Unlock()
		c.record.message(KindIn, call.method, m)
		if known {
			call.answer <- m
		}
	}
}

// send records a message before it writes it, so whoever has seen the message
// finds it in the record. For a response, method is that of its request.
func (c *conn) send(method string, m message) {
	m.JSONRPC = "2.0"
	line := append(mustJSON(m), '\n')
	c.writing.Lock()
	defer c.writing.Unlock()
	c.record.message(KindOut, method, m)
	_ = c.put(line) // a client that has left is noticed on the input
}

func (c *conn) write(data []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.put(data)
}

// put needs the writing lock.
func (c *conn) put(data []byte) error {
	if c.holds > 0 {
		c.held = append(c.held, data...)
		return nil
	}
	_, err := c.out.Write(data)
	return err
}

// hold keeps all output back until release is called, and then writes it at once.
func (c *conn) hold() (release func()) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.holds++
	return func() {
		c.writing.Lock()
		defer c.writing.Unlock()
		held := c.held
		c.holds, c.held = c.holds-1, nil
		_ = c.put(held)
	}
}

func (c *conn) notify(method string, params any) {
	c.send(method, message{Method: method, Params: mustJSON(params)})
}

// call sends a request and waits for its response. Ids start at 0, as those of
// real agents do, which trips a client that takes 0 for no id.
func (c *conn) call(ctx context.Context, method string, params any) message {
	answer := make(chan message, 1)
	c.mu.Lock()
	id := strconv.Itoa(c.nextID)
	c.nextID++
	c.pending[id] = pendingCall{method, answer}
	c.mu.Unlock()
	c.send(method, message{ID: json.RawMessage(id), Method: method, Params: mustJSON(params)})
	select {
	case m := <-answer:
		return m
	case <-ctx.Done():
		return message{Error: &Error{Code: -32800, Message: "Request cancelled"}}
	}
}
