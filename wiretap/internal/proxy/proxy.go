// Package proxy passes requests to the upstream and its responses back, unchanged
// and as they come, and reports what it passed to a trace.Recorder.
package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/ambassy/ambassy/shared/localtoken"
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

var (
	errStopping = errors.New("wiretap is shutting down; the agent's task is not affected")
	noLog       = log.New(io.Discard, "", 0) // the exchange's record has the error
)

// A Proxy is an http.Handler for one upstream.
type Proxy struct {
	// TokenFolder has the announcements that clients go by. The proxy never reads its token.
	TokenFolder localtoken.Folder

	target       *url.URL
	recorder     *trace.Recorder
	rewriteCards bool
	transport    *http.Transport
	buffers      bufferPool

	base   context.Context
	cutOff context.CancelCauseFunc
	open   sync.RWMutex  // shared by the open exchanges, until Stop takes it for good
	idle   chan struct{} // closed when Stop has it
}

// New returns a Proxy. It outlives ctx, and the caller must stop it.
func New(ctx context.Context, target *url.URL, recorder *trace.Recorder, rewriteCards bool) *Proxy {
	p := &Proxy{target: target, recorder: recorder, rewriteCards: rewriteCards, idle: make(chan struct{})}
	p.base, p.cutOff = context.WithCancelCause(context.WithoutCancel(ctx))
	// No deadline covers the response: a blocking send may take hours.
	p.transport = &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true, // or it would ask for gzip and unpack it
		MaxIdleConnsPerHost:    maxIdle,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	return p
}

// BaseContext is for the field of that name in the http.Server. [Proxy.Stop]
// cuts exchanges off by ending it.
func (p *Proxy) BaseContext(net.Listener) context.Context { return p.base }

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := p.newExchange(w, r)
	if !p.open.TryRLock() {
		x.trace.Request(capture.Sample{})
		x.answer(http.StatusServiceUnavailable, trace.Stopped, errStopping.Error())
		return
	}
	defer p.open.RUnlock()
	if err := x.readRequest(); err != nil {
		x.answer(http.StatusBadRequest, trace.ClientLeft, bodyBroke+err.Error())
		return
	}
	defer x.upload.stop()
	// ReverseProxy panics when either side breaks off a response, so that the
	// client does not take a part for the whole.
	defer x.end(r.Context())
	(&httputil.ReverseProxy{
		Rewrite:       x.rewrite,
		Transport:     x,
		ErrorHandler:  x.fail,
		FlushInterval: time.Millisecond, // how long headers wait for the first bytes, to share their write
		BufferPool:    &p.buffers,
		ErrorLog:      noLog,
	}).ServeHTTP(&x.download, r)
}

// Refuse answers and records a request that the guard has turned away.
func (p *Proxy) Refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	x := p.newExchange(w, r)
	x.trace.Request(capture.Sample{})
	x.answer(status, trace.Refused, message)
}

// Stop refuses new requests, and lets open ones finish until ctx ends. Then it
// cuts them off with the reason. One whose client has stopped reading ends only
// when its connection is closed; [Proxy.Wait] waits for those too.
func (p *Proxy) Stop(ctx context.Context) {
	go func() {
		p.open.Lock()
		close(p.idle)
	}()
	select {
	case <-p.idle:
	case <-ctx.Done():
	}
	p.cutOff(errStopping)
}

// Wait returns when, after [Proxy.Stop], every exchange has been reported.
func (p *Proxy) Wait() {
	<-p.idle
	p.transport.CloseIdleConnections()
}

// A buffer is all of a response that the tap holds at a time. The next read
// waits for the last write, so a slow client slows the agent.
type buffer [32 << 10]byte

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if used, ok := p.pool.Get().(*buffer); ok {
		return used[:]
	}
	return new(buffer)[:]
}

func (p *bufferPool) Put(used []byte) { p.pool.Put((*buffer)(used)) }
