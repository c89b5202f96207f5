package upstream

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	maxBodyBytes      = 256 << 20 // of one answer, or one event of a stream
	maxErrorBodyBytes = 64 << 10
	maxRedirects      = 5
	eventStream       = "text/event-stream"
	// statusCut is what proxies and gRPC gateways give a call that ended midway.
	statusCut = 499
)

// httpClient returns a client for one binding, or for cards if that is "". It
// has no timeout, unlike the SDK's, which cuts a stream after three minutes.
func (a *Agent) httpClient(binding a2a.TransportProtocol) *http.Client {
	return &http.Client{
		Transport:     &roundTripper{target: a.target, binding: binding, next: a.directory.opts.Transport},
		CheckRedirect: checkRedirect,
	}
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) > maxRedirects:
		return &faultError{Refused, fmt.Errorf("more than %d redirects from %s", maxRedirects, shown(via[0].URL))}
	case next.Response.StatusCode == http.StatusSeeOther && next.Method != via[0].Method:
		// This redirect follows a request that was acted on.
		return &faultError{Broken, fmt.Errorf("%s answered with a redirect to %s (HTTP 303), which is not A2A", shown(via[0].URL), shown(next.URL))}
	case next.Method != via[0].Method:
		return &faultError{Refused, fmt.Errorf("%s redirects to %s in a way that drops the request (HTTP %d); the agent's card should name the final address",
			shown(via[0].URL), shown(next.URL), next.Response.StatusCode)}
	}
	return nil
}

// roundTripper adds the token, and keeps the causes of failure that the SDK's
// clients would throw away.
type roundTripper struct {
	target  Target
	binding a2a.TransportProtocol
	next    http.RoundTripper
}

func (t *roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	if value := t.target.authorization(request.URL); value != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", value)
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		if neverConnected(err) {
			return nil, unreachable(request.URL, err)
		}
		return nil, &faultError{Broken, fmt.Errorf("no answer from %s: %w", origin(request.URL), err)}
	}
	if response.StatusCode >= http.StatusBadRequest {
		if err := t.explain(request, response); err != nil {
			return nil, err
		}
	}
	contentType := response.Header.Get("Content-Type")
	if strings.HasPrefix(contentType, eventStream) {
		response.Body = &eventLimiter{ReadCloser: response.Body, limit: maxBodyBytes}
		return response, nil
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxBodyBytes)
	wantedStream := strings.Contains(request.Header.Get("Accept"), eventStream)
	if wantedStream && response.StatusCode == http.StatusOK && strings.Contains(contentType, "json") {
		if err := asOneEvent(response); err != nil {
			return nil, &faultError{Broken, fmt.Errorf("unreadable answer from %s: %w", origin(request.URL), err)}
		}
	}
	return response, nil
}

func neverConnected(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return true
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS
}

// explain turns an HTTP error into an error of ours, unless the body holds a
// protocol error: then it leaves the response fit for the SDK to decode.
func (t *roundTripper) explain(request *http.Request, response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes))
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))

	var wire struct {
		JSONRPC string
		Error   *struct{ Message string }
		Code    int // the 0.3 REST binding answers with a bare JSON-RPC error
		Message string
	}
	_ = json.Unmarshal(body, &wire) // any other body is quoted as it is
	if wire.Error != nil && !isObjectError(body) {
		wire.Error = nil
	}
	detail := strings.TrimSpace(string(body))
	if wire.Error != nil {
		detail = wire.Error.Message
	} else if wire.Message != "" {
		detail = wire.Message
	}
	answer := "HTTP " + response.Status
	if detail != "" {
		answer += " (" + safetext.Shorten(safetext.Line(safetext.NewMasker(t.target.Token).Mask(detail)), 300) + ")"
	}

	status, rest := response.StatusCode, t.binding == a2a.TransportProtocolHTTPJSON
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return t.target.denied(request.URL, answer, remedyHTTP)
	case t.binding == "", rest && wire.Error != nil:
		return nil
	case rest && bareErrors[wire.Code] != nil:
		return &faultError{Refused, a2a.NewError(bareErrors[wire.Code], wire.Message)}
	case !rest && wire.JSONRPC != "" && wire.Error != nil:
		// The SDK reads a JSON-RPC error only from a 200.
		response.StatusCode = http.StatusOK
		response.Header.Set("Content-Type", "application/json")
		return nil
	case status < statusCut:
		return &faultError{Refused, fmt.Errorf("%s answered %s", shown(request.URL), answer)}
	default:
		return &faultError{Broken, fmt.Errorf("%s answered %s", shown(request.URL), answer)}
	}
}

// isObjectError tells a protocol's error from a gateway's {"error": "text"}.
func isObjectError(body []byte) bool {
	var wire struct{ Error struct{} }
	return json.Unmarshal(body, &wire) == nil
}

// bareErrors are the 0.3 error codes that the bridge acts on.
var bareErrors = map[int]error{
	-32001: a2a.ErrTaskNotFound,
	-32002: a2a.ErrTaskNotCancelable,
	-32004: a2a.ErrUnsupportedOperation,
}

// asOneEvent recasts a JSON answer to a streaming request as a stream of one
// event. The SDK's 0.3 client would take it, error or not, for an empty stream.
func asOneEvent(response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	if err != nil {
		return err
	}
	event := bytes.NewBufferString("data: ")
	if err := json.Compact(event, body); err != nil {
		return err
	}
	event.WriteString("\n\n")
	response.Body = io.NopCloser(event)
	response.Header.Set("Content-Type", eventStream)
	return nil
}

// eventLimiter bounds an event. The SDK bounds a line, but gathers any number
// of lines while no blank one comes.
type eventLimiter struct {
	io.ReadCloser
	limit   int
	length  int
	midLine bool
}

func (l *eventLimiter) Read(p []byte) (int, error) {
	n, err := l.ReadCloser.Read(p)
	for line := range bytes.Lines(p[:n]) {
		ended, blank := line[len(line)-1] == '\n', len(bytes.TrimRight(line, "\r\n")) == 0
		if l.length += len(line); ended && blank && !l.midLine {
			l.length = 0
		}
		l.midLine = !ended && (l.midLine || !blank)
	}
	if l.length > l.limit {
		return 0, fmt.Errorf("one event is over %d MiB", l.limit>>20)
	}
	return n, err
}
