// Package proxy passes requests to one agent and its responses back, unchanged
// and as they come, and reports what it passed to a trace.Recorder.
//
// It is not built on httputil.ReverseProxy, which edits queries and forwarding
// headers, and does not say which side broke off a response.
package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/ambassy/ambassy/wiretap/internal/capture"
	"github.com/ambassy/ambassy/wiretap/internal/trace"
)

const (
	connectTimeout = 10 * time.Second
	maxIdle        = 256
	maxHeaderBytes = 256 << 10
	// A POST that meets the agent closing an idle connection is lost, so the tap
	// lets go first. Node closes one after 5 seconds, and our servers close one
	// that never carried a request after 10.
	idleTimeout = 4 * time.Second
)

var errStopping = errors.New("wiretap is shutting down; the agent's task is not affected")

// Options configure a Proxy.
type Options struct {
	Target      *url.URL
	Recorder    *trace.Recorder
	RewriteCard bool
}

// A Proxy is an http.Handler for one agent.
type Proxy struct {
	Options
	transport *http.Transport
	buffers   sync.Pool

	mu       sync.Mutex
	open     map[*trace.Exchange]context.CancelCauseFunc
	stopping bool
	idle     chan struct{} // closed when stopping and nothing is open
}

// New returns a Proxy. The caller must stop it.
func New(options Options) *Proxy {
	return &Proxy{
		Options: options,
		// No deadline covers the response: a blocking send may take hours.
		transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout:    connectTimeout,
			ForceAttemptHTTP2:      true,
			DisableCompression:     true, // or it would ask for gzip and unpack it
			MaxIdleConnsPerHost:    maxIdle,
			IdleConnTimeout:        idleTimeout,
			MaxResponseHeaderBytes: maxHeaderBytes,
		},
		buffers: sync.Pool{New: func() any { return new(buffer) }},
		open:    map[*trace.Exchange]context.CancelCauseFunc{},
		idle:    make(chan struct{}),
	}
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	x := p.Recorder.Begin(r)
	if !p.enter(x, cancel) {
		x.Request(capture.Sample{})
		answer(w, x, http.StatusServiceUnavailable, trace.Stopped, errStopping.Error())
		return
	}
	defer p.leave(x)

	out := (&http.Request{Method: r.Method, URL: p.upstreamURL(r.URL), Header: endToEnd(r.Header)}).WithContext(ctx)
	out.Header.Del("Expect") // the tap's own server has answered it
	if _, given := out.Header["User-Agent"]; !given {
		out.Header["User-Agent"] = nil // keeps Go's out
	}
	body, err := p.attachBody(w, r, out, x)
	if err != nil {
		answer(w, x, http.StatusBadRequest, trace.ClientLeft, "the request's body broke off: "+err.Error())
		return
	}
	defer body.release()
	isCard := p.RewriteCard && asksForCard(r, body.small)
	if isCard {
		askForPlainCard(out.Header)
	}

	response, err := p.transport.RoundTrip(out)
	if bodyErr := body.settle(w, r); err != nil {
		p.fail(ctx, w, x, err, bodyErr)
		return
	}
	defer response.Body.Close()
	if isCard {
		p.rewriteCard(r, response, x)
	}
	p.relay(ctx, w, response, x)
}

// Refuse answers and records a request that the guard has turned away.
func (p *Proxy) Refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	x := p.Recorder.Begin(r)
	x.Request(capture.Sample{})
	answer(w, x, status, trace.Refused, message)
}

// fail answers a request that got no response.
func (p *Proxy) fail(ctx context.Context, w http.ResponseWriter, x *trace.Exchange, err, bodyErr error) {
	switch {
	case errors.Is(context.Cause(ctx), errStopping):
		answer(w, x, http.StatusServiceUnavailable, trace.Stopped, errStopping.Error())
	case ctx.Err() != nil:
		x.End(trace.ClientLeft, "the client left before the response", capture.Sample{})
		panic(http.ErrAbortHandler) // a client that only half closed must not read an empty 200
	case bodyErr != nil:
		answer(w, x, http.StatusBadRequest, trace.ClientLeft, "the request's body broke off: "+bodyErr.Error())
	default:
		answer(w, x, http.StatusBadGateway, trace.Unreachable,
			fmt.Sprintf("wiretap got no response from the agent at %s (%v); start the agent, or set TARGET_URL", p.Target, err))
	}
}

// answer responds in the tap's own name, in the shape of an A2A REST error.
func answer(w http.ResponseWriter, x *trace.Exchange, status int, outcome trace.Outcome, message string) {
	var body struct {
		Error struct {
			Code    int    `json:"code"`
			Message string `json:"message"`
		} `json:"error"`
	}
	body.Error.Code, body.Error.Message = status, message
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // the client may have gone
	x.Response(status, nil, false)
	x.End(outcome, message, capture.Sample{})
}

// upstreamURL puts the request's path under the target's. The host of a request
// in absolute form is ignored, so the tap leads nowhere but to its agent.
func (p *Proxy) upstreamURL(in *url.URL) *url.URL {
	u := *p.Target
	if in.Path != "/" && in.Path != "" {
		u.Path = strings.TrimSuffix(p.Target.Path, "/") + in.Path
		u.RawPath = strings.TrimSuffix(p.Target.EscapedPath(), "/") + in.EscapedPath()
	}
	u.RawQuery, u.ForceQuery = in.RawQuery, in.ForceQuery
	return &u
}

var hopByHop = []string{"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

// endToEnd returns the headers without those that concern one connection.
func endToEnd(header http.Header) http.Header {
	kept := maps.Clone(header)
	dropHopByHop(kept)
	return kept
}

func dropHopByHop(header http.Header) {
	for _, list := range header["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range hopByHop {
		delete(header, name)
	}
}

func (p *Proxy) enter(x *trace.Exchange, cancel context.CancelCauseFunc) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.stopping {
		p.open[x] = cancel
	}
	return !p.stopping
}

func (p *Proxy) leave(x *trace.Exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, x)
	if p.stopping && len(p.open) == 0 {
		close(p.idle)
	}
}

// Stop refuses new requests, and lets open ones finish until ctx ends. Then it
// cuts them off with the reason. One whose client has stopped reading ends only
// when its connection is closed; [Proxy.Wait] waits for those too.
func (p *Proxy) Stop(ctx context.Context) {
	p.mu.Lock()
	if !p.stopping && len(p.open) == 0 {
		close(p.idle)
	}
	p.stopping = true
	p.mu.Unlock()

	select {
	case <-p.idle:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cancel := range p.open {
		cancel(errStopping)
	}
}

// Wait returns when, after [Proxy.Stop], every exchange has been reported.
func (p *Proxy) Wait() {
	<-p.idle
	p.transport.CloseIdleConnections()
}

// readCloser joins a reader with the closer of the body that it draws on.
type readCloser struct {
	io.Reader
	io.Closer
}
