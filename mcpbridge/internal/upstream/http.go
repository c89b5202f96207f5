package upstream

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/dustin/go-humanize"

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

func newTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// The default of two makes concurrent calls dial anew each time.
	transport.MaxIdleConnsPerHost = 64
	// A message that meets the agent closing an idle connection cannot be sent
	// again, so the bridge closes it first. Node closes one after 5 seconds, and
	// our servers close one that never carried a request after 10.
	transport.IdleConnTimeout = 4 * time.Second
	return transport
}

// httpClient returns a client for one binding, or for cards if that is "". It
// has no timeout, unlike the SDK's, which cuts a stream after three minutes.
func (a *Agent) httpClient(binding a2a.TransportProtocol) *http.Client {
	return &http.Client{
		Transport:     &roundTripper{target: a.target, binding: binding, next: a.opts.Transport},
		CheckRedirect: checkRedirect,
	}
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) > maxRedirects:
		return faultf(Refused, "more than %d redirects from %s", maxRedirects, redact(via[0].URL))
	case next.Response.StatusCode == http.StatusSeeOther && next.Method != via[0].Method:
		// This redirect follows a request that was acted on.
		return faultf(Broken, "%s answered with a redirect to %s (HTTP 303), which is not A2A", redact(via[0].URL), redact(next.URL))
	case next.Method != via[0].Method:
		return faultf(Refused, "%s redirects to %s in a way that drops the request (HTTP %d); the agent's card should name the final address",
			redact(via[0].URL), redact(next.URL), next.Response.StatusCode)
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
	request = t.target.authorize(request)
	response, err := t.next.RoundTrip(request)
	if err != nil {
		if neverConnected(err) {
			return nil, unreachable(request.URL, err)
		}
		return nil, faultf(Broken, "no answer from %s: %w", origin(request.URL), err)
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
			return nil, faultf(Broken, "unreadable answer from %s: %w", origin(request.URL), err)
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
		Error   any // an object from the protocol, but often a string from a gateway
		Message string
	}
	_ = json.Unmarshal(body, &wire) // any other body is quoted as it is
	protocolError, isProtocolError := wire.Error.(map[string]any)
	detail := cmp.Or(wire.Message, strings.TrimSpace(string(body)))
	if isProtocolError {
		detail, _ = protocolError["message"].(string)
	}
	answer := "HTTP " + response.Status
	if detail != "" {
		answer += " (" + safetext.Shorten(safetext.Line(safetext.NewMasker(t.target.secret()).Mask(detail)), 300) + ")"
	}

	status, rest := response.StatusCode, t.binding == a2a.TransportProtocolHTTPJSON
	if status == http.StatusUnauthorized && request.Header.Get("Authorization") == "" {
		if token, _ := t.target.find(request.URL); token != "" {
			return unreachable(request.URL, errors.New("it was only just starting"))
		}
	}
	switch delay, busy := delayOf(response); {
	case status == http.StatusServiceUnavailable && detail == "shutting down" && t.target.Startable:
		return unreachable(request.URL, errStopping)
	case busy:
		return faultf(Refused, "%w", &busyError{fmt.Errorf("%s answered %s", redact(request.URL), answer), delay})
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return t.target.denied(request.URL, answer, remedyHTTP)
	case t.binding == "", rest && isProtocolError:
		return nil
	case !rest && wire.JSONRPC != "" && isProtocolError:
		// The SDK reads a JSON-RPC error only from a 200.
		response.StatusCode = http.StatusOK
		response.Header.Set("Content-Type", "application/json")
		return nil
	case status < statusCut:
		return faultf(Refused, "%s answered %s", redact(request.URL), answer)
	default:
		return faultf(Broken, "%s answered %s", redact(request.URL), answer)
	}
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
		return 0, fmt.Errorf("one event is over %s", humanize.IBytes(uint64(l.limit)))
	}
	return n, err
}
