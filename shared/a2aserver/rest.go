package a2aserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// restGate mends a request for the SDK's REST handler.
func restGate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := readBody(w, r)
		if !ok {
			return
		}
		if r.URL.Path == "/tasks" {
			if err := checkStateFilter(r.URL.Query().Get("status")); err != nil {
				refuse(w, r, http.StatusBadRequest, err.Error())
				return
			}
		}
		if strings.HasSuffix(r.URL.Path, ":stream") || strings.HasSuffix(r.URL.Path, ":subscribe") {
			wantPlainErrors(r)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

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
		next.ServeHTTP(legacyErrors{w}, r)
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
