package a2aserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// keepAlive is how often an SSE stream gets a comment, well inside the idle
// timeout of common proxies.
const keepAlive = 15 * time.Second

// legacyAdvice is for a client of 0.3 on a binding that has only 1.0.
const legacyAdvice = "use A2A 1.0, or 0.3 over JSON-RPC, at the addresses in " + a2asrv.WellKnownAgentCardPath

// routes returns everything that is served on the HTTP port, short of the guard
// and the health checks.
func (h *handler) routes() http.Handler {
	options := []a2asrv.TransportOption{a2asrv.WithTransportKeepAlive(keepAlive), a2asrv.WithTransportPanicHandler(h.panicked)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+a2asrv.WellKnownAgentCardPath, func(w http.ResponseWriter, r *http.Request) { h.card.Load().ServeHTTP(w, r) })
	mux.Handle("POST /{$}", &jsonrpcGate{
		current: a2asrv.NewJSONRPCHandler(h, options...),
		legacy:  a2av0.NewJSONRPCHandler(h, options...),
	})
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, r, http.StatusMethodNotAllowed, "this is an A2A agent: POST JSON-RPC here, or GET "+a2asrv.WellKnownAgentCardPath)
	})
	mux.HandleFunc(a2av0.RESTPathPrefix+"/", refuseLegacyREST)
	mux.Handle("/", restGate(a2asrv.NewRESTHandler(h, options...)))
	for pattern, route := range h.Routes {
		mux.Handle(pattern, route)
	}
	return mux
}

// panicked keeps the stack for the operator.
func (h *handler) panicked(value any) error {
	h.Report(fmt.Errorf("a request panicked: %v\n%s", value, debug.Stack()))
	return errorf(a2a.ErrInternalError, "the agent met an internal error, which its operator has been told of")
}

// wantPlainErrors makes the SDK answer a stream that fails before its first
// event with an ordinary error, rather than with one inside a 200 stream.
func wantPlainErrors(r *http.Request) { r.Header.Add("Accept", "application/json") }

// checkStateFilter is needed because the SDK reads an unknown state as no
// filter, and would list every task.
func checkStateFilter(state string) error {
	if state == "" || state == a2a.TaskStateUnspecified.String() || a2a.TaskStateFromString(state) != a2a.TaskStateUnspecified {
		return nil
	}
	return errorf(a2a.ErrInvalidParams, "status %s is no task state; use one such as TASK_STATE_WORKING", quote(state))
}

// readBody reads a whole body, so that one that is too large or too slow gets
// its own error rather than a parse error.
func readBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	body, err := io.ReadAll(r.Body)
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		refuse(w, r, http.StatusRequestEntityTooLarge,
			fmt.Sprintf("the body is over the limit of %d bytes; send less, or raise A2A_MAX_BODY_BYTES", tooLarge.Limit))
	} else if err != nil {
		refuse(w, r, http.StatusRequestTimeout, "the body stalled or broke off; send the request again")
	}
	return body, err == nil
}

// refuse writes an HTTP error in the shape of the binding that the path belongs to.
func refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	kind := a2a.ErrInvalidRequest
	switch status {
	case http.StatusUnauthorized:
		kind = a2a.ErrUnauthenticated
	case http.StatusForbidden:
		kind = a2a.ErrUnauthorized
	case http.StatusUnsupportedMediaType:
		kind = a2a.ErrUnsupportedContentType
	}
	if r.URL.Path == "/" {
		writeRPCError(w, status, nil, a2a.NewError(kind, message))
	} else {
		writeRESTError(w, status, a2a.NewError(kind, message))
	}
}

func writeRESTError(w http.ResponseWriter, status int, err error) {
	writeJSON(w, status, restError(status, err))
}

// restError gives a client's fault as a google.rpc.Status.
func restError(status int, err error) map[string]any {
	name := "INVALID_ARGUMENT"
	switch status {
	case http.StatusUnauthorized:
		name = "UNAUTHENTICATED"
	case http.StatusForbidden:
		name = "PERMISSION_DENIED"
	case http.StatusNotFound:
		name = "NOT_FOUND"
	case http.StatusMethodNotAllowed:
		name = "UNIMPLEMENTED"
	}
	return map[string]any{"error": map[string]any{
		"code": status, "status": name, "message": err.Error(), "details": errorDetails(err),
	}}
}

// notJSON returns the caller's error if err says that a body is not JSON, else nil.
func notJSON(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errorf(a2a.ErrParseError, "the body is not JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	return nil
}

func errorDetails(kind error) []any { return []any{a2a.NewError(kind, "").ErrorInfo()} }

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // the client may have gone
}

// versionHeader returns the A2A-Version of a request, which may be in its query.
func versionHeader(r *http.Request) string {
	header := strings.Join(r.Header.Values(a2a.SvcParamVersion), ",")
	if r.URL.RawQuery == "" {
		return header
	}
	return cmp.Or(header, r.URL.Query().Get(a2a.SvcParamVersion))
}
