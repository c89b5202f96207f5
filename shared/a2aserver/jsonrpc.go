package a2aserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
)

// A jsonrpcGate hands each call to the SDK's handler for its version, and
// mends what those handlers get wrong.
type jsonrpcGate struct {
	current, legacy http.Handler
}

// A call is the envelope of a JSON-RPC request.
type call struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
}

func (g *jsonrpcGate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	c, err := parseCall(body)
	if err == nil {
		err = checkVersion(versionHeader(r), c.version(versionHeader(r)))
	}
	if err == nil && c.Method == "ListTasks" {
		var filter struct{ Status string }
		_ = json.Unmarshal(c.Params, &filter) // the SDK reports params of the wrong shape
		err = checkStateFilter(filter.Status)
	}
	if err != nil {
		writeRPCError(w, http.StatusOK, c.ID, err)
		return
	}

	if c.Params == nil { // they are optional, but the SDK answers with a parse error
		c.Params = json.RawMessage("{}")
		body, _ = json.Marshal(c) // every member has just been parsed
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	wantPlainErrors(r)
	next, empty := g.current, "{}"
	if c.version(versionHeader(r)) == a2av0.Version {
		next, empty = g.legacy, "null"
		w.Header().Set("Content-Type", "application/json") // it sets none on errors
	}
	if c.Method == "DeleteTaskPushNotificationConfig" || c.Method == "tasks/pushNotificationConfig/delete" {
		w = resultAdder{w, json.RawMessage(empty)}
	}
	next.ServeHTTP(w, r)
}

func parseCall(body []byte) (call, error) {
	var c call
	err := json.Unmarshal(body, &c)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return call{}, errorf(a2a.ErrParseError, "the body is not JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	if len(c.ID) > maxNameBytes || len(c.ID) > 0 && strings.ContainsRune("{[tf", rune(c.ID[0])) {
		return call{}, errorf(a2a.ErrInvalidRequest, "id must be a number or a short string")
	}
	if err != nil || c.JSONRPC != "2.0" || c.Method == "" {
		return c, errorf(a2a.ErrInvalidRequest, `send one JSON-RPC request, such as {"jsonrpc":"2.0","id":1,"method":"ListTasks","params":{}}`)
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
	if versionOf(header) == a2av0.Version {
		return a2av0.Version
	}
	return a2a.Version
}

// A resultAdder completes the SDK's answer to a call that returns nothing,
// which has neither of the members result and error. That answer comes in one write.
type resultAdder struct {
	http.ResponseWriter
	result json.RawMessage
}

func (w resultAdder) Write(answer []byte) (int, error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(answer, &members) != nil || members["error"] != nil {
		return w.ResponseWriter.Write(answer)
	}
	members["result"] = w.result
	return len(answer), json.NewEncoder(w.ResponseWriter).Encode(members)
}

func writeRPCError(w http.ResponseWriter, status int, id json.RawMessage, err error) {
	code := -32600
	switch {
	case errors.Is(err, a2a.ErrParseError):
		code = -32700
	case errors.Is(err, a2a.ErrInvalidParams):
		code = -32602
	case errors.Is(err, a2a.ErrUnsupportedContentType):
		code = -32005
	case errors.Is(err, a2a.ErrVersionNotSupported):
		code = -32009
	case errors.Is(err, a2a.ErrUnauthenticated):
		code = -31401 // this and the next are the Go SDK's; A2A leaves them open
	case errors.Is(err, a2a.ErrUnauthorized):
		code = -31403
	}
	writeJSON(w, status, map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{
		"code": code, "message": err.Error(), "data": errorDetails(err),
	}})
}
