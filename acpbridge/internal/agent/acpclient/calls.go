package acpclient

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/dialect"
)

// call is one request to the agent. Its hooks may be nil.
type call struct {
	method string
	params any
	// sending runs when no other message can be written ahead of this one.
	sending func()
	// ended runs before anything that the agent sent after its response is read.
	ended func()

	id       string
	response chan dialect.Message
	taken    chan struct{}
	refusal  string // the bridge's error for a request of the agent's with the same id
	// undelivered says that the agent's input closed before the end of the message.
	undelivered bool
}

var errUnanswered = errors.New("no response")

// request makes a call. Its error is errUnanswered, or an [acp.RequestError].
func request[T any](ctx context.Context, w *wire, c *call) (result T, err error) {
	c.response, c.taken = make(chan dialect.Message, 1), make(chan struct{})
	defer close(c.taken)
	if c.ended != nil {
		defer c.ended()
	}
	switch response, answered := w.exchange(ctx, c); {
	case !answered:
		return result, errUnanswered
	case response.Error != nil:
		return result, response.Error
	case len(response.Result) > 0:
		if err := json.Unmarshal(response.Result, &result); err != nil {
			return result, acp.NewInternalError(map[string]string{"error": err.Error()})
		}
	}
	return result, nil
}

// exchange writes a call, and waits for its response.
func (w *wire) exchange(ctx context.Context, c *call) (_ dialect.Message, answered bool) {
	w.mu.Lock()
	w.lastID++
	c.id = strconv.FormatUint(w.lastID, 10)
	w.calls[c.id] = c
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.calls, c.id)
	}()

	// An agent that has closed its input has most likely exited. Its last output and
	// its exit say more than the write's error would, so the call goes on to wait for them.
	err := w.writeCall(c)
	if c.undelivered = errors.Is(err, errInputClosed); err != nil && !c.undelivered {
		return dialect.Message{}, false
	}
	select {
	case response := <-c.response:
		return response, response.Error == nil || ctx.Err() == nil // an error may only be the effect of ctx's end
	case <-ctx.Done():
		w.withdraw(c)
	case <-w.reading.Done():
	}
	return dialect.Message{}, false
}

func (w *wire) writeCall(c *call) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	if c.sending != nil {
		c.sending()
	}
	return writeRequest(writerFunc(w.write), outgoing{ID: json.RawMessage(c.id), Method: c.method, Params: c.params})
}

// withdraw tells the agent that nobody waits for a call. The write may block, so the caller does not wait for it.
func (w *wire) withdraw(c *call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reading.Err() == nil { // otherwise wait may have returned
		w.background.Go(func() { w.notify(acp.ProtocolMethodCancelRequest, cancelParams{json.RawMessage(c.id)}) })
	}
}

// deliver hands a response to its call, if that is open, and waits until the call has ended.
func (w *wire) deliver(response dialect.Message) {
	w.mu.Lock()
	c := w.calls[string(response.ID)]
	w.mu.Unlock()
	if c != nil {
		c.response <- response
		<-c.taken
	}
}

// openCall returns a call of that method, or nil. w.mu is held.
func (w *wire) openCall(method string) *call {
	for _, c := range w.calls {
		if c.method == method {
			return c
		}
	}
	return nil
}
