package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/ambassy/ambassy/wiretap/internal/capture"
	"github.com/ambassy/ambassy/wiretap/internal/trace"
)

const bodyBroke = "the request's body broke off: "

// An exchange is one request on its way through ReverseProxy. It stands in for
// the transport, and so sees a response before its hop-by-hop headers are dropped.
type exchange struct {
	download
	proxy  *Proxy
	in     *http.Request
	small  string  // the request's body, if it was read first
	upload *upload // otherwise
}

func (p *Proxy) newExchange(w http.ResponseWriter, r *http.Request) *exchange {
	return &exchange{download: download{ResponseWriter: w, trace: p.recorder.Begin(r)}, proxy: p, in: r}
}

// rewrite aims a request at the target, and undoes ReverseProxy's other edits.
// The host of a request in absolute form is ignored, so the tap leads nowhere
// but to its agent.
func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	target := x.proxy.target
	r.SetURL(target)
	if strings.EqualFold(target.Hostname(), "localhost") {
		// A client that found the token trusts it to go to the announced address, not to ::1.
		r.Out.URL.Host = cmp.Or(x.proxy.TokenFolder.Address(target), target.Host)
	}
	if r.In.URL.Path == "/" || r.In.URL.Path == "" {
		r.Out.URL.Path, r.Out.URL.RawPath = target.Path, target.RawPath
	}
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
	// The tap's own server has answered Expect, and it carries nothing but HTTP.
	for _, name := range []string{"Expect", "Connection", "Upgrade", "Te"} {
		delete(r.Out.Header, name)
	}
	x.attachBody(r.Out)
}

func (x *exchange) RoundTrip(out *http.Request) (*http.Response, error) {
	isCard := x.proxy.rewriteCards && asksForCard(x.in, x.small)
	if isCard { // whole and uncompressed, so that it can be edited
		out.Header.Del("Accept-Encoding")
		out.Header.Del("Range")
	}
	response, err := x.proxy.transport.RoundTrip(out)
	if err != nil && x.upload != nil && x.in.Context().Err() == nil {
		_, _ = io.CopyN(io.Discard, x.upload, int64(x.proxy.recorder.CaptureLimit())+1) // to show what could not be sent
	}
	_ = x.upload.settle() // if it matters, fail asks again
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusSwitchingProtocols:
		_ = response.Body.Close()
		return nil, errors.New("it switched to another protocol")
	case isCard:
		x.rewriteCard(response)
	}
	x.begin(response, x.proxy.recorder.CaptureLimit())
	return response, nil
}

// fail answers a request that got no response.
func (x *exchange) fail(_ http.ResponseWriter, _ *http.Request, err error) {
	bodyErr := x.upload.settle()
	switch cause := context.Cause(x.in.Context()); {
	case errors.Is(cause, errStopping):
		x.answer(http.StatusServiceUnavailable, trace.Stopped, errStopping.Error())
	case cause != nil:
		x.trace.End(trace.ClientLeft, "the client left before the response", capture.Sample{})
		panic(http.ErrAbortHandler) // a client that only half closed must not read an empty 200
	case bodyErr != nil:
		x.answer(http.StatusBadRequest, trace.ClientLeft, bodyBroke+bodyErr.Error())
	default:
		x.answer(http.StatusBadGateway, trace.Unreachable,
			fmt.Sprintf("wiretap got no response from the agent at %s (%v); start the agent, or set TARGET_URL", x.proxy.target, err))
	}
}

// answer responds in the tap's own name, in the shape of an A2A REST error.
func (x *exchange) answer(status int, outcome trace.Outcome, message string) {
	x.Header().Set("Content-Type", "application/json")
	x.WriteHeader(status)
	encoder := json.NewEncoder(x.ResponseWriter)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]any{"error": map[string]any{"code": status, "message": message}}) // the client may have gone
	x.trace.Response(status, nil, false)
	x.trace.End(outcome, message, capture.Sample{})
}
