package upstream

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/ambassy/ambassy/mcpbridge/internal/dialect"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	maxErrorBodyBytes = 64 << 10
	maxRedirects      = 5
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

// do makes a request in a version of A2A, or for a card if that is "". It has no
// timeout, which would cut a stream.
func (a *Agent) do(request *http.Request, version a2a.ProtocolVersion) (*http.Response, error) {
	client := http.Client{Transport: roundTripper{a.target, version, a.opts.Transport}, CheckRedirect: checkRedirect}
	return client.Do(request)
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

// roundTripper judges each hop of a redirect by itself: whether it gets the
// secrets, and whether it was reached.
type roundTripper struct {
	target  Target
	version a2a.ProtocolVersion
	next    http.RoundTripper
}

func (t roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.target.renewToken(request.Context(), request.URL); err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // as a RoundTripper must
		}
		return nil, err
	}
	request = t.target.authorize(request)
	if extensions := request.Header.Values(a2a.SvcParamExtensions); len(extensions) > 0 {
		// Many servers read only the first line of a header.
		request.Header.Set(a2a.SvcParamExtensions, strings.Join(extensions, ","))
		if t.version == a2av0.Version {
			request.Header.Set("X-"+a2a.SvcParamExtensions, strings.Join(extensions, ","))
		}
	}
	response, err := t.next.RoundTrip(request)
	switch {
	case err == nil:
		return response, nil
	case neverConnected(err):
		return nil, unreachable(request.URL, err)
	}
	return nil, faultf(Broken, "no answer from %s: %w", origin(request.URL), err)
}

func neverConnected(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return true
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS
}

// httpError is what an answer with an error status says.
type httpError struct {
	summary string // the status, and the agent's words
	named   error  // the protocol's error, if the body holds one
}

// turnedAway reads an answer with an error status. The error is for one that
// says nothing about the request: the agent is busy, or will not let us in.
func (a *Agent) turnedAway(response *http.Response) (answer httpError, err error) {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes))
	detail, named := dialect.Error(body)
	answer = httpError{"HTTP " + response.Status, named}
	if detail != "" {
		answer.summary += " (" + safetext.Shorten(safetext.Line(safetext.NewMasker(a.target.secrets()...).Mask(detail)), 300) + ")"
	}

	status, request := response.StatusCode, response.Request
	if status == http.StatusUnauthorized && request.Header.Get("Authorization") == "" {
		if token, _ := a.target.find(request.URL); token != "" {
			return answer, unreachable(request.URL, errors.New("it was only just starting"))
		}
	}
	switch delay, busy := delayOf(response); {
	case status == http.StatusServiceUnavailable && detail == "shutting down" && a.target.Startable:
		err = unreachable(request.URL, errStopping)
	case busy:
		err = faultf(Refused, "%w", &busyError{fmt.Errorf("%s answered %s", redact(request.URL), answer.summary), delay})
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = a.target.denied(request.URL, answer.summary, remedyHTTP)
	}
	return answer, err
}

// errNotServed marks an HTTP status which says that this address has no such call.
var errNotServed = errors.New("not served here")

// explain turns an answer with an error status into an error.
func (a *Agent) explain(response *http.Response) error {
	answer, err := a.turnedAway(response)
	if err := cmp.Or(err, answer.named); err != nil {
		return err
	}
	text := redact(response.Request.URL) + " answered " + answer.summary
	switch status := response.StatusCode; {
	case status == http.StatusNotImplemented:
		return &faultError{Refused, text, a2a.ErrMethodNotFound}
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusNotAcceptable:
		return &faultError{Refused, text, errNotServed}
	case status >= http.StatusBadRequest && status < statusCut:
		return &faultError{Refused, text, nil}
	}
	return &faultError{Broken, text, nil}
}
