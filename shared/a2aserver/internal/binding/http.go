// Package binding carries A2A over JSON-RPC, REST and gRPC to one request
// handler. The SDK's transports do the work. The code here picks the one for a
// request, and corrects what they get wrong or leave unexplained.
package binding

import (
	"bytes"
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

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/card"
)

// keepAlive is how often an SSE stream gets a comment, well inside the idle
// timeout of common proxies.
const keepAlive = 15 * time.Second

// legacyAdvice is for a client of 0.3 on a binding that has only 1.0.
const legacyAdvice = "use A2A 1.0, or 0.3 over JSON-RPC, at the addresses in " + a2asrv.WellKnownAgentCardPath

// NewMux serves the card, JSON-RPC and REST. report is told of a panic.
func NewMux(h a2asrv.RequestHandler, served *card.Card, report func(error)) *http.ServeMux {
	options := []a2asrv.TransportOption{
		a2asrv.WithTransportKeepAlive(keepAlive),
		a2asrv.WithTransportPanicHandler(func(value any) error { return reportPanic(report, value) }),
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+a2asrv.WellKnownAgentCardPath, served)
	mux.Handle("POST /{$}", activating(served, jsonrpcHandler(a2asrv.NewJSONRPCHandler(h, options...), a2av0.NewJSONRPCHandler(h, options...))))
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", http.MethodPost)
		Refuse(w, r, http.StatusMethodNotAllowed, "this is an A2A agent: POST JSON-RPC here, or GET "+a2asrv.WellKnownAgentCardPath)
	})
	mux.HandleFunc(a2av0.RESTPathPrefix+"/", refuseLegacyREST)
	mux.Handle("/", activating(served, restHandler(a2asrv.NewRESTHandler(h, options...))))
	return mux
}

// activating says in the response which extensions the request has activated. The SDK does so only on gRPC.
func activating(served *card.Card, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, header := range []string{a2a.SvcParamExtensions, "X-" + a2a.SvcParamExtensions} { // the second is that of 0.3
			if uris := served.Current().Activated(r.Header.Values(header)); len(uris) > 0 {
				w.Header().Set(header, strings.Join(uris, ", "))
			}
		}
		next.ServeHTTP(w, r)
	}
}

// reportPanic keeps the stack for the operator, and returns the caller's error.
func reportPanic(report func(error), value any) error {
	report(fmt.Errorf("a request panicked: %v\n%s", value, debug.Stack()))
	return a2aerr.New(a2a.ErrInternalError, "the agent met an internal error, which its operator has been told of")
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
	return a2aerr.New(a2a.ErrInvalidParams, "status %s is no task state; use one such as TASK_STATE_WORKING", a2aerr.Quote(state))
}

// readBody reads a whole body, so that one that is too large or too slow gets
// its own error rather than a parse error. The SDK can then read it again.
func readBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	body, err := io.ReadAll(r.Body)
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		Refuse(w, r, http.StatusRequestEntityTooLarge,
			fmt.Sprintf("the body is over the limit of %d bytes; send less, or raise A2A_MAX_BODY_BYTES", tooLarge.Limit))
	} else if err != nil {
		Refuse(w, r, http.StatusRequestTimeout, "the body stalled or broke off; send the request again")
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, err == nil
}

// Refuse writes an HTTP error in the shape of the binding that the path belongs to.
func Refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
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

// notJSON returns the caller's error if err says that a body is not JSON, else nil.
func notJSON(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return a2aerr.New(a2a.ErrParseError, "the body is not JSON: %v, at byte %d", syntax, syntax.Offset)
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
