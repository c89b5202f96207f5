package a2aserver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/safetext"
)

// restGate mends a request for the SDK's REST handler, and the answer.
func restGate(next http.Handler) http.Handler {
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
		r.Body = io.NopCloser(bytes.NewReader(body))
		explained := &explainer{ResponseWriter: w, request: r, body: body}
		next.ServeHTTP(explained, r)
		if r.Method == http.MethodDelete && explained.status == 0 { // the SDK sends nothing, as JSON
			_, _ = io.WriteString(w, "{}\n")
		}
	})
}

// checkQuery names the parameter at fault, where the SDK says "invalid request".
func checkQuery(query url.Values) error {
	check := func(name, form string, parse func(string) error) error {
		if text := query.Get(name); text != "" && parse(text) != nil {
			return errorf(a2a.ErrInvalidParams, "%s must be %s, not %s", name, form, quote(text))
		}
		return nil
	}
	number := func(text string) error { _, err := strconv.Atoi(text); return err }
	boolean := func(text string) error { _, err := strconv.ParseBool(text); return err }
	moment := func(text string) error { _, err := time.Parse(time.RFC3339, text); return err }
	return cmp.Or(
		checkStateFilter(query.Get("status")),
		check("historyLength", "a whole number", number),
		check("pageSize", "a whole number", number),
		check("includeArtifacts", "true or false", boolean),
		check("statusTimestampAfter", "a time such as 2026-03-02T14:05:11Z", moment),
	)
}

// An explainer replaces the SDK's errors that are plain text, or say no more
// than "parse error". Each comes as a status and then one write.
type explainer struct {
	http.ResponseWriter
	request *http.Request
	body    []byte
	status  int
}

func (w *explainer) WriteHeader(status int) {
	if w.status = status; status < http.StatusBadRequest {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *explainer) Write(answer []byte) (int, error) {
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
func (w *explainer) cause(answer []byte) error {
	path := w.request.URL.Path
	switch {
	case w.status == http.StatusMethodNotAllowed:
		return errorf(a2a.ErrMethodNotFound, "%s does not take that method; use %s", quote(path), w.Header().Get("Allow"))
	case w.status == http.StatusNotFound && !json.Valid(answer):
		return errorf(a2a.ErrMethodNotFound, "%s is no A2A operation; this agent's interfaces are in %s", quote(path), a2asrv.WellKnownAgentCardPath)
	case !bytes.Contains(answer, []byte(`"message":"parse error"`)):
		return nil
	}
	var params any = new(a2a.SendMessageRequest)
	if strings.HasSuffix(path, "/pushNotificationConfigs") {
		params = new(a2a.PushConfig)
	}
	err := json.Unmarshal(w.body, params)
	if syntax := notJSON(err); syntax != nil || err == nil || strings.HasPrefix(path, a2av0.RESTPathPrefix+"/") {
		return syntax // the shapes of 0.3 are the SDK's own
	}
	return errorf(a2a.ErrInvalidParams, "invalid params: %s", safetext.Shorten(err.Error(), maxNameBytes))
}

// Flush is what the SDK needs to stream.
func (w *explainer) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() } // the next write fails too

// legacyRESTGate bridges the places where the Go SDK and the JavaScript one
// read the REST binding of 0.3 differently.
func legacyRESTGate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := readBody(w, r)
		if !ok {
			return
		}
		// JavaScript posts a push config bare, and Go wants it wrapped.
		var bare struct{ PushNotificationConfig *struct{} }
		if strings.HasSuffix(r.URL.Path, "/pushNotificationConfigs") && json.Unmarshal(body, &bare) == nil && bare.PushNotificationConfig != nil {
			body = fmt.Appendf(nil, `{"config":%s}`, body)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(&explainer{ResponseWriter: legacyErrors{w}, request: r, body: body}, r)
	})
}

// legacyErrors adds to the SDK's errors, which have the shape of 1.0, what a
// JavaScript client of 0.3 looks for: a JSON-RPC code and a message at the top,
// and in a stream the event type "error". Each error comes in one write.
type legacyErrors struct{ http.ResponseWriter }

func (w legacyErrors) Write(p []byte) (int, error) {
	payload, inStream := bytes.CutPrefix(p, []byte("data: "))
	if !bytes.HasPrefix(payload, []byte(`{"error":`)) {
		return w.ResponseWriter.Write(p)
	}
	var parsed struct {
		Error struct {
			Message string
			Details []struct{ Reason string }
		}
	}
	if json.Unmarshal(payload, &parsed) != nil {
		return w.ResponseWriter.Write(p)
	}
	code := internalErrorCode
	for _, detail := range parsed.Error.Details {
		if known, ok := errorCodes[detail.Reason]; ok {
			code = known
		}
	}
	message, _ := json.Marshal(parsed.Error.Message) // a string always encodes
	prefix := ""
	if inStream {
		prefix = "event: error\ndata: "
	}
	_, err := fmt.Fprintf(w.ResponseWriter, `%s{"code":%d,"message":%s,%s`, prefix, code, message, payload[1:])
	return len(p), err
}

// Flush is what the SDK needs to stream.
func (w legacyErrors) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() } // the next write fails too
