// Package binding carries A2A over JSON-RPC, REST and gRPC to one request
// handler. The SDK's transports do the work. The code here picks the one for a
// request, and corrects what they get wrong or leave unexplained. It also keeps
// each request within the memory budget, and takes content round the SDK: see exchange.go.
// Only the calls in direct.go do not pass the SDK at all.
package binding

import (
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/budget"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/card"
	"github.com/ambassy/ambassy/shared/parts"
)

// keepAlive is how often an SSE stream gets a comment, well inside the idle
// timeout of common proxies.
const keepAlive = 15 * time.Second

// legacyAdvice is for a client of 0.3 on a binding that has only 1.0.
const legacyAdvice = "use A2A 1.0, or 0.3 over JSON-RPC, at the addresses in " + a2asrv.WellKnownAgentCardPath

const jsonrpcPattern, restPattern = "POST /{$}", "/"

// NewMux serves the card, JSON-RPC and REST. report is told of a panic.
func NewMux(h a2asrv.RequestHandler, served *card.Card, memory *budget.Budget, report func(error)) *http.ServeMux {
	h = adapter{h}
	options := []a2asrv.TransportOption{
		a2asrv.WithTransportKeepAlive(keepAlive),
		a2asrv.WithTransportPanicHandler(func(value any) error { return reportPanic(report, value) }),
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+a2asrv.WellKnownAgentCardPath, served)
	mux.Handle(jsonrpcPattern, activating(served, jsonrpcHandler(memory, directHandler{h, report}, a2asrv.NewJSONRPCHandler(h, options...), a2av0.NewJSONRPCHandler(h, options...))))
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", http.MethodPost)
		Refuse(w, r, http.StatusMethodNotAllowed, "this is an A2A agent: POST JSON-RPC here, or GET "+a2asrv.WellKnownAgentCardPath)
	})
	mux.HandleFunc(a2av0.RESTPathPrefix+"/", refuseLegacyREST)
	mux.Handle(restPattern, activating(served, restHandler(memory, a2asrv.NewRESTHandler(h, options...))))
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
	case http.StatusServiceUnavailable:
		kind = a2a.ErrServerError
	}
	if r.URL.Path == "/" {
		writeRPCError(w, status, nil, a2a.NewError(kind, message))
	} else {
		writeRESTError(w, status, a2a.NewError(kind, message))
	}
}

func errorDetails(kind error) []any { return []any{a2a.NewError(kind, "").ErrorInfo()} }

// writeJSON declares the length, so that a client has the whole answer even while its request is still being read.
func writeJSON(w http.ResponseWriter, status int, value any) {
	encoded, _ := parts.Marshal(value) // it is made of strings and of JSON that has been read
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", strconv.Itoa(int(budget.RetryAfter.Seconds())))
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(encoded)+1))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(encoded, '\n')) // the client may have gone
}
