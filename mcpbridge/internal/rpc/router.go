package rpc

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"go.opentelemetry.io/otel/trace"
)

var errCancelled = errors.New("the client cancelled the request")

// A Method serves a request that mcp-go cannot.
type Method func(context.Context, *Message) (result any, fault *Error)

// Library has mcp-go serve a message, and returns the response, if there is one.
type Library func(context.Context, *Message) []byte

// Router is safe for concurrent use.
type Router struct {
	// Own returns the method for a request, or nil to leave it to mcp-go.
	Own func(Client, *Message) Method
	// Tracer, unless it is nil, makes a span for each request. HasTool says which names of tools may be in one.
	Tracer  trace.Tracer
	HasTool func(name string) bool

	open  sync.Map // of a key to the context.CancelCauseFunc of a client's request
	asked sync.Map // of a key to the channel for the result of one of ours
}

type key struct{ session, id string }

// Accept takes in an input, and must be called in the order in which they came, or a
// cancellation could pass its request. serve, which must be called, does the
// work. It returns the response, or nil if there is none.
func (r *Router) Accept(ctx context.Context, client Client, in Input, library Library) (serve func() []byte) {
	if !in.IsBatch {
		return r.accept(ctx, client, in.Messages[0], library)
	}
	var work []func() []byte
	for _, m := range in.Messages {
		if m.JSONRPC == "" || m.Method == mcp.MethodInitialize {
			fault := &Error{Code: mcp.INVALID_REQUEST, Message: "a batch takes JSON-RPC messages other than initialize"}
			work = append(work, func() []byte { return response(m.ID, nil, fault) })
		} else {
			work = append(work, r.accept(ctx, client, m, library))
		}
	}
	return func() []byte {
		responses := make([][]byte, len(work))
		var serving sync.WaitGroup
		for i, serve := range work {
			serving.Go(func() { responses[i] = serve() })
		}
		serving.Wait()
		if responses = slices.DeleteFunc(responses, func(one []byte) bool { return len(one) == 0 }); len(responses) == 0 {
			return nil
		}
		return slices.Concat([]byte("["), bytes.Join(responses, []byte(",")), []byte("]"))
	}
}

func (r *Router) accept(ctx context.Context, client Client, m *Message, library Library) (serve func() []byte) {
	client = client.With(m)
	own := key{client.Session, m.id}
	if m.Method == mcp.MethodNotificationCancelled && own.id == "" {
		// It never reaches mcp-go, which would let a client with no session cancel another's request.
		if cancel, ok := r.open.Load(key{client.Session, idOf(m.Params.RequestID)}); ok {
			cancel.(context.CancelCauseFunc)(errCancelled)
		}
		return func() []byte { return nil }
	}
	if m.Method == "" && own.id != "" && (m.Result != nil || m.Error != nil) {
		if result, ok := r.asked.LoadAndDelete(own); ok {
			result.(chan json.RawMessage) <- m.Result
		}
		return func() []byte { return nil }
	}

	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, clientKey{}, client))
	cancellable := own.session != "" && own.id != ""
	if cancellable {
		if _, taken := r.open.LoadOrStore(own, cancel); taken {
			cancel(nil)
			return func() []byte { return Refusal(mcp.INVALID_REQUEST, "Request ID is already in use") }
		}
	}
	return func() (answer []byte) {
		defer cancel(nil)
		if cancellable {
			defer r.open.Delete(own)
		}
		ctx, span := r.startSpan(ctx, client, m)
		defer func() { endSpan(span, answer) }()
		answer = r.call(ctx, client, m, library)
		if errors.Is(context.Cause(ctx), errCancelled) {
			return nil
		}
		return answer
	}
}

func (r *Router) call(ctx context.Context, client Client, m *Message, library Library) (answer []byte) {
	defer func() {
		if cause := recover(); cause != nil {
			answer = response(m.ID, nil, &Error{Code: mcp.INTERNAL_ERROR, Message: fmt.Sprint("internal panic: ", cause)})
		}
	}()
	if method := r.Own(client, m); method != nil && m.JSONRPC == mcp.JSONRPC_VERSION && m.id != "" {
		result, fault := method(ctx, m)
		return response(m.ID, result, fault)
	}
	return library(ctx, m)
}

// Ask sends a request to the client of a context, and withdraws it when that ends.
// It returns the result, or nil if an error or nothing came.
//
// mcp-go's own requests are never withdrawn, and end when it takes a session for idle.
func (r *Router) Ask(ctx context.Context, method mcp.MCPMethod, params any) json.RawMessage {
	client, id := ClientOf(ctx), "ask-"+rand.Text()
	own, result := key{client.Session, mcp.NewRequestId(id).String()}, make(chan json.RawMessage, 1)
	r.asked.Store(own, result)
	defer r.asked.Delete(own)
	if client.send(map[string]any{"id": id, "method": method, "params": params}) != nil {
		return nil
	}
	select {
	case answer := <-result:
		return answer
	case <-ctx.Done():
		client.Notify(string(mcp.MethodNotificationCancelled), map[string]any{"requestId": id})
		return nil
	}
}
