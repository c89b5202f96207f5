package binding

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/budget"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/check"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/parts"
)

// A call is the envelope of a JSON-RPC request.
type call struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  any             `json:"params"`
}

// jsonrpcHandler hands each call to the SDK's handler for its version, unless it is one for direct.
func jsonrpcHandler(memory *budget.Budget, direct directHandler, current, legacy http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, x := beginExchange(r.Context(), memory)
		defer x.release()
		body, ok, err := x.readJSON(w, r)
		if !ok {
			return
		}
		c, err := parseCall(body, err)
		header := strings.Join(r.Header.Values(a2a.SvcParamVersion), ",")
		if header == "" {
			header = r.URL.Query().Get(a2a.SvcParamVersion)
		}
		version := c.version(header)
		if err = cmp.Or(err, check.Version(header, version), c.checkMethod(version)); err == nil {
			err = c.takeContent(x, version)
		}
		if err != nil {
			writeRPCError(w, http.StatusOK, c.ID, err)
			return
		}

		ctx, burst := stream.WithBurst(ctx)
		if x.direct = direct.serves(c.Method); x.direct {
			direct.serve(withCall(ctx, r, header), w, c, burst)
			return
		}
		body, _ = parts.Marshal(c) // every member has just been parsed
		wantPlainErrors(r)
		w.Header().Set("Content-Type", "application/json") // the 0.3 handler sets none on errors
		next := current
		if version == a2av0.Version {
			next = legacy
		}
		next.ServeHTTP(rpcWriter{w, c, version, x, burst}, withBody(ctx, r, body))
	}
}

// checkMethod explains a method that is unknown because it belongs to 0.3, all of whose names have a slash.
func (c call) checkMethod(version a2a.ProtocolVersion) error {
	if version == a2av0.Version || !strings.Contains(c.Method, "/") {
		return nil
	}
	return a2aerr.New(a2a.ErrMethodNotFound, `A2A 1.0 has no method %s; for the methods of 0.3, send the header "A2A-Version: 0.3"`, a2aerr.Quote(c.Method))
}

// takeContent leaves in the call only what the SDK is to read.
func (c *call) takeContent(x *exchange, version a2a.ProtocolVersion) error {
	fields, encoded, err := x.fieldsOf(c.Params, version == a2av0.Version)
	if c.Params = encoded; err == nil && strings.HasPrefix(c.Method, "message/") && fields["message"] == nil {
		return a2aerr.New(a2a.ErrInvalidParams, "message is missing") // the SDK would panic
	}
	return err
}

// parseCall reads only the id of a body in which measuring has found a fault.
func parseCall(body []byte, fault error) (c call, err error) {
	switch {
	case fault == nil:
		err = parts.Unmarshal(body, &c)
	case errors.Is(fault, a2a.ErrParseError):
		return call{}, fault
	default:
		_ = parts.Unmarshal(body, &struct{ ID *json.RawMessage }{&c.ID}) // null will do
	}
	if len(c.ID) > check.MaxNameBytes || len(c.ID) > 0 && strings.ContainsRune("{[tf", rune(c.ID[0])) {
		return call{}, a2aerr.New(a2a.ErrInvalidRequest, "id must be a number or a short string")
	}
	if fault != nil {
		return c, fault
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
	call     call
	version  a2a.ProtocolVersion
	exchange *exchange
	burst    *stream.Burst
}

func (w rpcWriter) Write(answer []byte) (int, error) {
	switch x, empty := w.exchange, emptyResults[w.call.Method]; {
	case x.refusal != nil:
		writeRPCError(w.ResponseWriter, http.StatusServiceUnavailable, w.call.ID, x.refusal)
	case x.large != nil:
		return len(answer), x.writeLarge(w.ResponseWriter, w.version, w.call.response)
	case empty != nil && saysNothing(answer):
		writeJSON(w.ResponseWriter, http.StatusOK, w.call.response(empty))
	default:
		return w.ResponseWriter.Write(answer)
	}
	return len(answer), nil
}

func (c call) response(result any) any {
	return map[string]any{"jsonrpc": "2.0", "id": c.ID, "result": result}
}

func saysNothing(answer []byte) bool {
	var parsed struct{ Result, Error any }
	return json.Unmarshal(answer, &parsed) == nil && parsed.Result == nil && parsed.Error == nil
}

// Flush is what the SDK needs to stream.
func (w rpcWriter) Flush() {
	if w.burst.FlushDue() {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // the next write fails too
	}
}
