package a2aserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/errordetails"
)

var anyUUID = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`)
var anyTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// meaningOf returns a response's status, main headers and lines. JSON is decoded, and UUIDs and times are blank.
func meaningOf(t *testing.T, h http.Handler, body string) []any {
	t.Helper()
	request, w := httptest.NewRequestWithContext(t.Context(), "POST", "/", strings.NewReader(body)), httptest.NewRecorder()
	request.Header = http.Header{"A2a-Version": {"1.0"}, "Accept": {"application/json"}}
	h.ServeHTTP(w, request)
	meaning := []any{w.Code}
	for _, name := range []string{"Content-Type", "Cache-Control", "Connection", "X-Accel-Buffering"} {
		meaning = append(meaning, w.Result().Header.Get(name))
	}
	for line := range strings.Lines(anyTime.ReplaceAllString(anyUUID.ReplaceAllString(w.Body.String(), "id"), "time")) {
		var value any
		if data, isEvent := strings.CutPrefix(line, "data: "); json.Unmarshal([]byte(data), &value) == nil {
			meaning = append(meaning, isEvent, value)
		} else {
			meaning = append(meaning, line)
		}
	}
	return meaning
}

func TestDirectAnswersAreThoseOfTheSDKsHandler(t *testing.T) {
	executors := []func(act){
		func(a act) { a.status(working, "<one>"); a.chunk("two"); a.status(completed, "") },
		func(a act) { a.yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("at once")), nil) },
		// The keep-alive comment begins the stream, so the error comes as an event.
		func(a act) { time.Sleep(keepAlive + time.Second); a.yield(nil, a2a.ErrServerError) },
	}
	for _, err := range []error{
		a2a.ErrParseError, a2a.ErrInvalidRequest, a2a.ErrMethodNotFound, a2a.ErrInvalidParams, a2a.ErrInternalError, a2a.ErrServerError,
		a2a.ErrTaskNotFound, a2a.ErrTaskNotCancelable, a2a.ErrPushNotificationNotSupported, a2a.ErrUnsupportedOperation,
		a2a.ErrUnsupportedContentType, a2a.ErrInvalidAgentResponse, a2a.ErrExtendedCardNotConfigured, a2a.ErrExtensionSupportRequired,
		a2a.ErrVersionNotSupported, a2a.ErrUnauthenticated, a2a.ErrUnauthorized, errors.New("of no kind"),
		fmt.Errorf("wrapped: %w", a2a.NewError(a2a.ErrInvalidParams, "with details").WithDetails(map[string]any{"a": 1}).
			WithErrorInfoMeta(map[string]string{"b": "c"}).WithTypedDetails(errordetails.NewTyped("urn:d", map[string]any{"e": true}))),
	} {
		executors = append(executors, func(a act) { a.yield(nil, err) })
	}
	for _, execute := range executors {
		simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
			theirs := a2asrv.NewJSONRPCHandler(r.Manager, a2asrv.WithTransportKeepAlive(keepAlive))
			for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
				for _, id := range []string{`"id":7,`, `"id" : "a\u0062" ,`, ""} {
					body := func() string { return strings.Replace(rpc(method, withParts(`{"text":"go"}`)), `"id":7,`, id, 1) }
					same(t, meaningOf(t, r.routes(), body()), meaningOf(t, theirs, body()))
				}
			}
		})
	}
}
