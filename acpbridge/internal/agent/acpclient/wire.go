package acpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/dialect"
)

// wire is the JSON-RPC connection to an adapter. calls.go has the bridge's requests,
// and requests.go the agent's.
//
// One goroutine reads, and deals with each message before it reads the next. So a
// flood slows the agent, a response counts even if the agent exits right after it,
// and it is exact which turn a message belongs to.
//
// The SDK's Connection does none of that, waits for ever on a child that has stopped
// reading, and holds a buffer of 1 MiB. So only the SDK's types are used.
type wire struct {
	peer
	stdout *dialect.Reader
	// reading ends when the agent's output has ended, or could not be read.
	reading context.Context

	writing      sync.Mutex // held for a whole message
	stdin        *os.File
	writeTimeout time.Duration

	unanswered chan struct{} // has a token for each request of the agent's
	background sync.WaitGroup

	mu       sync.Mutex
	lastID   uint64
	calls    map[string]*call              // by id
	requests map[string]context.CancelFunc // by id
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

func newWire(stdin *os.File, stdout io.Reader, writeTimeout time.Duration, p peer) *wire {
	reading, stop := context.WithCancelCause(context.Background())
	w := &wire{
		peer: p, stdout: dialect.NewReader(stdout), reading: reading, stdin: stdin, writeTimeout: writeTimeout,
		unanswered: make(chan struct{}, maxRequests), calls: map[string]*call{}, requests: map[string]context.CancelFunc{},
	}
	w.background.Go(func() {
		var err error
		for err == nil {
			err = w.receive()
		}
		w.broken(err)
		w.mu.Lock() // see withdraw
		defer w.mu.Unlock()
		stop(errors.New("the connection to the agent has closed"))
	})
	return w
}

// wait returns when the agent's output has ended and its requests are dealt with.
func (w *wire) wait() { w.background.Wait() }

// receive reads one frame, and deals with it.
func (w *wire) receive() error {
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
	switch {
	case message.Method == "":
		w.deliver(message.Respelled())
	case message.ID != nil:
		if message.Method == acp.ClientMethodSessionUpdate { // it is an update all the same
			w.notified(message.Method, message.Params)
		}
		return w.serve(message.Respelled())
	case message.Method == acp.ProtocolMethodCancelRequest:
		w.cancelRequest(message.Respelled().Params)
	default:
		w.notified(message.Method, message.Params)
	}
	return nil
}

// notify sends a notification. A failure shows in the connection's end.
func (w *wire) notify(method string, params any) {
	if line, err := encodeLine(outgoing{Method: method, Params: params}); err == nil {
		w.send(line)
	}
}

// send writes a message for which nobody waits.
func (w *wire) send(line []byte) {
	w.writing.Lock()
	defer w.writing.Unlock()
	_, _ = w.write(line)
}

var errInputClosed = errors.New("the agent has closed its input")

// write takes a message or a piece of one. It waits for as long as the agent goes on reading.
func (w *wire) write(piece []byte) (int, error) {
	for done := 0; ; {
		_ = w.stdin.SetWriteDeadline(time.Now().Add(w.writeTimeout))
		n, err := w.stdin.Write(piece[done:])
		switch done += n; {
		case err == nil:
			return done, nil
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return done, errInputClosed
		case n == 0:
			err = fmt.Errorf("the agent stopped reading its input for %v", w.writeTimeout)
			w.broken(err)
			return done, err
		}
	}
}
