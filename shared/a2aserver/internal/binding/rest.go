package binding

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/check"
	"github.com/ambassy/ambassy/shared/safetext"
)

// restHandler corrects a request for the SDK's REST handler, and the answer.
func restHandler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := readBody(w, r)
		if !ok {
			return
		}
		if err := checkQuery(r.URL.Query()); err != nil {
			writeRESTError(w, http.StatusBadRequest, err)
			return
		}
		if strings.HasSuffix(r.URL.Path, ":stream") || strings.HasSuffix(r.URL.Path, ":subscribe") {
			wantPlainErrors(r)
		}
		answer := &restWriter{ResponseWriter: w, request: r, body: body}
		next.ServeHTTP(answer, r)
		if r.Method == http.MethodDelete && answer.status == 0 { // the SDK sends nothing, as JSON
			_, _ = io.WriteString(w, "{}\n")
		}
	})
}

// checkQuery names the parameter at fault, where the SDK says "invalid request".
func checkQuery(query url.Values) error {
	must := func(name, form string, parse func(string) error) error {
		if text := query.Get(name); text != "" && parse(text) != nil {
			return a2aerr.New(a2a.ErrInvalidParams, "%s must be %s, not %s", name, form, a2aerr.Quote(text))
		}
		return nil
	}
	number := func(text string) error { _, err := strconv.Atoi(text); return err }
	boolean := func(text string) error { _, err := strconv.ParseBool(text); return err }
	moment := func(text string) error { _, err := time.Parse(time.RFC3339, text); return err }
	return cmp.Or(
		checkStateFilter(query.Get("status")),
		must("historyLength", "a whole number", number),
		must("pageSize", "a whole number", number),
		must("includeArtifacts", "true or false", boolean),
		must("statusTimestampAfter", "a time such as 2026-03-02T14:05:11Z", moment),
	)
}

// A restWriter replaces the SDK's errors that are plain text, or say no more
// than "parse error". Each comes as a status and then one write.
type restWriter struct {
	http.ResponseWriter
	request *http.Request
	body    []byte
	status  int
}

func (w *restWriter) WriteHeader(status int) {
	if w.status = status; status < http.StatusBadRequest {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *restWriter) Write(answer []byte) (int, error) {
	if w.status < http.StatusBadRequest {
		return w.ResponseWriter.Write(answer)
	}
	if err := w.cause(answer); err != nil {
		writeRESTError(w.ResponseWriter, w.status, err)
		return len(answer), nil
	}
	w.ResponseWriter.WriteHeader(w.status)
	return w.ResponseWriter.Write(answer)
}

// cause returns a better error than the SDK's answer, or nil.
func (w *restWriter) cause(answer []byte) error {
	path := w.request.URL.Path
	switch {
	case w.status == http.StatusMethodNotAllowed:
		return a2aerr.New(a2a.ErrMethodNotFound, "%s does not take that method; use %s", a2aerr.Quote(path), w.Header().Get("Allow"))
	case w.status == http.StatusNotFound && !json.Valid(answer):
		return a2aerr.New(a2a.ErrMethodNotFound, "%s is no A2A operation; this agent's interfaces are in %s", a2aerr.Quote(path), a2asrv.WellKnownAgentCardPath)
	case !bytes.Contains(answer, []byte(`"message":"parse error"`)):
		return nil
	}
	var params any = new(a2a.SendMessageRequest)
	if strings.HasSuffix(path, "/pushNotificationConfigs") {
		params = new(a2a.PushConfig)
	}
	err := json.Unmarshal(w.body, params)
	if syntax := notJSON(err); syntax != nil || err == nil {
		return syntax
	}
	return a2aerr.New(a2a.ErrInvalidParams, "invalid params: %s", safetext.Shorten(err.Error(), check.MaxNameBytes))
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
