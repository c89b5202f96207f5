package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/ambassy/ambassy/mcpbridge/internal/dialect"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/tracing"
)

// A client makes the calls of one endpoint.
type client interface {
	send(ctx context.Context, request *a2a.SendMessageRequest, streamed bool) iter.Seq2[a2a.Event, error]
	SubscribeToTask(context.Context, *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error]
	GetTask(context.Context, *a2a.GetTaskRequest) (*a2a.Task, error)
	CancelTask(context.Context, *a2a.CancelTaskRequest) (*a2a.Task, error)
	ListTasks(context.Context, *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error)
}

// httpClient speaks JSON-RPC and REST. It writes with the SDK's types, and reads
// with dialect: the SDK's clients lose a whole answer to one odd field.
type httpClient struct {
	agent *Agent
	*Endpoint
}

// An operation is one request, as each binding puts it.
type operation struct {
	method, oldMethod string // JSON-RPC in 1.0 and in 0.3
	params, oldParams any

	verb, path string // REST
	query      url.Values
	body       any

	streamed   bool
	extensions []string
}

func (c httpClient) send(ctx context.Context, request *a2a.SendMessageRequest, streamed bool) iter.Seq2[a2a.Event, error] {
	request.Tenant = c.Interface.Tenant
	op := operation{
		method: "SendMessage", params: request, oldMethod: "message/send",
		verb: http.MethodPost, path: "message:send", body: request,
		streamed: streamed, extensions: request.Message.Extensions,
	}
	if streamed {
		op.method, op.oldMethod, op.path = "SendStreamingMessage", "message/stream", "message:stream"
	}
	if c.Interface.ProtocolVersion == a2av0.Version {
		// 1.0 blocks by default, and 0.3 has to be told.
		op.oldParams = a2av0.FromV1SendMessageRequest(&a2a.SendMessageRequest{Message: request.Message, Config: cmp.Or(request.Config, &a2a.SendMessageConfig{})})
	}
	return c.events(ctx, op)
}

func (c httpClient) SubscribeToTask(ctx context.Context, request *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	request.Tenant = c.Interface.Tenant
	return c.events(ctx, operation{
		method: "SubscribeToTask", params: request, oldMethod: "tasks/resubscribe", oldParams: a2av0.FromV1SubscribeToTaskRequest(request),
		verb: http.MethodPost, path: "tasks/" + string(request.ID) + ":subscribe", streamed: true,
	})
}

func (c httpClient) GetTask(ctx context.Context, request *a2a.GetTaskRequest) (*a2a.Task, error) {
	request.Tenant = c.Interface.Tenant
	return read(ctx, c, dialect.Task, operation{
		method: "GetTask", params: request, oldMethod: "tasks/get", oldParams: a2av0.FromV1GetTaskRequest(request),
		verb: http.MethodGet, path: "tasks/" + string(request.ID), query: queryOf(request, "id"),
	})
}

func (c httpClient) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	request.Tenant = c.Interface.Tenant
	return read(ctx, c, dialect.Task, operation{
		method: "CancelTask", params: request, oldMethod: "tasks/cancel", oldParams: a2av0.FromV1CancelTaskRequest(request),
		verb: http.MethodPost, path: "tasks/" + string(request.ID) + ":cancel",
	})
}

func (c httpClient) ListTasks(ctx context.Context, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	if c.Interface.ProtocolVersion == a2av0.Version {
		return nil, a2a.ErrUnsupportedOperation
	}
	request.Tenant = c.Interface.Tenant
	return read(ctx, c, dialect.Tasks, operation{
		method: "ListTasks", params: request,
		verb: http.MethodGet, path: "tasks", query: queryOf(request),
	})
}

// queryOf gives the fields of a request under their JSON names, but for those in its path.
func queryOf(request any, inPath ...string) url.Values {
	var fields map[string]json.RawMessage
	encoded, _ := json.Marshal(request) // it is flat, and of the SDK's types
	_ = json.Unmarshal(encoded, &fields)
	query := url.Values{}
	for name, value := range fields {
		text := string(value)
		_ = json.Unmarshal(value, &text) // a number stays as it is
		query.Set(name, text)
	}
	for _, name := range append(inPath, "tenant") {
		query.Del(name)
	}
	return query
}

func (c httpClient) events(ctx context.Context, op operation) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		response, err := c.do(ctx, op)
		if err != nil {
			yield(nil, err)
			return
		}
		defer response.Body.Close()
		dialect.Events(response.Body)(yield)
	}
}

func read[T any](ctx context.Context, c httpClient, reader func(io.Reader) (*T, error), op operation) (*T, error) {
	response, err := c.do(ctx, op)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := reader(http.MaxBytesReader(nil, response.Body, dialect.MaxBytes))
	if mediaType := response.Header.Get("Content-Type"); strings.Contains(mediaType, "/json") || strings.Contains(mediaType, "+json") {
		// Only a body that was read to its end frees its connection. A stream may have no end.
		_, _ = io.CopyN(io.Discard, response.Body, 512)
	}
	return answer, err
}

// do returns an answer with any status of success, such as 201 or 202.
func (c httpClient) do(ctx context.Context, op operation) (*http.Response, error) {
	request, err := c.request(ctx, op)
	if err != nil {
		return nil, faultf(Refused, "cannot write the request: %w", err)
	}
	response, err := c.agent.do(request, c.Interface.ProtocolVersion)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	return nil, c.agent.explain(response)
}

func (c httpClient) request(ctx context.Context, op operation) (*http.Request, error) {
	verb, address, payload, accept := http.MethodPost, c.address, op.body, "application/json"
	envelope := func(method string, params any) any {
		return map[string]any{"jsonrpc": "2.0", "id": a2a.NewMessageID(), "method": method, "params": params}
	}
	switch {
	case c.Interface.ProtocolBinding == a2a.TransportProtocolHTTPJSON:
		verb, address, accept = op.verb, address.JoinPath(c.Interface.Tenant, op.path), "application/a2a+json, application/json"
		address.RawQuery = strings.Trim(address.RawQuery+"&"+op.query.Encode(), "&")
	case c.Interface.ProtocolVersion == a2av0.Version:
		payload = envelope(op.oldMethod, op.oldParams)
	default:
		payload = envelope(op.method, op.params)
	}
	var body []byte
	if payload != nil {
		var err error
		if body, err = parts.Marshal(payload); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, verb, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if op.streamed {
		accept = "text/event-stream, application/json"
	}
	if payload != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	request.Header.Set("Accept", accept)
	request.Header.Set(a2a.SvcParamVersion, string(c.Interface.ProtocolVersion))
	for name, value := range tracing.Headers(ctx) {
		request.Header.Set(name, value)
	}
	for _, uri := range op.extensions {
		request.Header.Add(a2a.SvcParamExtensions, uri)
	}
	return request, nil
}
