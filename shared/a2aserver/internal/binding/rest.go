package binding

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/budget"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/request"
	"github.com/ambassy/ambassy/shared/parts"
)

// restHandler corrects a request for the SDK's REST handler, and the answer.
func restHandler(memory *budget.Budget, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, x := beginExchange(r.Context(), memory)
		defer x.release()
		body, ok, err := x.readJSON(w, r)
		if !ok {
			return
		}
		var params any
		if len(body) == 0 { // most operations have none
			err = nil
		} else if err == nil {
			err = parts.Unmarshal(body, &params)
		}
		if err == nil {
			_, body, err = x.fieldsOf(params, false)
		}
		query, queryErr := request.Query(r.URL.Query())
		if err = cmp.Or(err, queryErr); err != nil {
			writeRESTError(w, http.StatusBadRequest, err)
			return
		}

		r = withBody(ctx, r, body)
		r.URL = new(*r.URL)
		r.URL.RawQuery = query.Encode()
		if strings.HasSuffix(r.URL.Path, ":stream") || strings.HasSuffix(r.URL.Path, ":subscribe") {
			wantPlainErrors(r)
		}
		answer := &restWriter{ResponseWriter: w, path: r.URL.Path, exchange: x}
		next.ServeHTTP(answer, r)
		if r.Method == http.MethodDelete && answer.status == 0 { // the SDK sends nothing, as JSON
			_, _ = io.WriteString(w, "{}\n")
		}
	})
}

// A restWriter replaces the SDK's errors that are plain text or have the wrong
// status, and the stand-in for a large answer. Each comes in one write.
type restWriter struct {
	http.ResponseWriter
	path     string
	exchange *exchange
	status   int
}

func (w *restWriter) WriteHeader(status int) {
	if w.status = status; status < http.StatusBadRequest {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *restWriter) Write(answer []byte) (int, error) {
	switch x := w.exchange; {
	case x.large != nil:
		return len(answer), x.writeLarge(w.ResponseWriter, a2a.Version, func(result any) any { return result })
	case w.status < http.StatusBadRequest:
		return w.ResponseWriter.Write(answer)
	case x.refusal != nil:
		writeRESTError(w.ResponseWriter, http.StatusServiceUnavailable, x.refusal)
	case w.status == http.StatusMethodNotAllowed:
		writeRESTError(w.ResponseWriter, w.status,
			a2aerr.New(a2a.ErrMethodNotFound, "%s does not take that method; use %s", a2aerr.Quote(w.path), w.Header().Get("Allow")))
	case w.status == http.StatusNotFound && !json.Valid(answer):
		writeRESTError(w.ResponseWriter, w.status,
			a2aerr.New(a2a.ErrMethodNotFound, "%s is no A2A operation; this agent's interfaces are in %s", a2aerr.Quote(w.path), a2asrv.WellKnownAgentCardPath))
	default:
		w.ResponseWriter.WriteHeader(w.status)
		return w.ResponseWriter.Write(answer)
	}
	return len(answer), nil
}

// Flush is what the SDK needs to stream.
func (w *restWriter) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() } // the next write fails too

// refuseLegacyREST answers the REST binding of 0.3. The SDKs encode a file
// differently on it, so whichever we followed, the other's files would be garbled.
func refuseLegacyREST(w http.ResponseWriter, _ *http.Request) {
	err := a2aerr.New(a2a.ErrVersionNotSupported, "this agent does not speak A2A 0.3 over REST; %s", legacyAdvice)
	body := restError(http.StatusBadRequest, err)
	// A JavaScript client of 0.3 looks for these at the top.
	body["code"], body["message"] = errorCodes[a2a.ErrorReason(err)], err.Error()
	writeJSON(w, http.StatusBadRequest, body)
}

func writeRESTError(w http.ResponseWriter, status int, err error) {
	writeJSON(w, status, restError(status, err))
}

// restError gives a refusal as a google.rpc.Status.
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
	case http.StatusServiceUnavailable:
		name = "UNAVAILABLE"
	}
	return map[string]any{"error": map[string]any{
		"code": status, "status": name, "message": err.Error(), "details": errorDetails(err),
	}}
}
