package binding

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/check"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
)

// errorCodes are the codes by [a2a.ErrorReason] for the answers that do not
// pass through the SDK, whose own table is internal.
var errorCodes = map[string]int{
	"PARSE_ERROR":                -32700,
	"INVALID_REQUEST":            -32600,
	"METHOD_NOT_FOUND":           -32601,
	"INVALID_PARAMS":             -32602,
	"CONTENT_TYPE_NOT_SUPPORTED": -32005,
	"VERSION_NOT_SUPPORTED":      -32009,
	"UNAUTHENTICATED":            -31401, // this and the next are the Go SDK's; A2A leaves them open
	"UNAUTHORIZED":               -31403,
}

// A call is the envelope of a JSON-RPC request.
type call struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
}

// jsonrpcHandler hands each call to the SDK's handler for its version.
func jsonrpcHandler(current, legacy http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, ok := readBody(w, r)
		if !ok {
			return
		}
		c, err := parseCall(body)
		header := strings.Join(r.Header.Values(a2a.SvcParamVersion), ",")
		if header == "" {
			header = r.URL.Query().Get(a2a.SvcParamVersion)
		}
		version := c.version(header)
		if err := cmp.Or(err, check.Version(header, version), c.checkMethod(version), c.checkParams()); err != nil {
			writeRPCError(w, http.StatusOK, c.ID, err)
			return
		}

		if c.Params == nil { // they are optional, but the SDK answers with a parse error
			c.Params = json.RawMessage("{}")
			body, _ = json.Marshal(c) // every member has just been parsed
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		wantPlainErrors(r)
		w.Header().Set("Content-Type", "application/json") // the 0.3 handler sets none on errors
		next := current
		if version == a2av0.Version {
			next = legacy
		}
		ctx, burst := stream.WithBurst(r.Context())
		next.ServeHTTP(rpcWriter{w, c, burst}, r.WithContext(ctx))
	}
}

// checkMethod explains a method that is unknown because it belongs to 0.3, all of whose names have a slash.
func (c call) checkMethod(version a2a.ProtocolVersion) error {
	if version == a2av0.Version || !strings.Contains(c.Method, "/") {
		return nil
	}
	return a2aerr.New(a2a.ErrMethodNotFound, `A2A 1.0 has no method %s; for the methods of 0.3, send the header "A2A-Version: 0.3"`, a2aerr.Quote(c.Method))
}

// checkParams catches what is lost, or panics, before the request handler is called.
func (c call) checkParams() error {
	var params struct {
		Status  string
		Message *struct{}
	}
	if c.Method != "ListTasks" && c.Method != "message/send" && c.Method != "message/stream" {
		return nil
	}
	_ = json.Unmarshal(c.Params, &params) // the SDK reports params of the wrong shape
	if c.Method == "ListTasks" {
		return checkStateFilter(params.Status)
	}
	if params.Message == nil {
		return a2aerr.New(a2a.ErrInvalidParams, "message is missing")
	}
	return nil
}

func parseCall(body []byte) (call, error) {
	var c call
	err := json.Unmarshal(body, &c)
	if err := notJSON(err); err != nil {
		return call{}, err
	}
	if len(c.ID) > check.MaxNameBytes || len(c.ID) > 0 && strings.ContainsRune("{[tf", rune(c.ID[0])) {
		return call{}, a2aerr.New(a2a.ErrInvalidRequest, "id must be a number or a short string")
	}
	if err != nil || c.JSONRPC != "2.0" || c.Method == "" {
		return c, a2aerr.New(a2a.ErrInvalidRequest, `send one JSON-RPC request, such as {"jsonrpc":"2.0","id":1,"method":"ListTasks","params":{}}`)
	}
	return c, nil
}

// version returns the version that a method belongs to. An unknown method goes
// to the version asked for, whose handler says that it is unknown.
func (c call) version(header string) a2a.ProtocolVersion {
	switch c.Method {
	case "SendMessage", "SendStreamingMessage", "GetTask", "ListTasks", "CancelTask", "SubscribeToTask",
		"CreateTaskPushNotificationConfig", "GetTaskPushNotificationConfig",
		"ListTaskPushNotificationConfigs", "DeleteTaskPushNotificationConfig", "GetExtendedAgentCard":
		return a2a.Version
	}
	if check.ParseVersion(header) == a2av0.Version {
		return a2av0.Version
	}
	return a2a.Version
}

// emptyResults are what the methods answer when they have nothing to say. The
// SDK leaves the result out, which is not JSON-RPC, or sends null for a list.
var emptyResults = map[string]json.RawMessage{
	"DeleteTaskPushNotificationConfig":    json.RawMessage("{}"),
	"tasks/pushNotificationConfig/delete": json.RawMessage("null"),
	"tasks/pushNotificationConfig/list":   json.RawMessage("[]"),
}

// An rpcWriter corrects an answer of the SDK that is no stream, and so comes in one write.
type rpcWriter struct {
	http.ResponseWriter
	call  call
	burst *stream.Burst
}

func (w rpcWriter) Write(answer []byte) (int, error) {
	empty := emptyResults[w.call.Method]
	suspect := empty != nil || bytes.Contains(answer, []byte(`"error":{"code":-32700`))
	if !suspect || w.Header().Get("Content-Type") != "application/json" {
		return w.ResponseWriter.Write(answer)
	}
	var parsed struct {
		Result []json.RawMessage
		Error  *struct {
			Code    int
			Message string
		}
	}
	err := json.Unmarshal(answer, &parsed)
	switch {
	case err == nil && parsed.Error != nil && parsed.Error.Code == -32700:
		// The body has been parsed already, so what the SDK could not read is the params.
		writeRPCError(w.ResponseWriter, http.StatusOK, w.call.ID,
			a2aerr.New(a2a.ErrInvalidParams, "invalid params%s", strings.TrimPrefix(parsed.Error.Message, a2a.ErrParseError.Error())))
	case err == nil && parsed.Error == nil && parsed.Result == nil:
		writeJSON(w.ResponseWriter, http.StatusOK, map[string]any{"jsonrpc": "2.0", "id": w.call.ID, "result": empty})
	default:
		return w.ResponseWriter.Write(answer)
	}
	return len(answer), nil
}

// Flush is what the SDK needs to stream.
func (w rpcWriter) Flush() {
	if w.burst.FlushDue() {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // the next write fails too
	}
}

func writeRPCError(w http.ResponseWriter, status int, id json.RawMessage, err error) {
	writeJSON(w, status, map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{
		"code": errorCodes[a2a.ErrorReason(err)], "message": err.Error(), "data": errorDetails(err),
	}})
}
