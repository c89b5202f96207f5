package binding

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/internal/a2ajson"
	"github.com/ambassy/ambassy/shared/parts"
)

// A directHandler serves the JSON-RPC calls of 1.0 that are answered with events. The SDK's handler
// would read such a call twice more, encode each event several times, and pass it between two goroutines.
type directHandler struct {
	next   a2asrv.RequestHandler
	report func(error)
}

func (directHandler) serves(method string) bool {
	return method == "SendMessage" || method == "SendStreamingMessage" || method == "SubscribeToTask"
}

// withCall gives the request handler what the SDK's transports do: the headers and the version.
func withCall(ctx context.Context, r *http.Request, askedVersion string) context.Context {
	params := a2asrv.NewServiceParams(r.Header)
	if r.Header.Get(a2a.SvcParamVersion) == "" { // it was in the query
		params = params.With(map[string][]string{a2a.SvcParamVersion: {askedVersion}})
	}
	ctx, call := a2asrv.NewCallContext(ctx, params)
	call.ProtocolVersion = a2a.Version
	return ctx
}

func (d directHandler) serve(ctx context.Context, w http.ResponseWriter, c call, burst *stream.Burst) {
	events := newEventWriter(w, c.ID, burst)
	err := d.answer(ctx, w, c, events)
	switch begun := events.stop(); {
	case err == nil:
	case begun:
		_ = writeEvent(w, "", rpcError(c.ID, err, handlerDetails(err)), "") // the client may have gone
	default: // a stream that fails before its first event gets an ordinary error
		writeJSON(w, http.StatusOK, rpcError(c.ID, err, handlerDetails(err)))
	}
}

// answer returns the error that the caller is still to be told.
func (d directHandler) answer(ctx context.Context, w http.ResponseWriter, c call, events *eventWriter) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = reportPanic(d.report, value)
		}
	}()
	if c.Method == "SubscribeToTask" {
		req, err := paramsOf[a2a.SubscribeToTaskRequest](c)
		if err != nil {
			return err
		}
		return events.send(d.next.SubscribeToTask(ctx, req))
	}
	req, err := paramsOf[a2a.SendMessageRequest](c)
	if err != nil {
		return err
	}
	if c.Method == "SendStreamingMessage" {
		return events.send(d.next.SendStreamingMessage(ctx, req))
	}
	result, err := d.next.SendMessage(ctx, req)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_ = a2ajson.Write(w, beforeResult(c.ID), a2a.StreamResponse{Event: result}, "}\n") // the client may have gone
	return nil
}

// paramsOf reads what [call.takeContent] has left.
func paramsOf[Request any](c call) (*Request, error) {
	var req Request
	if err := parts.Unmarshal(c.Params.(json.RawMessage), &req); err != nil {
		return nil, a2aerr.New(a2a.ErrInvalidParams, "the parameters do not suit %s: %v", c.Method, err)
	}
	return &req, nil
}

// beforeResult is the start of a JSON-RPC response. The result and a brace complete it.
func beforeResult(id json.RawMessage) string {
	if len(id) == 0 {
		id = json.RawMessage("null")
	}
	return `{"jsonrpc":"2.0","id":` + strings.ToValidUTF8(string(id), "\uFFFD") + `,"result":`
}
