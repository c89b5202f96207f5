package acpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/dialect"
)

// maxRequests bounds the agent's requests whose answers are not yet written.
// At the bound nothing more is read.
const maxRequests = 256

// A handler answers a request of the agent's. ctx ends if the agent withdraws it, or is gone.
type handler func(ctx context.Context, params json.RawMessage) (any, error)

// cancelParams are those of $/cancel_request, with the id as it was written.
type cancelParams struct {
	RequestID json.RawMessage `json:"requestId"`
}

// serve accepts a request from the agent, and answers it on a goroutine of its own.
func (w *wire) serve(request dialect.Message) error {
	select {
	case w.unanswered <- struct{}{}:
	case <-time.After(w.writeTimeout):
		return fmt.Errorf("the agent had more than %d requests open for %v", maxRequests, w.writeTimeout)
	}
	handle, id := w.accept(request.Method, request.Params), string(request.ID)
	ctx, cancel := context.WithCancel(w.reading)
	w.mu.Lock()
	w.requests[id] = cancel
	w.mu.Unlock()

	w.background.Go(func() {
		defer cancel()
		response := respond(ctx, handle, request)
		w.mu.Lock()
		delete(w.requests, id) // before the write, after which the agent may use the id again
		if c := w.calls[id]; c != nil && response.Error != nil {
			c.refusal = response.Error.Message
		}
		w.mu.Unlock()
		line, err := encodeLine(response)
		if err != nil {
			line, _ = encodeLine(outgoing{ID: request.ID, Error: requestError(err)})
		}
		w.send(line)
		<-w.unanswered
	})
	return nil
}

func respond(ctx context.Context, handle handler, request dialect.Message) outgoing {
	if handle == nil {
		return outgoing{ID: request.ID, Error: acp.NewMethodNotFound(request.Method)}
	}
	result, err := handle(ctx, request.Params)
	if err != nil {
		return outgoing{ID: request.ID, Error: requestError(err)}
	}
	return outgoing{ID: request.ID, Result: result}
}

func requestError(err error) *acp.RequestError {
	if known, ok := errors.AsType[*acp.RequestError](err); ok {
		return known
	}
	return acp.NewRequestError(acp.NewInternalError(nil).Code, err.Error(), nil)
}

// cancelRequest ends the context of a request that the agent has withdrawn. The request is still answered.
func (w *wire) cancelRequest(params json.RawMessage) {
	var withdrawn cancelParams
	_ = json.Unmarshal(params, &withdrawn)
	w.mu.Lock()
	defer w.mu.Unlock()
	if cancel := w.requests[string(withdrawn.RequestID)]; cancel != nil {
		cancel()
	}
}
